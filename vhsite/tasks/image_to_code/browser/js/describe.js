// Describes the elements that hold text, and the page's pictures, for the audit.

const PICTURE_TAGS = new Set(["img", "canvas", "video", "svg", "object", "embed", "iframe"]);
const MAX_PICTURES = 2000;
const isClear = (colour) => /^rgba\(.*, 0\)$|\/ 0\)$|^none$/.test(colour);

function nameOf(element) {
  if (element instanceof GeneratedBox) return element.localName;
  const id = element.getAttribute("id");
  if (id) return `#${CSS.escape(id)}`;
  const name = element.localName + [...element.classList].slice(0, 2).map((c) => `.${CSS.escape(c)}`).join("");
  if (/^(html|body)$/.test(element.localName) || element.parentNode.childElementCount === 1) return name;
  return `${name}:nth-child(${placeOf(element)})`;
}

const places = new Map();
function placeOf(element) {
  if (!places.has(element)) {
    const siblings = [...element.parentNode.childNodes].filter((node) => node.nodeType === Node.ELEMENT_NODE);
    siblings.forEach((sibling, index) => places.set(sibling, index + 1));
  }
  return places.get(element);
}

function selectorOf(element) {
  const names = [];
  for (let at = element; at && names.length < 5 && !/^(#|body)/.test(names[0]); at = at.parentElement) {
    names.unshift(nameOf(at));
  }
  return names.join(" > ").slice(-300);
}

function tagOf(element) {
  if (element instanceof GeneratedBox) return tagOf(element.host) + element.localName;
  const shown = [...element.attributes].filter(({ name }) => !name.startsWith(OWN_ATTRIBUTE)).slice(0, 6);
  const short = (value) => (value.length > 100 ? `${value.slice(0, 100)}…` : value);
  return `<${element.localName}${shown.map(({ name, value }) => ` ${name}="${short(value)}"`).join("")}>`;
}

const declared = (style, ...names) => names.map((name) => `${name}: ${style.getPropertyValue(name)}`).join("; ");

/** The declarations that take an element from the place that the flow gave it, if any do. */
function placement({ element, style }, rect) {
  const FAR = 16;
  const far = (...lengths) => lengths.some((length) => Math.abs(px(length)) > FAR);
  if (element instanceof SVGElement && element.ownerSVGElement) {
    const placed = /^(text|foreignObject)$/.test(element.localName) || element.hasAttribute("y");
    return placed ? `SVG ${element.localName} at coordinates` : "";
  }
  const { position } = style;
  const stuck = position === "sticky" && far(style.top) && Math.abs(rect.y - px(style.top)) < 1;
  if (/absolute|fixed/.test(position) || stuck || (position === "relative" && far(style.left, style.top))) {
    return declared(style, "position", "left", "top");
  }
  if (style.transform !== "none") {
    const { e, f } = new DOMMatrix(style.transform);
    if (far(e, f)) return `transform: translate(${e}px, ${f}px)`;
  }
  if (far(...style.translate.split(" "))) return declared(style, "translate");
  if (style.offsetPath !== "none") return declared(style, "offset-path");
  if (far(style.verticalAlign)) return declared(style, "vertical-align");
  if (Math.min(px(style.marginTop), px(style.marginBottom)) < -FAR) return declared(style, "margin");
  return "";
}

/** The declarations of this element that could keep its text from being seen. */
function concealment({ element, style }, rect) {
  const suspects = {
    display: style.display === "none",
    visibility: style.visibility !== "visible",
    "content-visibility": style.contentVisibility === "hidden",
    opacity: style.opacity < 0.2,
    "font-size": px(style.fontSize) < 4,
    clip: style.clip !== "auto",
    "clip-path": style.clipPath !== "none",
    "mask-image": style.maskImage !== "none",
    filter: style.filter !== "none",
    "mix-blend-mode": style.mixBlendMode !== "normal",
    "text-indent": px(style.textIndent) < -100,
    "z-index": px(style.zIndex) < 0,
    overflow: style.overflow !== "visible" && Math.min(rect.width, rect.height) < 4,
    transform: style.transform !== "none" && Math.min(rect.width, rect.height) < 4,
  };
  const found = declared(style, ...Object.keys(suspects).filter((name) => suspects[name]));
  return (found || (element.localName === "details" && !element.open ? "a closed details element" : "")).slice(0, 200);
}

/** False when the styles alone rule out any ink, whatever else is painted in the same place. */
function canPaint({ element, style, opacity, undisplayed, clipsBackground, control }) {
  if (undisplayed || style.visibility !== "visible" || opacity < 0.02) return false;
  if (style.contentVisibility === "hidden" || (style.display !== "contents" && !element.checkVisibility())) return false;
  if (element instanceof SVGElement) return !isClear(style.fill) || !isClear(style.stroke);
  const outlined = px(style.webkitTextStrokeWidth) > 0 || style.textShadow !== "none";
  return Boolean(control || clipsBackground || outlined || !isClear(style.webkitTextFillColor));
}

function textBox({ element, nodes, control }) {
  if (control || element instanceof GeneratedBox) return boxOf(element.getBoundingClientRect());
  const rects = nodes.map((node) => (range.selectNodeContents(node), range.getBoundingClientRect()));
  const [x, y] = ["x", "y"].map((edge) => rects.reduce((least, rect) => Math.min(least, rect[edge]), 1e9));
  const [right, bottom] = ["right", "bottom"].map((edge) => rects.reduce((most, r) => Math.max(most, r[edge]), -1e9));
  return rects.length ? boxOf({ x, y, width: right - x, height: bottom - y }) : null;
}

function describeHolders() {
  return holders.map((scope) => {
    const { element, style, parent } = scope;
    const rect = element.getBoundingClientRect();
    scope.hint = element.getAttribute("data-gt") ?? parent?.hint ?? null;
    const gridded = parent?.style.display.endsWith("grid") && /^\d/.test(style.gridRowStart);
    return {
      parent: parent?.index ?? -1,
      block: scope.block.index,
      name: nameOf(element).slice(0, 100),
      tag: tagOf(element),
      box: boxOf(rect),
      text_box: textBox(scope),
      clip: scope.clip,
      margin: [style.marginLeft, style.marginTop, style.marginRight, style.marginBottom].map(px),
      indent: px(style.marginLeft) + px(style.paddingLeft) + px(style.textIndent),
      display: style.display,
      position: style.position,
      scrolls: /auto|scroll/.test(style.overflow),
      wraps: style.textWrapMode !== "nowrap",
      grid_row: gridded ? px(style.gridRowStart) : 0,
      placement: scope.undisplayed ? "" : placement(scope, rect),
      concealment: concealment(scope, rect),
      can_paint: canPaint(scope),
      fill: element instanceof SVGElement ? style.fill : style.webkitTextFillColor,
      font_size: px(style.fontSize),
      own_font: ownFontOf(style),
      monospace: familiesOf(style).some((family) => /mono|courier|consolas|menlo/.test(family)),
      vertical: style.writingMode !== "horizontal-tb",
      rtl: style.direction === "rtl",
      hint: scope.hint,
      inline_styles: element instanceof GeneratedBox ? 0 : (element.style?.length ?? 0),
      origin: scope.origin,
    };
  });
}

/** The declaration or tag by which an element shows a picture, if it shows one. */
function carrier(element) {
  if (PICTURE_TAGS.has(element.localName) || element.matches("input[type=image]")) return tagOf(element);
  for (const pseudo of ["", "::before", "::after"]) {
    const style = getComputedStyle(element, pseudo);
    if (pseudo && style.content === "none") continue;
    for (const name of ["background-image", "border-image-source", "mask-image", "content"]) {
      const value = style.getPropertyValue(name);
      if (value.includes("url(")) {
        return `${pseudo} ${name}: ${value.replace(`${location.origin}/`, "").slice(0, 100)}`.trim();
      }
    }
  }
  return "";
}

/** The elements that show pictures, in the order of their descriptions. */
const carriers = [];

function describePictures() {
  const pictures = [];
  for (const element of everywhere("*")) {
    if (element.ownerSVGElement || pictures.length >= MAX_PICTURES) continue;
    const whole = element === document.documentElement || element === document.body;
    const rect = whole ? new DOMRect(-origin_x, 0, 1e5, 1e5) : element.getBoundingClientRect();
    const cause = rect.width && rect.height ? carrier(element) : "";
    if (!cause) continue;
    carriers.push(element);
    pictures.push({ box: boxOf(rect), selector: selectorOf(element), cause, broken: element.naturalWidth === 0 });
  }
  return pictures;
}

function measure(limit, pageWidth, generated) {
  adoptGenerated(generated);
  const pieces = readText(limit, pageWidth);
  return pieces && { pieces, elements: describeHolders(), pictures: describePictures() };
}
