// Edits the text of a frozen page, and measures where everything goes. Only text nodes change, so that no selector of
// the page can tell that it is being edited.

const WIDE = "\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}";
const TOKEN = new RegExp(`[${WIDE}]|[^\\s${WIDE}-]{1,24}-?|-`, "gu");
const KEPT_SHARE = 1 / 4;
const KEEPS_SPACES = /^(preserve|break-spaces)$/;

/** Stretches of one text node that lie on one line: { scope, node, start, end }. */
const runs = [];

function rectsBetween(node, start, end) {
  range.setStart(node, start);
  range.setEnd(node, end);
  return [...range.getClientRects()].filter((rect) => rect.width && rect.height);
}

function boxAround(rects) {
  if (!rects.length) return null;
  const [x, y] = ["x", "y"].map((edge) => Math.min(...rects.map((rect) => rect[edge])));
  const [right, bottom] = ["right", "bottom"].map((edge) => Math.max(...rects.map((rect) => rect[edge])));
  return boxOf({ x, y, width: right - x, height: bottom - y });
}

/** The [start, end] of each run of a node. A run ends with its line, or at a gap of several spaces. */
function spansOf(node, style) {
  const tokens = [...node.data.matchAll(TOKEN)].map((match) => [match.index, match.index + match[0].length]);
  const corners = [];
  const corner = (index) => (corners[index] ??= rectsBetween(node, ...tokens[index])[0] ?? { x: NaN, y: NaN });
  const vertical = style.writingMode !== "horizontal-tb";
  const level = (a, b) => Math.abs(a.y - b.y) < 2 || (vertical && Math.abs(a.x - b.x) < 2);
  const firsts = new Set();
  function bisect(low, high) {
    if (low >= high || level(corner(low), corner(high))) return;
    if (high === low + 1) return void firsts.add(high);
    bisect(low, (low + high) >> 1);
    bisect((low + high) >> 1, high);
  }
  bisect(0, tokens.length - 1);
  const collapsed = KEEPS_SPACES.test(style.whiteSpaceCollapse) ? /$^/g : /[ \t\r\n]/g;
  const spans = [];
  tokens.forEach(([start, end], index) => {
    const last = spans.at(-1);
    const apart = !last || firsts.has(index) || node.data.slice(last[1], start).replace(collapsed, "").length > 2;
    if (apart) spans.push([start, end]);
    else last[1] = end;
  });
  return spans;
}

/** Each run as [holder, text, box]. `shown` lists the blocks in which a reader sees some text. */
function readRuns(shown, limit) {
  restore();
  const blocks = new Set(shown);
  const found = [];
  for (const scope of holders.filter((each) => blocks.has(each.block.index) && !each.undisplayed)) {
    for (const node of scope.nodes) {
      if (found.length >= limit) return found;
      for (const [start, end] of spansOf(node, scope.style)) {
        const rects = rectsBetween(node, start, end);
        const vertical = scope.style.writingMode !== "horizontal-tb";
        const box = boxAround(rects.filter((rect) => vertical || rect.y < rects[0].y + rects[0].height / 2));
        if (!box) continue;
        runs.push({ scope, node, start, end });
        found.push([scope.index, node.data.slice(start, end).replace(/\s+/g, " "), box]);
      }
    }
  }
  return found;
}

/**
 * Rewrites the chosen runs. `change` gives the new text of one, and is told its number. Returns where each new text
 * lies in its node, and the function that puts the old text back.
 */
function rewrite(chosen, change) {
  const places = new Map();
  const originals = new Map();
  for (const [node, numbers] of Map.groupBy(chosen, (number) => runs[number].node)) {
    const old = node.data;
    let [text, done] = ["", 0];
    for (const number of numbers.sort((a, b) => a - b)) {
      const { start, end } = runs[number];
      text += old.slice(done, start);
      const changed = change(old.slice(start, end), number);
      places.set(number, [node, text.length, text.length + changed.length]);
      [text, done] = [text + changed, end];
    }
    originals.set(node, old);
    node.data = text + old.slice(done);
  }
  return [places, () => originals.forEach((old, node) => (node.data = old))];
}

function shortened(word) {
  const characters = [...word];
  return characters.slice(0, Math.ceil(characters.length * KEPT_SHARE)).join("");
}

/** Cuts every word short. Returns, for each run, the boxes of what is left on its first line and on its last. */
function shortenRuns(chosen) {
  const [places, putBack] = rewrite(chosen, (text) => text.replace(/\S+/g, shortened));
  scrollTo({ left: 0, top: 0, behavior: "instant" });
  const ends = chosen.map((number) => {
    const rects = rectsBetween(...places.get(number));
    const onLineOf = (one) => boxAround(rects.filter((rect) => Math.abs(rect.y - one.y) < 2));
    return rects.length ? [onLineOf(rects[0]), onLineOf(rects.at(-1))] : null;
  });
  putBack();
  return ends;
}

/** Makes a line feed start a new line everywhere, without changing how the page looks. */
function honourLineFeeds() {
  const modes = new Map();
  const modeOf = (element) => {
    if (!modes.has(element)) modes.set(element, getComputedStyle(element).whiteSpaceCollapse);
    return modes.get(element);
  };
  const collapsing = [];
  for (const root of roots()) {
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      const node = walker.currentNode;
      const parent = node.parentElement ?? root.host;
      if (!node.data.includes("\n") || /^(style|script)$/.test(parent.localName)) continue;
      if (modeOf(parent) === "collapse") collapsing.push(node);
    }
  }
  const spaced = holders.filter(({ style }) => KEEPS_SPACES.test(style.whiteSpaceCollapse));
  const kept = spaced.map(({ element, style }) => [element, { "white-space-collapse": style.whiteSpaceCollapse }]);
  for (const node of collapsing) node.data = node.data.replaceAll("\n", " ");
  addRules("* { white-space-collapse: preserve-breaks !important }");
  for (const [element, values] of kept) force(element, values);
}

/** Repeats each run of `added`, as [run, times], on new lines below it. The page stays so. */
function lengthenRuns(chosen, added) {
  const times = new Map(added);
  honourLineFeeds();
  const repeated = (text, number) => text + `\n${text.replaceAll("\n", " ")}`.repeat(times.get(number) ?? 0);
  const [places] = rewrite(chosen, repeated);
  scrollTo({ left: 0, top: 0, behavior: "instant" });
  const moved = chosen.map((number) => {
    const [node, start, end] = places.get(number);
    const middle = start + runs[number].end - runs[number].start;
    const extra = middle < end ? boxAround(rectsBetween(node, middle + 1, end)) : null;
    return [boxAround(rectsBetween(node, start, middle)), extra];
  });
  const whereIs = (element) => boxOf(element.getBoundingClientRect());
  const boxes = holders.map(({ element }) => whereIs(element));
  return { moved, holders: boxes, paint: painters.map(whereIs) };
}

/** Both edits of the text, one after the other. */
const editRuns = (chosen, added) => ({ ends: shortenRuns(chosen), ...lengthenRuns(chosen, added) });

/** The corner of a holder; of its own text, if it is asked for or the holder has no box. */
function cornerOf(scope, ownText) {
  const rect = scope.element.getBoundingClientRect();
  if (!ownText && (rect.width || rect.height)) return rect;
  range.selectNodeContents(scope.nodes.at(-1) ?? scope.element.host ?? scope.element);
  return range.getBoundingClientRect();
}

/**
 * Takes holders out of the page, one round at a time. A trial is [taken, watched, parent of both]. Returns how far
 * each watched holder moved, both on the page and within that parent.
 */
function removeRows(rounds) {
  const look = ([, watched, parent]) => {
    const [corner, origin] = [cornerOf(holders[watched], watched === parent), cornerOf(holders[parent], false)];
    return [corner.x, corner.y, corner.x - origin.x, corner.y - origin.y];
  };
  const before = rounds.map((trials) => trials.map(look));
  return rounds.map((trials, round) => {
    for (const taken of new Set(trials.map(([first]) => first))) {
      undo.push(force(holders[taken].element, { display: "none" }));
    }
    const distances = trials.map((trial, number) => {
      const [x, y, innerX, innerY] = look(trial).map((value, axis) => value - before[round][number][axis]);
      return Math.min(Math.hypot(x, y), Math.hypot(innerX, innerY));
    });
    restore();
    return distances;
  });
}
