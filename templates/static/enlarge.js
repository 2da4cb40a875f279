// Shows pictures at their full size, one at a time. Switching between them keeps the place.
"use strict";

/** `pictures` holds a `{name, src}` for each, and `first` is the index of the one to show. */
vhsite.enlarge = (pictures, first) => {
  const dialog = vhsite.make("dialog", { className: "enlarged", ariaLabel: "The picture at full size" });
  const image = new Image();
  const frame = vhsite.make("div", { tabIndex: 0 }, image);
  const buttons = pictures.map(({ name, src }) => vhsite.make("button", { textContent: name, onclick: ({ target }) => show(target, src) }));

  function show(chosen, src) {
    Object.assign(image, { src, alt: chosen.textContent });
    for (const button of buttons) button.ariaPressed = button === chosen;
  }

  dialog.append(vhsite.make("header", {}, ...buttons, vhsite.make("button", { textContent: "Close", onclick: () => dialog.close() })), frame);
  dialog.addEventListener("click", ({ target }) => target === dialog && dialog.close());
  dialog.addEventListener("close", () => dialog.remove());
  document.body.appendChild(dialog).showModal();
  buttons[first].click();
  buttons[first].focus();
};

addEventListener("click", (event) => {
  const link = event.target.closest("[data-enlarge] a");
  if (!link || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const links = [...link.closest("[data-enlarge]").querySelectorAll("a")];
  vhsite.enlarge(links.map((each) => ({ name: each.textContent.trim(), src: each.href })), links.indexOf(link));
});
