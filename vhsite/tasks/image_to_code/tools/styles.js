// For the tools: the page's font stacks, and the box and style of the elements in a region.
(region, most) => {
  const shown = [...document.querySelectorAll("body, body *")].filter((element) => element.checkVisibility());
  const ownText = (element) =>
    [...element.childNodes].map((node) => (node.nodeType === Node.TEXT_NODE ? node.data : "")).join(" ").trim();

  const pen = new OffscreenCanvas(1, 1).getContext("2d");
  const widthIn = (stack) => ((pen.font = `40px ${stack}`), pen.measureText("Hamburgefonstiv 0123 永").width);
  const loaded = [...document.fonts].filter((font) => font.status === "loaded").map((font) => font.family);
  const bare = (family) => family.trim().replace(/^["']|["']$/g, "");
  const exists = (family) =>
    loaded.map(bare).includes(bare(family)) ||
    ["monospace", "serif"].some((other) => widthIn(`${family}, ${other}`) !== widthIn(other));
  const stacks = new Set(shown.filter(ownText).map((element) => getComputedStyle(element).fontFamily));
  const fonts = [...stacks].slice(0, 100).map((stack) => {
    const families = stack.split(",");
    return { asked: bare(families[0]), drawn: bare(families.find(exists) ?? "serif") };
  });
  if (!region) return { fonts, elements: [], count: 0 };

  const TEXT = ["font-family", "font-size", "font-weight", "font-style", "line-height", "letter-spacing", "color"];
  const BOX = ["display", "position", "margin", "padding", "gap", "background-color", "border", "border-radius"];
  const USUAL = /^(normal|static|block|inline|0px|rgba\(0, 0, 0, 0\)|0px none.*|)$/;
  const boxOf = (element) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    return [x + scrollX, y + scrollY, width, height];
  };
  const fit = (element) => {
    const [x, y, width, height] = boxOf(element);
    const across = Math.min(x + width, region[0] + region[2]) - Math.max(x, region[0]);
    const down = Math.min(y + height, region[1] + region[3]) - Math.max(y, region[1]);
    return across > 0 && down > 0 ? (across * down) / (width * height + region[2] * region[3] - across * down) : 0;
  };
  const touched = shown.filter((element) => !element.ownerSVGElement && fit(element) > 0);
  const chosen = new Set(touched.map((e) => [fit(e), e]).sort((a, b) => b[0] - a[0]).slice(0, most).map(([, e]) => e));
  const elements = touched.filter((element) => chosen.has(element)).map((element) => {
    const style = getComputedStyle(element);
    const text = ownText(element).replace(/\s+/g, " ").slice(0, 40);
    const values = [...BOX, ...(text ? TEXT : [])].map((name) => [name, style.getPropertyValue(name)]);
    const css = values.filter(([, value]) => !USUAL.test(value)).map((pair) => pair.join(": ")).join("; ");
    return { selector: selectorOf(element), box: boxOf(element), text, css: css.slice(0, 600) };
  });
  return { fonts, elements, count: touched.length };
}
