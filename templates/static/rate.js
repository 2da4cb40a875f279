// Blind votes: shows the source and two unnamed pages, keeps each answer in the browser, and saves them as CSV.
"use strict";

(() => {
  const cases = JSON.parse(document.getElementById("results").textContent);
  const find = (selector) => document.querySelector(selector);
  const [ballot, rater, frame] = [".ballot", "[data-rater]", ".ballot-pictures"].map(find);
  const images = [...frame.querySelectorAll("img")];
  const root = document.body.dataset.root;
  const key = `votes ${ballot.dataset.ballot}`;
  const KEYS = { ArrowLeft: "left", 1: "left", ArrowRight: "right", 2: "right", t: "tie", T: "tie" };

  const fresh = () => ({ seed: crypto.getRandomValues(new Uint32Array(1))[0], rater: "", answers: [] });

  /** An answer is `[case, left page, right page, "left" | "right" | "tie"]`. */
  function restore() {
    try {
      const found = JSON.parse(vhsite.kept.get(key));
      return Array.isArray(found.answers) ? found : fresh();
    } catch {
      return fresh();
    }
  }

  /** A seeded source of numbers from 0 to 1, so that a reload meets the same order. */
  function generator(seed) {
    let state = BigInt(seed);
    return () => {
      state = BigInt.asUintN(64, state * 6364136223846793005n + 1442695040888963407n);
      return Number(state >> 32n) / 2 ** 32;
    };
  }

  const shuffled = (items, random) => items.map((item) => [random(), item]).sort((a, b) => a[0] - b[0]).map(([, item]) => item);
  const nameOf = (page) => (page.replicate > 1 ? `${page.condition}/r${page.replicate}` : page.condition);
  const pairKey = (id, ...names) => [id, ...names.sort()].join(" ");

  /** Every pair of two conditions' pages that differ. The cases take turns, so that a few votes cover many. */
  function schedule(seed) {
    const random = generator(seed);
    const turns = [];
    for (const entry of cases) {
      const pairs = entry.pages.flatMap((one, index) => entry.pages.slice(0, index).map((other) => [one, other]));
      const rivals = pairs.filter(([one, other]) => one.condition !== other.condition && one.picture.src !== other.picture.src);
      shuffled(rivals, random).forEach((pair, round) => turns.push({ entry, pages: shuffled(pair, random), at: round + random() }));
    }
    return turns.sort((a, b) => a.at - b.at).map((turn) => ({ ...turn, key: pairKey(turn.entry.id, ...turn.pages.map(nameOf)) }));
  }

  let state = restore();
  let turns = schedule(state.seed);
  let current;
  const picturesOf = (turn) => [turn.pages[0].picture, turn.entry.source, turn.pages[1].picture];
  const votes = () => state.answers.filter((answer) => answer[3] !== "tie");

  function show() {
    const seen = new Set(state.answers.map(([id, left, right]) => pairKey(id, left, right)));
    const [turn, next] = turns.filter((each) => !seen.has(each.key));
    const done = turns.filter((each) => seen.has(each.key)).length;
    current = turn;
    ballot.hidden = !turn;
    find("[data-done]").hidden = Boolean(turn);
    find("[data-progress]").value = `${done} of ${turns.length} pairs seen`;
    find("[data-undo]").disabled = !state.answers.length;
    find("[data-save]").disabled = !votes().length;
    if (!turn) return;
    const pictures = picturesOf(turn);
    frame.style.setProperty("--extent", Math.max(...pictures.map((picture) => picture.width)));
    frame.classList.toggle("tall", turn.entry.source.height > turn.entry.source.width);
    pictures.forEach(({ src, width, height }, index) => {
      Object.assign(images[index], { src: root + src, width, height }).style.setProperty("--width", width);
      images[index].parentElement.href = root + src;
    });
    showLoading();
    frame.scrollTo(0, 0);
    for (const { src } of next ? picturesOf(next) : []) new Image().src = root + src;
  }

  const loaded = () => images.every((image) => image.complete && image.naturalWidth);

  /** Until a picture has come, the last pair's is still on the screen, so nothing is shown and no side can be chosen. */
  function showLoading() {
    frame.classList.toggle("loading", !images.every((image) => image.complete));
    find("[data-unloaded]").hidden = !images.some((image) => image.complete && !image.naturalWidth);
    for (const button of ballot.querySelectorAll("[data-vote=left], [data-vote=right]")) button.ariaDisabled = !loaded();
  }

  function keep() {
    find("[data-unsaved]").hidden = vhsite.kept.set(key, JSON.stringify(state));
  }

  function change(edit) {
    edit();
    keep();
    show();
  }

  function vote(side) {
    if (!current || (side !== "tie" && !loaded())) return;
    change(() => state.answers.push([current.entry.id, ...current.pages.map(nameOf), side]));
  }

  const undo = () => change(() => state.answers.pop());

  /** Quoted, and led by an apostrophe where a spreadsheet would run it. */
  const field = (text) => `"${text.replace(/^(?=[=+\-@])/, "'").replaceAll('"', '""')}"`;

  function save() {
    const name = state.rater.trim();
    const origin = `Blind votes on the site${name ? `, by ${name}` : ""}`;
    const rows = votes().map(([id, left, right, side]) => [id, ...(side === "left" ? [left, right] : [right, left]), origin]);
    const lines = ["case,better,worse,origin", ...rows.map((row) => row.map(field).join(","))];
    // The seed is this browser's own, so two people's files never have one name.
    const parts = [ballot.dataset.run, "votes", ...(name.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? []), state.seed.toString(36)];
    vhsite.download(`${parts.join("-")}.csv`, `${lines.join("\r\n")}\r\n`, "text/csv");
  }

  function startAgain() {
    if (state.answers.length && !confirm("Forget every vote that this browser has kept for this run?")) return;
    change(() => {
      state = { ...fresh(), rater: state.rater };
      turns = schedule(state.seed);
    });
  }

  for (const name of ["load", "error"]) frame.addEventListener(name, showLoading, true);
  ballot.addEventListener("click", (event) => {
    const side = event.target.closest("[data-vote]")?.dataset.vote;
    if (side && event.detail < 2) vote(side);
  });
  addEventListener("keydown", (event) => {
    if (event.repeat || !vhsite.isShortcut(event)) return;
    if (KEYS[event.key]) vote(KEYS[event.key]);
    else if (event.key.toLowerCase() === "u") undo();
  });
  // Another tab's votes must not be written over.
  addEventListener("storage", (event) => {
    if (event.key !== `vhsite-${key}`) return;
    state = restore();
    turns = schedule(state.seed);
    show();
  });
  find("[data-undo]").addEventListener("click", undo);
  find("[data-save]").addEventListener("click", save);
  find("[data-clear]").addEventListener("click", startAgain);
  rater.value = state.rater;
  rater.addEventListener("input", () => {
    state.rater = rater.value;
    keep();
  });
  keep();
  show();
})();
