// Keeps the watch page current, and refuses an oversized upload before it is sent.
"use strict";

const upload = document.querySelector("input[data-limit]");
upload?.addEventListener("change", () => {
  const limit = Number(upload.dataset.limit);
  upload.setCustomValidity(upload.files[0]?.size > limit ? `The file is over ${limit / 2 ** 20} MiB.` : "");
  upload.reportValidity();
});

async function refresh() {
  const stage = document.getElementById("stage");
  if (!stage || "ended" in stage.dataset) return;
  try {
    const response = await fetch(location.pathname);
    if (!response.ok) throw new Error(response.statusText);
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    const layout = fresh.getElementById("watch");
    if (layout.dataset.layout !== document.getElementById("watch").dataset.layout) {
      document.getElementById("watch").replaceWith(layout);
    }
    // Only what changed is replaced, so that pictures do not flicker and focus stays where it is.
    for (const part of fresh.querySelectorAll("[data-part]")) {
      const shown = document.getElementById(part.id);
      if (shown.innerHTML !== part.innerHTML) shown.replaceChildren(...part.childNodes);
    }
    stage.toggleAttribute("data-ended", "ended" in fresh.getElementById("stage").dataset);
  } catch {
    stage.textContent = "The server does not answer. Trying again.";
  }
  setTimeout(refresh, 700);
}
refresh();
