// Keeps the watch page current, sends each form once, and refuses an oversized upload before it is sent.
"use strict";

const PAUSES = { "under way": 700, stopped: 2000 }; // A stopped run may be resumed from the command line.

const upload = document.querySelector("input[data-limit]");
upload?.addEventListener("change", () => {
  const limit = Number(upload.dataset.limit);
  upload.setCustomValidity(upload.files[0]?.size > limit ? `The file is over ${limit / 2 ** 20} MiB.` : "");
  upload.reportValidity();
});
// An upload takes the place of the chosen case, so choosing a case afterwards must drop the upload.
document.querySelector("select[name=case]")?.addEventListener("change", () => {
  upload.value = "";
  upload.setCustomValidity("");
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.ariaBusy) return event.preventDefault();
  form.ariaBusy = "true";
  setTimeout(() => (form.ariaBusy = null), 3000); // The reader may have cancelled the request, or come back.
});

function show(fresh) {
  const layout = fresh.getElementById("watch");
  if (layout.dataset.layout !== document.getElementById("watch").dataset.layout) {
    document.getElementById("watch").replaceWith(layout);
  }
  document.getElementById("stage").dataset.state = fresh.getElementById("stage").dataset.state;
  // Only what changed is replaced, so that pictures do not flicker and focus stays where it is.
  for (const part of fresh.querySelectorAll("[data-part]")) {
    const shown = document.getElementById(part.id);
    if (shown.innerHTML !== part.innerHTML) shown.replaceChildren(...part.childNodes);
  }
}

async function keepCurrent(stage) {
  while (stage.dataset.state in PAUSES) {
    await new Promise((resolve) => setTimeout(resolve, PAUSES[stage.dataset.state]));
    try {
      const response = await fetch(location.pathname);
      if (!response.ok) return location.reload(); // The server has a page that says why.
      show(new DOMParser().parseFromString(await response.text(), "text/html"));
    } catch {
      stage.textContent = "The server does not answer. Trying again.";
    }
  }
}

const stage = document.getElementById("stage");
if (stage) keepCurrent(stage);
