// Finds text blocks as Design2Code does. It is called on a frozen page with 0, 1, 2, ..., and the page is pictured
// after each call, until it returns null. The elements of the page's source are numbered already, below `count`.
// Call 0 numbers those that a script made, and lists their texts. Each later pair of calls colours up to 4,096
// elements: first with colours of their own, and then with those colours shifted.
(call, { first, apart, levels, shift }, tags, mark, count) => {
  const holders = [...document.querySelectorAll(tags)];
  const numberOf = (element) => Number(element.getAttribute(mark));
  const set = (element, name, value) => element.style?.setProperty(name, value, "important");
  if (call === 0) {
    const made = holders.filter((element) => !element.hasAttribute(mark));
    made.forEach((element, index) => element.setAttribute(mark, count + index));
    const walker = document.createTreeWalker(document.body ?? document, NodeFilter.SHOW_TEXT);
    const texts = [];
    while (walker.nextNode()) {
      const { data, parentElement } = walker.currentNode;
      const holder = parentElement.closest(tags);
      if (holder && numberOf(holder) >= count) texts.push([numberOf(holder), data]);
    }
    return texts;
  }
  const colours = levels ** 3;
  const start = Math.floor((call - 1) / 2) * colours;
  if (start >= count + holders.length || holders.every((element) => numberOf(element) < start)) return null;
  if (call === 1) for (const element of document.querySelectorAll("*")) set(element, "background-color", "transparent");
  const level = (digit) => (first - apart * (Math.floor(digit) % levels) + (call % 2 ? 0 : shift)) % 256;
  holders.forEach((element) => {
    const own = numberOf(element) - start;
    const colour = `rgb(${level(own / levels ** 2)} ${level(own / levels)} ${level(own)})`;
    set(element, "color", own >= 0 && own < colours ? colour : "transparent");
    set(element, "opacity", "1");
  });
  return [];
}
