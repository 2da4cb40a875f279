// The findings page: filters by kind, condition and severity.
"use strict";

(() => {
  const form = document.querySelector("[data-findings-controls]");
  if (!form) return;
  const total = document.querySelectorAll(".cards li").length;
  const set = vhsite.bind(form, ({ kind, condition, severity }) => {
    const fits = (wanted, own) => !wanted || wanted === own;
    let count = 0;
    for (const section of document.querySelectorAll("[data-kind]")) {
      const before = count;
      for (const card of section.querySelectorAll("li")) {
        const shown = fits(kind, section.dataset.kind) && fits(condition, card.dataset.condition) && fits(severity, card.dataset.severity);
        card.toggleAttribute("hidden", !shown);
        count += shown;
      }
      section.hidden = count === before;
    }
    form.querySelector("output").value = count === total ? "" : `${count || "None"} of ${total} findings`;
  });
  for (const link of document.querySelectorAll(".tally th a")) {
    link.addEventListener("click", () => set({ kind: "", condition: "", severity: "" }));
  }
})();
