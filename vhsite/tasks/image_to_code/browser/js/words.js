// Lists the page's text in pieces, each on one line and without spaces, and the elements that hold it.

const NOT_COPY = new Set(["script", "style", "noscript", "template", "head", "title", "desc", "metadata", "datalist"]);
const FALLBACK_ONLY = new Set(["canvas", "video", "audio", "iframe"]);
const UNSPACED = "\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}\\u3001-\\u303f\\u30fb\\u30fc\\uff01-\\uff60";
const PIECE = new RegExp(`[${UNSPACED}]\\p{M}*|[^\\s${UNSPACED}]+`, "gu");
const STANDS_ALONE = new RegExp(`[${UNSPACED}]`, "u");
const EVERYWHERE = [-1e9, -1e9, 1e9, 1e9];
const NOWHERE = { x: 0, y: 0, width: 0, height: 0 };
const graphemes = new Intl.Segmenter("en", { granularity: "grapheme" });
const range = new Range();

/** The elements that hold text, and their ancestors; a parent comes before its children. */
const holders = [];
const px = (value) => parseFloat(value) || 0;
const boxOf = (rect) => [rect.x + origin_x, rect.y, rect.width, rect.height];

function childrenOf(element) {
  const assigned = element instanceof HTMLSlotElement ? element.assignedNodes() : [];
  return assigned.length ? assigned : (element.shadowRoot ?? element).childNodes;
}

/** Left, top, right and bottom of what the overflow of this element and its ancestors lets through. */
function clipWithin(element, style, clip) {
  if (style.overflow === "visible" || /^(inline|contents|table-row.*)$/.test(style.display)) return clip;
  if (element === document.documentElement || element === windowScroller()) return clip;
  const [x, y, width, height] = boxOf(element.getBoundingClientRect());
  const [across, down] = [style.overflowX !== "visible", style.overflowY !== "visible"];
  return [
    across ? Math.max(clip[0], x) : clip[0],
    down ? Math.max(clip[1], y) : clip[1],
    across ? Math.min(clip[2], x + width) : clip[2],
    down ? Math.min(clip[3], y + height) : clip[3],
  ];
}

function startsBlock(element, style) {
  if (element instanceof SVGElement) return element.localName !== "tspan" || element.hasAttribute("y");
  return !/^(inline|contents|ruby)$/.test(style.display);
}

function enter(element, parent) {
  const style = getComputedStyle(element);
  const { position } = style;
  const inherited = position === "fixed" ? null : position === "absolute" ? parent?.absoluteClip : parent?.clip;
  const clip = clipWithin(element, style, inherited ?? EVERYWHERE);
  const contains = position !== "static" || style.transform !== "none";
  const scope = { element, style, parent, clip, absoluteClip: contains ? clip : parent?.absoluteClip, nodes: [] };
  scope.block = !parent || startsBlock(element, style) ? scope : parent.block;
  scope.opacity = (parent?.opacity ?? 1) * Number(style.opacity);
  scope.undisplayed = parent?.undisplayed || style.display === "none";
  scope.clipsBackground = parent?.clipsBackground || style.backgroundClip.includes("text");
  return scope;
}

function register(scope) {
  if (scope.index === undefined) {
    if (scope.parent) register(scope.parent);
    scope.index = holders.push(scope) - 1;
  }
  return scope.index;
}

function cased(text, style, startsWord) {
  if (style.textTransform === "uppercase") return text.toUpperCase();
  if (style.textTransform === "lowercase") return text.toLowerCase();
  if (style.textTransform === "capitalize" && startsWord) {
    return text.replace(/(?<![\p{L}\p{N}'’])\p{L}/gu, (letter) => letter.toUpperCase());
  }
  return text;
}

function rectsOf(node, start, end) {
  range.setStart(node, start);
  range.setEnd(node, end);
  return [...range.getClientRects()].filter((rect) => rect.width && rect.height);
}

/** A piece that has several boxes, such as one that wraps, as [text, rect] for each line. */
function byLine(node, start, text, vertical) {
  const lines = [];
  for (const { segment, index } of graphemes.segment(text)) {
    const rect = rectsOf(node, start + index, start + index + segment.length).at(-1);
    const line = lines.at(-1);
    const old = line?.[1];
    const sameLine = old && rect && Math.abs(vertical ? rect.x - old.x : rect.y - old.y) < 2;
    if (line && (!rect || sameLine)) {
      line[0] += segment;
      if (!rect) continue;
      const [x, y] = [Math.min(old.x, rect.x), Math.min(old.y, rect.y)];
      line[1] = new DOMRect(x, y, Math.max(old.right, rect.right) - x, Math.max(old.bottom, rect.bottom) - y);
    } else if (rect) lines.push([segment, rect]);
  }
  return lines;
}

/** Each piece is [text, element, continues the piece before, preserved spaces before it, x, y, width, height]. */
function readText(limit) {
  const pieces = [];
  let open = false;

  function readNode(node, scope) {
    const { data } = node;
    let end = 0;
    let style, keepsSpaces;
    for (const match of data.matchAll(PIECE)) {
      if (pieces.length > limit) return;
      if (!style) {
        scope.nodes.push(node);
        style = { textTransform: scope.style.textTransform, vertical: scope.style.writingMode !== "horizontal-tb" };
        keepsSpaces = /^(preserve|break-spaces)$/.test(scope.style.whiteSpaceCollapse);
      }
      const [text, start] = [match[0], match.index];
      const gap = data.slice(end, start).split("\n").at(-1);
      scope.block.spaces = (scope.block.spaces ?? 0) + (keepsSpaces ? gap : gap.replace(/[ \t]/g, "")).length;
      const alone = STANDS_ALONE.test(text);
      let continues = open && start === end && !alone;
      end = start + text.length;
      const rects = scope.undisplayed ? [] : rectsOf(node, start, end);
      const lines = rects.length > 1 ? byLine(node, start, text, style.vertical) : [[text, rects[0] ?? NOWHERE]];
      for (const [part, rect] of lines) {
        pieces.push([cased(part, style, !continues), register(scope), continues, scope.block.spaces, ...boxOf(rect)]);
        scope.block.spaces = 0;
        continues = true;
      }
      open = !alone;
    }
    if (end < data.length) open = false;
    scope.block.spaces = (scope.block.spaces ?? 0) + data.slice(end).replace(/[ \t\n\r]/g, "").length;
  }

  function readElement(element, parent) {
    const name = element.localName;
    if (NOT_COPY.has(name) || FALLBACK_ONLY.has(name)) return;
    const scope = enter(element, parent);
    if (name === "br" || name === "img") open = false;
    if (isControl(element)) {
      scope.block = scope;
      scope.control = true;
      for (const [text, rect] of controlText(element, scope.style)) {
        pieces.push([text, register(scope), false, 0, ...boxOf(rect)]);
      }
      open = false;
      return;
    }
    for (const child of childrenOf(element)) {
      if (child.nodeType === Node.TEXT_NODE) readNode(child, scope);
      else if (child.nodeType === Node.ELEMENT_NODE) readElement(child, scope);
    }
    if (scope.block === scope && !scope.undisplayed && !scope.style.display.startsWith("inline")) open = false;
  }

  readElement(document.documentElement, null);
  return pieces;
}
