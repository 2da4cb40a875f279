// A case: the size of the pictures, and one scroll position for all of them.
"use strict";

(() => {
  const form = document.querySelector("[data-case-controls]");
  if (!form) return;
  const windows = [...document.querySelectorAll(".window")];
  const moved = new Map();
  vhsite.bind(form, ({ size }) => (document.querySelector(".wall").dataset.size = size));
  for (const leader of windows) {
    leader.addEventListener("scroll", () => {
      // A short picture that could not follow all the way must not pull the others back.
      if (moved.get(leader) === leader.scrollTop) return;
      moved.delete(leader);
      for (const other of windows.filter((window) => window !== leader)) {
        other.scrollTop = leader.scrollTop;
        moved.set(other, other.scrollTop);
      }
    });
  }
})();
