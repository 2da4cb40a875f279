// The method page: one switch for the language of every prompt, and one for rendered or raw text.
"use strict";

(() => {
  const form = document.querySelector("[data-prompt-controls]");
  if (!form) return;
  const section = document.getElementById("prompts");
  vhsite.bind(form, (state) => {
    // The texts change their length, so the prompt that was being read is held in its place.
    const edge = form.getBoundingClientRect().bottom;
    const reading = [...section.querySelectorAll(".prompt")].find((prompt) => prompt.getBoundingClientRect().bottom > edge);
    const top = reading?.getBoundingClientRect().top;
    Object.assign(section.dataset, state);
    if (reading && edge < innerHeight) scrollBy(0, reading.getBoundingClientRect().top - top);
  });
})();
