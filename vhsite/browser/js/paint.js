// Lists the elements that paint something besides text: pictures, panels and rules.

const PICTURE_TAGS = new Set(["img", "canvas", "video", "svg", "object", "embed", "iframe"]);
const WIDGET_TAGS = new Set(["input", "select", "textarea", "button", "progress", "meter", "audio", "fieldset"]);
const PICTURE_PROPERTIES = ["backgroundImage", "borderImageSource", "maskImage", "listStyleImage"];
const SIDES = ["Top", "Right", "Bottom", "Left"];
const SEEN = { opacityProperty: true, visibilityProperty: true };
const MAX_PAINTERS = 6000;

/** The elements that paint, in the order of their descriptions. */
const painters = [];

const showsPicture = (style) =>
  PICTURE_PROPERTIES.some((name) => style[name] !== "none") || /(url|gradient|image-set)\(/.test(style.content);

const showsImage = (style) => [...PICTURE_PROPERTIES, "content"].some((name) => style[name].includes("url("));

/** Whether the box's own outline can be seen: by its colour, a border, an outline or a shadow. */
function showsOutline(style) {
  const hasOutline = style.outlineStyle !== "none" && px(style.outlineWidth) > 0;
  if (!isClear(style.backgroundColor) || style.boxShadow !== "none" || hasOutline) return true;
  if (style.borderWidth === "0px") return false;
  return SIDES.some((side) => px(style[`border${side}Width`]) > 0 && !isClear(style[`border${side}Color`]));
}

/** The styles of the element's ::before and ::after, where it has them. */
const pseudoStyles = (element) =>
  ["::before", "::after"].map((part) => getComputedStyle(element, part)).filter((style) => style.content !== "none");

function describePaint() {
  const holderOf = new Map(holders.map((scope) => [scope.element, scope.index]));
  const icons = new Set(iconHolders.map(({ element }) => element.host ?? element));
  const described = [];
  for (const element of everywhere("*")) {
    if (described.length >= MAX_PAINTERS) break;
    if (element.ownerSVGElement || !Element.prototype.checkVisibility.call(element, SEEN)) continue;
    const style = getComputedStyle(element);
    const pseudos = pseudoStyles(element);
    const replaced = PICTURE_TAGS.has(element.localName) || element.type === "image";
    const picture = replaced || icons.has(element) || [style, ...pseudos].some(showsPicture);
    const outlined = WIDGET_TAGS.has(element.localName) || showsOutline(style);
    const parts = pseudos
      .filter((each) => each.visibility === "visible" && (showsOutline(each) || showsPicture(each)))
      .map((each) => [px(each.width), px(each.height)]);
    if (style.columnRuleStyle !== "none") parts.push([px(style.columnRuleWidth), element.clientHeight]);
    if (!picture && !outlined && !parts.length) continue;
    painters.push(element);
    described.push({
      box: boxOf(element.getBoundingClientRect()),
      holder: holderOf.get(element) ?? -1,
      selector: selectorOf(element),
      tag: tagOf(element),
      picture,
      image: replaced || (picture && [style, ...pseudos].some(showsImage)),
      outlined,
      borders: SIDES.map((side) => px(style[`border${side}Width`])),
      parts,
      is_root: element === document.documentElement || element === document.body,
      broken: element.naturalWidth === 0,
    });
  }
  return described;
}
