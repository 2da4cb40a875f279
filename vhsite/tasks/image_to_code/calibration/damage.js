// Damages a loaded page. A greater amount always includes the damage of a smaller one.
(kind, amount) => {
  const shown = (element) => element.checkVisibility({ visibilityProperty: true, opacityProperty: true });
  const area = (element) => {
    const box = element.getBoundingClientRect();
    return box.right > 0 && box.bottom > 0 ? box.width * box.height : 0;
  };
  const texts = () => {
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    const nodes = [];
    while (walker.nextNode()) {
      const node = walker.currentNode;
      if (node.data.trim() && shown(node.parentElement) && area(node.parentElement) > 4) nodes.push(node);
    }
    return nodes;
  };
  const share = (items) => items.slice(0, Math.ceil(items.length * amount));
  const root = document.documentElement.style;
  const holders = () => [...new Set(texts().map((node) => node.parentElement))];
  // All are measured before any changes, or a change would be inherited and then made again.
  const restyle = (elements, property, change) =>
    elements
      .map((element) => [element, change(parseFloat(getComputedStyle(element).getPropertyValue(property)))])
      .forEach(([element, value]) => element.style.setProperty(property, value, "important"));
  const filler = "<p>Seven owls counted the lanterns along the quay, and none agreed with another.</p>";
  const kinds = {
    slide: () => root.setProperty("translate", `${-amount}px 0`, "important"),
    shrink_type: () => restyle(holders(), "font-size", (size) => `${size * (1 - amount)}px`),
    swap_weight: () => restyle(share(holders()), "font-weight", (weight) => (weight < 550 ? 700 : 400)),
    invent_text: () => document.body.insertAdjacentHTML("beforeend", filler.repeat(amount)),
    shift: () => root.setProperty("translate", `0 ${amount}px`, "important"),
    recolour: () => root.setProperty("filter", `invert(${amount})`, "important"),
    delete_text: () => share(texts().reverse()).forEach((node) => (node.data = "")),
    change_digits: () =>
      share(texts().filter((node) => /\d/.test(node.data))).forEach((node) => {
        node.data = node.data.replace(/\d/g, (digit) => (Number(digit) + 3) % 10);
      }),
    remove_figures: () => {
      const figures = [...document.querySelectorAll("img, svg, canvas, video")].filter((e) => shown(e) && area(e) >= 400);
      figures.sort((first, second) => area(second) - area(first));
      share(figures).forEach((figure) => figure.style.setProperty("visibility", "hidden", "important"));
    },
  };
  addEventListener("load", kinds[kind]);
}
