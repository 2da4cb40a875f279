// Finds text blocks as Design2Code does. It is called on a frozen page with 0, 1, 2, ..., and the page is pictured
// after each call, until it returns null. Call 0 lists the texts. Each later pair of calls colours up to 4,096
// elements: first with colours of their own, and then with those colours shifted.
(call, { first, apart, levels, shift }) => {
  const TAGS = "p, h1, h2, h3, h4, h5, h6, div, span, a, b, li, table, td, th, button, footer, header, figcaption";
  const holders = [...document.querySelectorAll(TAGS)];
  const set = (element, name, value) => element.style?.setProperty(name, value, "important");
  if (call === 0) {
    const numbers = new Map(holders.map((element, number) => [element, number]));
    const walker = document.createTreeWalker(document.body ?? document, NodeFilter.SHOW_TEXT);
    const texts = [];
    while (walker.nextNode()) {
      const { data, parentElement } = walker.currentNode;
      const holder = numbers.get(parentElement.closest(TAGS));
      // The text of a noscript is its unparsed markup.
      if (data.trim() && holder !== undefined && parentElement.localName !== "noscript") texts.push([holder, data]);
    }
    return texts;
  }
  const colours = levels ** 3;
  const start = Math.floor((call - 1) / 2) * colours;
  if (start >= holders.length) return null;
  if (call === 1) for (const element of document.querySelectorAll("*")) set(element, "background-color", "transparent");
  const level = (digit) => (first - apart * (Math.floor(digit) % levels) + (call % 2 ? 0 : shift)) % 256;
  holders.forEach((element, number) => {
    const own = number - start;
    const colour = `rgb(${level(own / levels ** 2)} ${level(own / levels)} ${level(own)})`;
    set(element, "color", own >= 0 && own < colours ? colour : "transparent");
    set(element, "opacity", "1");
  });
  return [];
}
