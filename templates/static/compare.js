// Compares two conditions: the cases on which they differ most, each with the source and both pictures.
"use strict";

(() => {
  const { metrics, verdicts, cases } = JSON.parse(document.getElementById("results").textContent);
  const form = document.querySelector("[data-compare-controls]");
  const [list, more, verdict] = [".duels", "[data-more-cases]", "[data-verdict]"].map((part) => document.querySelector(part));
  const template = document.querySelector("template").content.firstElementChild;
  const root = document.body.dataset.root;
  const AT_A_TIME = 10;

  const nameOf = (condition) => [...form.elements.first.options].find((option) => option.value === condition).text;
  const count = (amount, noun) => `${amount} ${noun}${amount === 1 ? "" : "s"}`;

  /** A condition's mean on a case, and the replicate nearest to it. Of two that are as near, the first. */
  function sideOf(entry, condition, index) {
    const scored = entry.cells.filter((cell) => cell.condition === condition && cell.values[index] !== null);
    if (!scored.length) return null;
    const mean = scored.reduce((sum, cell) => sum + cell.values[index], 0) / scored.length;
    const away = (cell) => Math.round(1e6 * Math.abs(cell.values[index] - mean));
    const [shown] = scored.toSorted((a, b) => away(a) - away(b) || a.replicate - b.replicate);
    return { ...shown, own: shown.values[index], mean, replicates: scored.length, name: nameOf(condition) };
  }

  function fill(figure, href, picture, name, blank) {
    const link = Object.assign(figure.querySelector("a"), { href });
    if (!picture) {
      link.append(Object.assign(document.createElement("span"), { className: "blank", textContent: blank }));
      return;
    }
    const { src, width, height } = picture;
    const image = Object.assign(new Image(), { loading: "lazy", src: root + src, width, height, alt: name });
    image.style.setProperty("--width", width);
    link.append(image);
  }

  function duel({ entry, sides, gap, digits }) {
    const row = template.cloneNode(true);
    const [source, ...figures] = row.querySelectorAll("figure");
    const cellName = (side) => `${side.condition}/r${side.replicate}`;
    const page = (side) => `cells/${entry.id}/${cellName(side)}/index.html`;
    const size = Math.abs(gap).toFixed(digits);
    Object.assign(row.querySelector("[data-case]"), { textContent: entry.name, href: `cases/${entry.id}/index.html` });
    row.querySelector("[data-gap]").textContent = Number(size) ? `${sides[gap > 0 ? 0 : 1].name} leads by ${size}` : "Level";
    row.querySelector("[data-open]").href = `${page(sides[1])}?against=${cellName(sides[0])}`;
    row.style.setProperty("--extent", Math.max(1, ...[entry.source, ...sides.map((side) => side.picture)].map((picture) => picture?.width ?? 0)));
    fill(source, `cases/${entry.id}/index.html`, entry.source, "The source", "No picture");
    sides.forEach((side, index) => {
      const remark = side.replicates > 1 ? `mean of ${side.replicates}; the picture is r${side.replicate}, with ${side.own.toFixed(digits)}` : side.label;
      const parts = [["span", side.name], ["b", side.mean.toFixed(digits)], ["small", remark]];
      const caption = parts.map(([tag, textContent]) => Object.assign(document.createElement(tag), { textContent }));
      figures[index].querySelector("figcaption").append(...caption);
      fill(figures[index], page(side), side.picture, side.name, side.label || "No picture");
    });
    return row;
  }

  function tally(duels, { first, second, metric }) {
    if (first === second) return "Choose two different conditions.";
    if (!duels.length) return `No case has a value of ${metrics[metric].name} for both.`;
    const ahead = (sign) => duels.filter(({ gap, digits }) => Number((sign * gap).toFixed(digits)) > 0).length;
    const counted = `In ${metrics[metric].name}, ${nameOf(first)} leads on ${ahead(1)} of ${count(duels.length, "case")}, and ${nameOf(second)} on ${ahead(-1)}.`;
    const tested = verdicts[metric]?.[`${first}/${second}`] ?? verdicts[metric]?.[`${second}/${first}`];
    return tested ?? counted;
  }

  const set = vhsite.bind(form, (state) => {
    const index = form.elements.metric.selectedIndex;
    const duels = cases
      .map((entry) => ({ entry, sides: [state.first, state.second].map((condition) => sideOf(entry, condition, index)) }))
      .filter(({ sides }) => state.first !== state.second && sides.every(Boolean))
      .map((found) => ({ ...found, gap: found.sides[0].mean - found.sides[1].mean, digits: metrics[state.metric].digits }));
    const lead = { first: (gap) => gap, second: (gap) => -gap }[state.order] ?? Math.abs;
    verdict.textContent = tally(duels, state);
    const shown = Math.max(AT_A_TIME, Number(state.shown) || 0);
    list.replaceChildren(...duels.sort((a, b) => lead(b.gap) - lead(a.gap)).slice(0, shown).map(duel));
    more.hidden = duels.length <= shown;
  });
  more.addEventListener("click", () => set({ shown: list.children.length + AT_A_TIME }));
})();
