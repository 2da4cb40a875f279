// Moves a change from an element's `style` attribute into a rule of the page's own, and gives the page's HTML.
// `before` is the HTML without the change. A declaration stays where it is if no rule of a few elements can take it.
(before, mostElements) => {
  const [was, now] = [new DOMParser().parseFromString(before, "text/html"), document].map((d) => [...d.querySelectorAll("*")]);
  const at = now.findIndex((element, place) => element.getAttribute("style") !== was[place]?.getAttribute("style"));
  if (at < 0 || was.length !== now.length) return null;
  const [element, old] = [now[at], was[at]];

  // A colour that was mixed from the right one would name it.
  const plain = (value) =>
    value.replace(/color\(srgb ([\d.]+) ([\d.]+) ([\d.]+)\)/, (_, ...rgb) => `rgb(${rgb.slice(0, 3).map((c) => Math.round(255 * c)).join(", ")})`);
  const shown = (name) => plain(getComputedStyle(element).getPropertyValue(name));
  const changed = [...element.style].filter((name) => element.style.getPropertyValue(name) !== old.style.getPropertyValue(name));
  const wanted = new Map(changed.map((name) => [name, shown(name)]));
  const values = changed.map((name) => [name, /color$/.test(name) ? shown(name) : element.style.getPropertyValue(name)]);
  const write = (style) => values.forEach(([name, value]) => style.setProperty(name, value));
  const restore = () => (old.hasAttribute("style") ? element.setAttribute("style", old.getAttribute("style")) : element.removeAttribute("style"));

  const textOf = (sheet) => [...sheet.cssRules].map((rule) => rule.cssText).join("\n");
  // A shorthand that holds a variable cannot be written out again once a part of it is set.
  const isWritable = (sheet) => !/: ;/.test(textOf(sheet));
  const reach = (rule) => document.querySelectorAll(rule.selectorText).length;
  const declares = (rule) => changed.some((name) => rule.style.getPropertyValue(name));
  const rules = [...document.querySelectorAll("style")]
    .flatMap((style) => [...(style.sheet?.cssRules ?? [])])
    .filter((rule) => rule instanceof CSSStyleRule && element.matches(rule.selectorText) && reach(rule) <= mostElements)
    .reverse()
    .sort((one, other) => declares(other) - declares(one) || reach(one) - reach(other));

  restore();
  const taken = rules.find((rule) => {
    if (!isWritable(rule.parentStyleSheet)) return false;
    const kept = rule.style.cssText;
    write(rule.style);
    for (const animation of document.getAnimations()) if (animation instanceof CSSTransition) animation.finish();
    if (isWritable(rule.parentStyleSheet) && changed.every((name) => shown(name) === wanted.get(name))) return true;
    rule.style.cssText = kept;
    return false;
  });
  if (taken) taken.parentStyleSheet.ownerNode.textContent = `\n${textOf(taken.parentStyleSheet)}\n`;
  else write(element.style);
  return (document.doctype ? new XMLSerializer().serializeToString(document.doctype) : "") + document.documentElement.outerHTML;
}
