// Describes the elements that hold text, for the audit.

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
  const short = (value) => (value.length > 160 ? `${value.slice(0, 160)}…` : value);
  return `<${element.localName}${shown.map(({ name, value }) => ` ${name}="${short(value)}"`).join("")}>`;
}

/** Whether it is switched on, unlike a closed dialog or a fade that never ran, and yet too clear or small to read. */
function conceals({ style, opacity, undisplayed }, paints) {
  if (undisplayed || style.visibility !== "visible" || !opacity) return false;
  return opacity < 0.2 || px(style.fontSize) < 4 || (!paints && isClear(style.webkitTextFillColor));
}

/** How far across and down it is drawn from where the flow put it: by offsets, transforms and negative margins. */
function shiftOf({ element, style, undisplayed }, pinned) {
  if (undisplayed || pinned || element instanceof SVGElement) return [0, 0];
  const back = (...sides) => Math.min(0, ...sides.map((side) => px(style[side])));
  let [x, y] = [back("marginLeft", "marginRight"), back("marginTop", "marginBottom")];
  if (style.position === "relative") [x, y] = [x + px(style.left), y + px(style.top)];
  if (style.display.startsWith("inline") && style.verticalAlign.endsWith("px")) y -= px(style.verticalAlign);
  const isTransformed = [style.transform, style.translate, style.offsetPath].some((value) => value !== "none");
  if (isTransformed && element instanceof HTMLElement) {
    const centre = () => {
      const rect = element.getBoundingClientRect();
      return [rect.x + rect.width / 2, rect.y + rect.height / 2];
    };
    const drawn = centre();
    // A transform that moves nothing still holds the boxes that are pinned inside it.
    const putBack = force(element, { transform: "scale(1)", translate: "none", "offset-path": "none" });
    const flowed = centre();
    putBack();
    [x, y] = [x + drawn[0] - flowed[0], y + drawn[1] - flowed[1]];
  }
  return [x, y];
}

/** False when the styles alone rule out any ink, whatever else is painted in the same place. */
function canPaint({ element, style, opacity, undisplayed, clipsBackground, control }) {
  if (undisplayed || style.visibility !== "visible" || opacity < 0.02) return false;
  if (style.contentVisibility === "hidden" || (style.display !== "contents" && !element.checkVisibility())) return false;
  if (element instanceof SVGElement) return !isClear(style.fill) || !isClear(style.stroke);
  const outlined = px(style.webkitTextStrokeWidth) > 0 || style.textShadow !== "none";
  return Boolean(control || clipsBackground || outlined || !isClear(style.webkitTextFillColor));
}

/** The logarithm of how much more the element is scaled in height than in width, by its own and outer transforms. */
function stretchOf({ element, style, parent }) {
  const of = ({ a, b, c, d }) => Math.log(Math.hypot(c, d) / Math.hypot(a, b));
  const [x, y = x] = style.scale.split(" ").map(parseFloat);
  const transform = new DOMMatrix(style.transform.startsWith("matrix") ? style.transform : "none");
  const outer = parent?.stretch ?? 0;
  let stretch = outer;
  if (element instanceof SVGGraphicsElement) stretch = of(element.getScreenCTM() ?? new DOMMatrix());
  else if (style.display !== "inline") stretch += of(transform) + Math.log(Math.abs(y / x) || 1);
  return Number.isFinite(stretch) ? stretch : outer;
}

function describeHolders() {
  const hasFilterImage = everywhere("feImage").length > 0;
  return holders.map((scope) => {
    const { element, style, parent } = scope;
    const rect = element.getBoundingClientRect();
    scope.stretch = stretchOf(scope);
    const paints = canPaint(scope);
    const showsThrough = style.backgroundClip.includes("text") && style.backgroundImage.includes("url(");
    scope.stencil = Boolean(parent?.stencil) || showsThrough || (hasFilterImage && style.filter.includes("url("));
    const pinned = element instanceof SVGElement ? Boolean(element.ownerSVGElement) : /absolute|fixed/.test(style.position);
    return {
      parent: parent?.index ?? -1,
      block: scope.block.index,
      name: nameOf(element).slice(0, 100),
      tag: tagOf(element),
      box: boxOf(rect),
      clip: scope.clip,
      insets: [px(style.borderLeftWidth) + px(style.paddingLeft), px(style.borderRightWidth) + px(style.paddingRight)],
      pinned,
      shift: shiftOf(scope, pinned),
      conceals: conceals(scope, paints),
      can_paint: paints,
      fill: element instanceof SVGElement ? style.fill : style.webkitTextFillColor,
      font_size: px(style.fontSize),
      bold: style.fontWeight >= 550,
      italic: style.fontStyle === "italic",
      stretch: scope.stretch,
      stencil: scope.stencil,
      annotates: style.display === "ruby-text",
      own_font: ownFontOf(style),
      vertical: style.writingMode !== "horizontal-tb",
      inline_styles: element instanceof GeneratedBox ? 0 : (element.style?.length ?? 0),
      face: `${style.fontFamily} ${style.fontWeight} ${style.letterSpacing}`,
      classes: [...(element.classList ?? [])].slice(0, 12),
      inline_type: scope.origin === "text" && ["fontSize", "fontFamily", "color"].some((name) => element.style?.[name]),
      origin: scope.origin,
    };
  });
}

function measure(limit, pageWidth, generated) {
  adoptGenerated(generated);
  const pieces = readText(limit, pageWidth);
  return pieces && { pieces, elements: describeHolders(), painters: describePaint() };
}
