// A cell's viewer: the ways to compare source and render, the layers of boxes, and the rows that light them.
"use strict";

(() => {
  const viewer = document.querySelector(".viewer");
  if (!viewer) return;
  const [form, stage, sheets, mix] = ["form", ".stage", ".sheets", "[data-mix]"].map((part) => viewer.querySelector(part));
  const [source, render] = [".source img", ".render img"].map((part) => viewer.querySelector(part));
  const evidence = document.querySelector(".inspector .evidence");
  const sizeOf = (image) => ({ width: Number(image.getAttribute("width")), height: Number(image.getAttribute("height")) });
  const latest = render && { src: render.getAttribute("src"), ...sizeOf(render) };
  const make = (name) => document.createElementNS("http://www.w3.org/2000/svg", name);
  const layers = { source: make("svg"), render: make("svg") };
  const boxes = new Map();
  let extent = Number(viewer.style.getPropertyValue("--extent"));

  /** Screen pixels for each pixel of the pictures. */
  const scale = () => source.parentElement.getBoundingClientRect().width / extent;

  function drawBoxes() {
    for (const [name, layer] of Object.entries(layers)) {
      layer.setAttribute("class", name);
      layer.ariaHidden = "true";
      sheets.append(layer);
    }
    for (const row of evidence?.querySelectorAll("li") ?? []) {
      const { expected, actual, found, region } = row.dataset;
      const wanted = [
        [expected, "source", region === undefined ? "expected" : "expected on-demand"],
        [expected, "render", "expected on-demand"],
        [actual, "render", "actual"],
        [found, "render", "found"],
      ];
      const drawn = wanted.filter(([box]) => box).map(([box, layer, kind]) => {
        const rect = make("rect");
        box.split(" ").forEach((value, index) => rect.setAttribute(["x", "y", "width", "height"][index], value));
        rect.setAttribute("class", kind);
        rect.addEventListener("click", () => {
          light(row);
          showRow(row);
        });
        // Findings are large, and go underneath so that the text boxes can still be chosen.
        layers[layer][kind === "found" ? "prepend" : "append"](rect);
        return rect;
      });
      boxes.set(row, drawn);
    }
  }

  function light(row) {
    for (const lit of document.querySelectorAll(".lit")) lit.classList.remove("lit");
    for (const element of [row, ...boxes.get(row)]) element.classList.add("lit");
    vhsite.remember({}, `#${row.id}`);
  }

  function showRow(row) {
    vhsite.unfold(row);
    const list = row.closest("details");
    list.scrollTop = row.offsetTop - list.clientHeight / 3;
  }

  function choose(row) {
    if (viewer.classList.contains("earlier")) set({ epoch: "" });
    light(row);
    const [first] = boxes.get(row);
    if (!first) return;
    const [frame, box] = [stage.getBoundingClientRect(), first.getBoundingClientRect()];
    if (box.top < frame.top || box.bottom > frame.bottom) stage.scrollTop += box.top - frame.top - stage.clientHeight / 4;
    if (box.left < frame.left || box.left > frame.right) stage.scrollLeft += box.left - frame.left - 40;
    const { top, bottom } = first.getBoundingClientRect();
    if (top < 0 || bottom > innerHeight) viewer.scrollIntoView({ block: "nearest" });
  }

  function showEpoch() {
    const chosen = form.elements.epoch?.selectedOptions[0].dataset;
    const { src, width, height } = chosen?.src ? chosen : latest;
    if (render.getAttribute("src") !== src) Object.assign(render, { src, width, height });
    render.style.setProperty("--width", width);
    extent = Math.max(sizeOf(source).width, width);
    viewer.style.setProperty("--extent", extent);
    viewer.classList.toggle("earlier", Boolean(chosen?.src));
    viewer.querySelector("[data-render-size]").textContent = `${width} × ${height}`;
  }

  function setMix(value) {
    mix.value = value;
    viewer.style.setProperty("--mix", `${mix.value}%`);
  }

  // The place on the page, in the pictures' own pixels. Only the reader's scrolling changes it, so a mode
  // in which the picture is too short to scroll that far does not lose it.
  let y = Number(vhsite.parameter("y")) || 0;
  let placed = 0;
  const follow = () => {
    if (stage.scrollTop !== placed) y = (placed = stage.scrollTop) / scale();
  };
  const save = () => vhsite.remember({ y: Math.round(y) });

  drawBoxes();
  const set = vhsite.bind(form, (state) => {
    follow();
    viewer.dataset.mode = state.mode ?? "side";
    viewer.classList.toggle("zoomed", Boolean(state.zoom));
    viewer.classList.toggle("show-expected", Boolean(state.expected));
    viewer.classList.toggle("show-actual", Boolean(state.actual));
    viewer.classList.toggle("show-findings", Boolean(state.findings));
    if (render) showEpoch();
    for (const layer of Object.values(layers)) layer.setAttribute("viewBox", `0 0 ${extent} ${sizeOf(source).height}`);
    stage.scrollTop = y * scale();
    placed = stage.scrollTop;
  });
  setMix(vhsite.parameter("mix") ?? 50);

  let settling;
  stage.addEventListener("scroll", () => {
    follow();
    clearTimeout(settling);
    settling = setTimeout(save, 200);
  });
  mix.addEventListener("input", () => setMix(mix.value));
  const saveMix = () => vhsite.remember({ mix: mix.value === "50" ? "" : mix.value });
  mix.addEventListener("change", saveMix);
  const drag = (event) => {
    if (viewer.dataset.mode !== "slider" || event.buttons !== 1) return;
    event.preventDefault();
    sheets.setPointerCapture(event.pointerId);
    const { left, width } = sheets.getBoundingClientRect();
    setMix((100 * (event.clientX - left)) / width);
  };
  sheets.addEventListener("pointerdown", drag);
  sheets.addEventListener("pointermove", drag);
  sheets.addEventListener("lostpointercapture", saveMix);

  document.addEventListener("click", (event) => {
    const row = event.target.closest(".evidence li");
    const epoch = event.target.closest("[data-compare]");
    if (event.target.closest("a[data-key]")) {
      follow();
      save();
    } else if (row && !event.target.closest(".copy")) {
      event.preventDefault();
      choose(row);
    } else if (epoch) {
      event.preventDefault();
      set({ epoch: "" });
      set({ epoch: epoch.dataset.compare });
      viewer.scrollIntoView();
    }
  });
  addEventListener("keydown", (event) => {
    const mode = /^[1-4]$/.test(event.key) && vhsite.isShortcut(event) && form.elements.mode?.[event.key - 1];
    if (mode) set({ mode: mode.value });
  });

  function chooseTarget() {
    const row = vhsite.target();
    if (!boxes.has(row)) return;
    showRow(row);
    viewer.scrollIntoView();
    choose(row);
  }
  addEventListener("hashchange", chooseTarget);
  // Once now, and once after the browser has made its own jump to the row.
  addEventListener("load", () => requestAnimationFrame(chooseTarget));
  chooseTarget();
})();
