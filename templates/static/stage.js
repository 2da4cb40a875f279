// The viewer's stage: two pictures at one scale, the boxes drawn over them, and the reader's place on them.
"use strict";

vhsite.stage = (viewer) => {
  const [stage, sheets] = [".stage", ".sheets"].map((part) => viewer.querySelector(part));
  const images = { source: viewer.querySelector(".source img"), render: viewer.querySelector(".render img") };
  const make = (name) => document.createElementNS("http://www.w3.org/2000/svg", name);
  const layers = {};
  for (const side of ["source", "render"]) {
    layers[side] = make("svg");
    layers[side].classList.add(side);
    const holder = Object.assign(document.createElement("div"), { className: `layer ${side}`, ariaHidden: "true" });
    holder.append(layers[side]);
    sheets.append(holder);
  }

  const widthOf = (image) => Number(image?.getAttribute("width") ?? 0);
  const extent = () => Math.max(widthOf(images.source), widthOf(images.render));
  /** Screen pixels for each pixel of the pictures. */
  const scale = () => images.source.getBoundingClientRect().width / widthOf(images.source);

  // The place is in the pictures' own pixels. Only the reader's scrolling changes it, so a mode in which
  // the picture is too small to scroll that far does not lose it.
  const addressed = () => ({ x: Number(vhsite.parameter("x")) || 0, y: Number(vhsite.parameter("y")) || 0 });
  const place = addressed();
  let placed = { left: 0, top: 0 };

  function follow() {
    if (stage.scrollLeft !== placed.left) place.x = stage.scrollLeft / scale();
    if (stage.scrollTop !== placed.top) place.y = stage.scrollTop / scale();
    settle();
  }

  function settle() {
    placed = { left: stage.scrollLeft, top: stage.scrollTop };
    viewer.style.setProperty("--pan", `${stage.scrollLeft}px`);
  }

  /** Makes a change to the pictures or the mode, and stays at the same place on them. */
  function keepingPlace(change) {
    follow();
    change();
    viewer.style.setProperty("--extent", extent());
    for (const layer of Object.values(layers)) layer.setAttribute("viewBox", `0 0 ${extent()} ${extent()}`);
    stage.scrollTo(place.x * scale(), place.y * scale());
    settle();
  }

  function show(side, { src, width, height }, name) {
    const image = images[side];
    if (image.getAttribute("src") !== src) Object.assign(image, { src, width, height });
    image.style.setProperty("--width", width);
    image.alt = name;
  }

  /** Draws a box that is given as `x y width height`. Findings are large, so they go underneath. */
  function draw(side, box, kind) {
    const rect = make("rect");
    box.split(" ").forEach((value, index) => rect.setAttribute(["x", "y", "width", "height"][index], value));
    rect.setAttribute("class", kind);
    layers[side][kind === "found" ? "prepend" : "append"](rect);
    return rect;
  }

  const erase = () => Object.values(layers).forEach((layer) => layer.replaceChildren());

  /** Scrolls the stage, if it must, to show the start of a box. */
  function bringIn(rect) {
    const [x, y, width, height] = ["x", "y", "width", "height"].map((name) => rect.getAttribute(name) * scale());
    const across = rect.closest(".layer").clientWidth;
    const [right, bottom] = [x + Math.min(width, across / 2), y + Math.min(height, stage.clientHeight / 2)];
    if (y < stage.scrollTop || bottom > stage.scrollTop + stage.clientHeight) stage.scrollTop = y - stage.clientHeight / 4;
    if (x < stage.scrollLeft || right > stage.scrollLeft + Math.min(across, stage.clientWidth)) stage.scrollLeft = x - 40;
    follow();
  }

  // At full size a mouse drags the pictures, as a finger does.
  stage.addEventListener("pointermove", (event) => {
    const drags = viewer.matches(".zoomed:not([data-mode=slider])") && event.pointerType === "mouse";
    if (drags && event.buttons === 1 && sheets.contains(event.target)) stage.scrollBy(-event.movementX, -event.movementY);
  });
  stage.addEventListener("dragstart", (event) => event.preventDefault());
  stage.addEventListener("scroll", follow);
  addEventListener("popstate", () => keepingPlace(() => Object.assign(place, addressed())));

  return { bringIn, draw, element: stage, erase, follow, keepingPlace, place, sheets, show };
};
