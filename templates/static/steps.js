// Steps to a neighbouring cell or case, in the matrix's order and the same view, and back to the matrix as it was left.
"use strict";

(() => {
  const header = document.querySelector(".place");
  const OWN = ["epoch", "code"];
  const OF_THE_CASE = ["x", "y"];

  // Whatever is scrolled to must come to rest below the header, which stays in view.
  const clear = () => document.documentElement.style.setProperty("--header", `${header.offsetHeight}px`);
  new ResizeObserver(clear).observe(header);
  clear();

  /** Where the window is, as a section and the distance to its top, which hold on a page of other lengths too. */
  function place() {
    if (scrollY === 0) return "";
    const sections = [...document.querySelectorAll("main section[id]")];
    const middle = header.offsetHeight + (innerHeight - header.offsetHeight) / 2;
    const section = sections.findLast((each) => each.getBoundingClientRect().top < middle) ?? sections[0];
    return `${section.id}:${Math.round(section.getBoundingClientRect().top)}`;
  }

  function carryView(link) {
    dispatchEvent(new Event("stepping"));
    const view = new URLSearchParams(location.search);
    const [here, there] = [location, link].map(({ pathname }) => pathname.split("/").slice(-4, -1));
    for (const name of here[0] === there[0] ? OWN : [...OWN, ...OF_THE_CASE]) view.delete(name);
    // A step onto the page that stands in the source's place swaps the two.
    if (view.get("against") === there.slice(1).join("/")) view.set("against", here.slice(1).join("/"));
    if (place()) view.set("place", place());
    link.search = vhsite.query(view);
  }

  function arrive() {
    const [id, top] = vhsite.parameter("place").split(":");
    const section = document.getElementById(id) ?? document.getElementById("compare");
    if (section) scrollBy(0, section.getBoundingClientRect().top - Number(top));
    vhsite.remember({ place: "" });
  }

  // A control that was used with a pointer gives the focus back, so that the arrow keys still step.
  let pointing = false;
  const release = ({ target }) => pointing && target.matches(".inspector :is(input, select), .controls *") && target.blur();
  addEventListener("pointerdown", () => (pointing = true), true);
  addEventListener("keydown", () => (pointing = false), true);
  addEventListener("change", release);
  addEventListener("click", (event) => event.target.matches("input") && release(event));

  const links = [...document.querySelectorAll("a[data-key]")];
  for (const link of links) link.addEventListener("click", () => link.href && carryView(link));
  addEventListener("keydown", (event) => {
    if (vhsite.isShortcut(event)) links.find((link) => link.dataset.key.split(" ").includes(event.key))?.click();
  });
  if (vhsite.parameter("place")) addEventListener("DOMContentLoaded", arrive);

  const back = document.querySelector("[data-matrix-link]");
  const { search, lines } = JSON.parse(vhsite.session.get(`matrix ${back.pathname}`) ?? '{"search":"","lines":[]}');
  back.search = search;
  back.addEventListener("click", () => vhsite.session.set("came-from", location.pathname));

  /** Points two links at the entries before and after this page, if a line of the matrix has it. */
  function follow(line, pair) {
    const at = line.findIndex(({ href }) => location.pathname.endsWith(`/${encodeURI(href)}`));
    if (at < 0) return;
    pair.forEach((link, index) => {
      const entry = line[at + 2 * index - 1];
      if (entry) link.href = new URL(entry.href, back.href);
      else link.removeAttribute("href");
      link.querySelector("span").textContent = entry?.name ?? "";
    });
  }

  const column = location.pathname.split("/").slice(-3).join("/");
  const inColumn = ({ name, cells }) => cells.filter(({ href }) => encodeURI(href).endsWith(`/${column}`)).map(({ href }) => ({ name, href }));
  follow(lines, links);
  follow(lines.flatMap(inColumn), links.slice(2));
  for (const { cells } of lines) follow(cells, links.slice(0, 2));
})();
