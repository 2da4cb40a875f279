// A cell's viewer: the modes, what each side shows, and the rows of evidence that light their boxes.
"use strict";

(() => {
  const inspector = document.querySelector(".inspector");
  const [form, viewer, mix] = ["form", ".viewer", "[data-mix]"].map((part) => inspector.querySelector(part));
  const stage = vhsite.stage(viewer);
  const root = document.body.dataset.root;
  const ROWS = "#score .losses li, .inspector .evidence li, #edited .losses li";

  // What each side shows

  function sideOf(side) {
    const image = viewer.querySelector(`.${side} img`);
    const [src, width, height] = ["src", "width", "height"].map((name) => image?.getAttribute(name));
    return { src, width, height, name: viewer.querySelector(`[data-caption=${side}] a`).textContent };
  }

  const own = { source: sideOf("source"), render: sideOf("render") };
  const others = new Map();

  /** Fills the menu of pictures that can stand in the source's place. */
  function offerOthers(sides) {
    const here = viewer.dataset.cell;
    const groups = { epochs: "This cell", replicates: "Other replicates", finals: "Other conditions", rest: "Earlier epochs" };
    const menus = Object.fromEntries(Object.keys(groups).map((name) => [name, document.createElement("optgroup")]));
    for (const side of sides) {
      const value = side.epoch ? `${side.cell}/e${side.epoch}` : side.cell;
      const name = side.epoch ? `${side.name}, epoch ${side.epoch}` : side.name;
      let group = side.epoch ? "rest" : "finals";
      if ([here, "start"].includes(side.cell)) group = "epochs";
      else if (!side.epoch && side.cell.split("/")[0] === here.split("/")[0]) group = "replicates";
      const href = [here, "start"].includes(side.cell) ? null : `../../${side.cell}/index.html?${swapped(side)}`;
      others.set(value, { ...side, src: root + side.src, name, href });
      menus[group].append(new Option([name, side.score].filter(Boolean).join(" · "), value));
    }
    for (const name of ["finals", "replicates", "epochs", "rest"]) {
      if (menus[name].children.length) form.elements.against.append(Object.assign(menus[name], { label: groups[name] }));
    }
  }

  /** The parameters that show the same two pictures from the other cell's page. */
  const swapped = (side) => vhsite.query(new URLSearchParams({ against: viewer.dataset.cell, ...(side.epoch && { epoch: side.epoch }) }));

  function showSide(side, shown) {
    stage.show(side, shown, shown.name);
    const [link, size] = viewer.querySelector(`[data-caption=${side}]`).children;
    link.textContent = shown.name;
    if (shown.href) link.href = shown.href;
    else link.removeAttribute("href");
    size.textContent = [shown.score, `${shown.width} × ${shown.height}`].filter(Boolean).join(" · ");
  }

  /** No picture is offered against itself. */
  function withoutItself(state) {
    const itself = state.epoch ? `${viewer.dataset.cell}/e${state.epoch}` : viewer.dataset.cell;
    for (const option of form.elements.against?.options ?? []) option.disabled = option.value === itself;
    if (state.against === itself) form.elements.against.value = state.against = "";
    return state;
  }

  function showPictures({ against, epoch }) {
    showSide("source", others.get(against) ?? own.source);
    viewer.classList.toggle("against", others.has(against));
    if (!own.render.src) return;
    const earlier = epoch && { ...form.elements.epoch.selectedOptions[0].dataset, name: `${own.render.name}, epoch ${epoch}` };
    const listed = others.get(epoch ? `${viewer.dataset.cell}/e${epoch}` : viewer.dataset.cell);
    showSide("render", { ...(earlier || own.render), score: others.has(against) && listed?.score });
  }

  // Each epoch's own scores and evidence

  const swappable = () => [...document.querySelectorAll("[data-swap]")];
  const latest = swappable();
  let outcome = "";

  async function showOutcome(path) {
    if (path === outcome) return;
    outcome = path;
    let parts = latest;
    if (path) {
      const markup = await vhsite.load(path).catch(() => '<div class="evidence" data-swap="evidence">It could not be loaded.</div>');
      parts = [...Object.assign(document.createElement("template"), { innerHTML: markup }).content.children];
    }
    if (path !== outcome) return;
    const top = inspector.getBoundingClientRect().top;
    const open = [...document.querySelectorAll("[data-swap] details[open]")].map((fold) => fold.id);
    for (const old of swappable()) old.replaceWith(parts.find((part) => part.dataset.swap === old.dataset.swap) ?? old);
    for (const id of open) document.getElementById(id)?.setAttribute("open", "");
    if (scrollY > 0) scrollBy(0, inspector.getBoundingClientRect().top - top);
    drawBoxes();
  }

  // Rows and their boxes

  const boxes = new Map();

  function drawBoxes() {
    stage.erase();
    boxes.clear();
    // Regions go on top. They show only while their row is chosen, and take no clicks.
    const rows = [...document.querySelectorAll(ROWS)].sort((a, b) => ("region" in a.dataset) - ("region" in b.dataset));
    for (const row of rows) {
      const marks = [...document.querySelectorAll(`[data-of="${CSS.escape(row.id)}"]`)];
      boxes.set(row, row.closest("#edited") ? marks : rectsOf(row));
      for (const box of boxes.get(row)) box.onclick = () => choose(row, { from: "box" });
    }
  }

  function rectsOf(row) {
    const [expected, actual, found] = ["expected", "actual", "found"].map((name) => row.dataset[name]?.split(";") ?? []);
    const demand = "region" in row.dataset ? " on-demand" : "";
    return [
      ...expected.map((box) => stage.draw("source", box, `expected${demand}`)),
      ...actual.map((box) => stage.draw("render", box, `actual${demand}`)),
      ...found.map((box) => stage.draw("render", box, "found")),
      // Where one thing should have been is shown on the render too. Many would hide it.
      ...(expected.length === 1 ? [stage.draw("render", expected[0], "expected on-demand")] : []),
    ];
  }

  function mark(row, name) {
    for (const marked of document.querySelectorAll(`.${name}`)) marked.classList.remove(name);
    for (const element of row ? [row, ...boxes.get(row)] : []) element.classList.add(name);
  }

  function clearChoice() {
    mark(null, "lit");
    if (location.hash && !vhsite.target()?.matches("section")) vhsite.remember({}, "");
  }

  /** Lights a row and its boxes. `from` is what was chosen: the row, a box, a link to the row, or a whole view. */
  function choose(row, { from }) {
    mark(row, "lit");
    vhsite.remember({}, `#${row.id}`);
    const list = row.closest(".evidence details");
    if (list && from !== "row") {
      vhsite.unfold(row);
      list.scrollTop = row.offsetTop - list.clientHeight / 3;
    }
    const first = boxes.get(row).find((box) => box.getClientRects().length);
    if (row.closest("#edited")) {
      if (from !== "box") (first ?? row).scrollIntoView({ block: "nearest" });
      return;
    }
    if (list && (from === "link" || from === "view")) inspector.scrollIntoView();
    const moves = first && (from === "row" || from === "link");
    if (moves) stage.bringIn(first);
    // A loss has its own pictures, so the window stays with its sentence.
    if (row.querySelector(".patches")) row.scrollIntoView({ block: "nearest" });
    else if (moves) {
      const { top, height } = first.getBoundingClientRect();
      const covered = document.querySelector(".place").getBoundingClientRect().bottom;
      if (top < covered || top + Math.min(height, 80) > innerHeight) viewer.scrollIntoView({ block: "nearest" });
    }
    if (from !== "view") savePlace();
  }

  function chooseTarget(from) {
    if (boxes.has(vhsite.target())) choose(vhsite.target(), { from });
    else mark(null, "lit");
  }

  // The address

  /** Beside a chosen row, even a place at the very top is written, or the row's box would take its turn. */
  function savePlace() {
    stage.follow();
    const [x, y] = [Math.round(stage.place.x), Math.round(stage.place.y)];
    const lit = viewer.querySelector("rect.lit")?.getBoundingClientRect();
    const hidden = lit && lit.top > stage.element.getBoundingClientRect().bottom;
    vhsite.remember({ x, y: y || (hidden && "0") });
  }

  /** A fragment that names some other part of the page would lead a reader away from the view that was just set. */
  function claimAddress() {
    if (location.hash && !vhsite.target()?.matches("li.lit")) vhsite.remember({}, "#compare");
  }

  function setMix(value) {
    mix.value = value;
    viewer.style.setProperty("--mix", `${mix.value}%`);
  }

  if (form.elements.against) offerOthers(document.getElementById("others").value ?? []);
  drawBoxes();
  let shown;
  let swapping;
  const set = vhsite.bind(form, (state) => {
    stage.keepingPlace(() => {
      viewer.dataset.mode = state.mode ?? "side";
      viewer.classList.toggle("zoomed", Boolean(state.zoom));
      for (const layer of ["expected", "actual", "findings"]) viewer.classList.toggle(`show-${layer}`, Boolean(state[layer]));
      showPictures(withoutItself(state));
    });
    if (shown && state.epoch !== shown.epoch) mark(null, "lit");
    swapping = showOutcome(form.elements.epoch?.selectedOptions[0].dataset.outcome ?? "");
    shown = state;
  });
  const arriveAtMix = () => setMix(vhsite.parameter("mix") ?? 50);
  arriveAtMix();
  addEventListener("popstate", arriveAtMix);
  form.addEventListener("input", claimAddress);

  function setView(values) {
    set(values);
    claimAddress();
  }

  let settling;
  stage.element.addEventListener("scroll", () => {
    clearTimeout(settling);
    settling = setTimeout(savePlace, 200);
  });
  for (const name of ["wheel", "touchmove", "pointerdown"]) stage.element.addEventListener(name, claimAddress, { passive: true });
  addEventListener("stepping", savePlace);
  addEventListener("copying", ({ detail: link }) => {
    const row = link.closest(ROWS);
    if (row) choose(row, { from: "row" });
    else savePlace();
  });

  const saveMix = () => vhsite.remember({ mix: mix.value === "50" ? "" : mix.value });
  mix.addEventListener("input", () => setMix(mix.value));
  mix.addEventListener("change", saveMix);
  const drag = (event) => {
    if (viewer.dataset.mode !== "slider" || event.buttons !== 1) return;
    event.preventDefault();
    stage.sheets.setPointerCapture(event.pointerId);
    const { left, width } = stage.sheets.getBoundingClientRect();
    setMix((100 * (event.clientX - left)) / width);
  };
  stage.sheets.addEventListener("pointerdown", drag);
  stage.sheets.addEventListener("pointermove", drag);
  stage.sheets.addEventListener("lostpointercapture", saveMix);

  document.addEventListener("click", (event) => {
    const row = event.target.closest(ROWS);
    const epoch = event.target.closest("[data-compare]");
    if (row && !event.target.closest(".copy")) {
      event.preventDefault();
      if (row.matches(".lit")) clearChoice();
      else choose(row, { from: "row" });
    } else if (epoch) {
      event.preventDefault();
      const offered = [...form.elements.epoch.options].some((option) => option.value === epoch.dataset.compare);
      setView({ epoch: offered ? epoch.dataset.compare : "" });
      inspector.scrollIntoView();
    }
  });
  document.addEventListener("pointerover", (event) => event.pointerType === "mouse" && mark(event.target.closest(ROWS), "hinted"));
  addEventListener("keydown", (event) => {
    const mode = /^[1-4]$/.test(event.key) && vhsite.isShortcut(event) && form.elements.mode?.[event.key - 1];
    if (mode) setView({ mode: mode.value });
    if (event.key === "Escape") clearChoice();
  });

  const arrival = vhsite.parameter("y") === null ? "link" : "view";
  const arrive = () => swapping.then(() => chooseTarget(arrival));
  addEventListener("hashchange", () => swapping.then(() => chooseTarget("link")));
  // Once now, and once after the browser has made its own jump to the row.
  addEventListener("load", () => requestAnimationFrame(arrive));
  arrive();
})();
