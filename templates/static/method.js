// The method page: one switch for the language of every prompt, and one for rendered or raw text.
"use strict";

(() => {
  const form = document.querySelector("[data-prompt-controls]");
  if (form) vhsite.bind(form, (state) => Object.assign(document.getElementById("prompts").dataset, state));
})();
