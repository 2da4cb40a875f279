// The matrix: a switch of metric, sorting, filters and search.
"use strict";

(() => {
  const form = document.querySelector("[data-matrix-controls]");
  const table = document.querySelector(".matrix");
  const frame = table.parentElement;
  const heads = [...table.tHead.rows[0].cells].slice(1);
  const columns = heads.map((head) => ({
    head,
    id: head.dataset.condition,
    control: head.dataset.role === "control",
    across: Number(head.style.getPropertyValue("--across")),
    name: head.querySelector(".name").textContent,
    words: head.textContent.toLowerCase(),
  }));
  const rows = [...table.tBodies[0].rows].map((element) => {
    const tags = Object.entries(JSON.parse(element.dataset.tags)).map(([tag, value]) => `${tag}:${value}`);
    const cells = [...element.cells].slice(1).map((cell) => ({
      element: cell,
      tiles: [...cell.querySelectorAll(".tile")].map((tile) => ({ element: tile, values: tile.dataset.values.split(" ") })),
    }));
    const name = element.querySelector(".name").textContent;
    return { element, name, tags, cells, words: `${[...element.querySelectorAll("th span")].map((part) => part.textContent).join(" ")} ${tags.join(" ")}`.toLowerCase() };
  });
  const tiles = rows.flatMap((row) => row.cells.flatMap((cell) => cell.tiles));
  let ordered = rows;

  /** The class of a value's colour: the fifth of the range that it lies in. One below the range has none. */
  function heat(value, { low, high }) {
    const [from, to] = [low, high].map((end) => Number(end.replace("−", "-")));
    if (!value || !high || Number(value) < from) return "";
    return `h${Math.min(4, Math.floor((5 * (value - from)) / (to - from)))}`;
  }

  function showMetric(index) {
    const { text, dataset: range } = form.elements.metric.options[index];
    for (const { element, values } of tiles) {
      const figure = element.querySelector("b");
      figure.firstChild.data = values[index].replace("-", "−") || "–";
      figure.className = heat(values[index], range);
    }
    const words = { "metric-name": text, "metric-maximum": range.maximum, "ramp-low": range.low, "ramp-high": range.high };
    for (const [name, word] of Object.entries(words)) document.querySelector(`[data-${name}]`).replaceChildren(word ?? "");
    document.querySelector("[data-ramp]").hidden = !range.high;
  }

  const isShown = ({ element }) => !element.classList.contains("out");

  /** Orders the rows by the tiles that are shown. Controls count only when no other column is. */
  function sort(order, metric) {
    const descending = order.startsWith("-");
    const by = order.replace(/^-/, "");
    const rivals = columns.some((column) => !column.control && !column.head.hidden);
    const chosen = (column) => (by.startsWith("by:") ? column.id === by.slice(3) : !(rivals && column.control));
    const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
    const keyOf = (row) => {
      const means = row.cells
        .filter((_, index) => chosen(columns[index]))
        .map((cell) => mean(cell.tiles.filter(isShown).map((tile) => tile.values[metric]).filter(Boolean).map(Number)))
        .filter(Number.isFinite);
      return by === "spread" ? Math.max(...means) - Math.min(...means) : mean(means);
    };
    let sorted = rows;
    if (by === "name") {
      const { compare } = new Intl.Collator("en", { numeric: true });
      sorted = [...rows].sort((a, b) => compare(a.name, b.name) * (descending ? -1 : 1));
    } else if (by) {
      // A row with no value comes last, whichever way the rest run.
      const keys = new Map(rows.map((row) => [row, keyOf(row) * (descending ? -1 : 1)]));
      const known = (row) => Number.isFinite(keys.get(row));
      sorted = [...rows.filter(known).sort((a, b) => keys.get(a) - keys.get(b)), ...rows.filter((row) => !known(row))];
    }
    ordered = sorted;
    table.tBodies[0].replaceChildren(...sorted.map((row) => row.element));
    for (const { head, id } of columns) head.ariaSort = by === `by:${id}` ? (descending ? "descending" : "ascending") : null;
  }

  /** How well a term fits a row or a column: as its whole name, as a word, as a part of one, or not at all. */
  function fitOf(term, { name, words }) {
    if (name.toLowerCase() === term) return 3;
    return words.match(/\p{N}+(?:\.\p{N}+)*|\p{L}+/gu)?.includes(term) ? 2 : Number(words.includes(term));
  }

  /** A term picks either cases or conditions, whichever it fits better. A number picks only its best fits. */
  function searchFor(term) {
    const best = (all) => all.reduce((most, each) => Math.max(most, fitOf(term, each)), 0);
    const [ofRows, ofColumns] = [best(rows), best(columns)];
    const least = /^\d+$/.test(term) ? Math.max(ofRows, ofColumns, 1) : 1;
    if (!ofRows && !ofColumns) return () => term === "case" || term === "condition";
    const picked = new Set((ofRows >= ofColumns ? rows : columns).filter((each) => fitOf(term, each) >= least));
    return (row, column) => picked.has(row) || picked.has(column);
  }

  function filter({ show, tag, q }) {
    const searches = q.toLowerCase().split(/\s+/).filter(Boolean).map(searchFor);
    const wanted = ({ classList }) => !show || (show === "not-passed" ? !classList.contains("passed") : classList.contains(show));
    const used = new Set();
    let count = 0;
    for (const row of rows) {
      const before = count;
      row.cells.forEach((cell, index) => {
        const found = (!tag || row.tags.includes(tag)) && searches.every((picks) => picks(row, columns[index]));
        for (const { element } of cell.tiles) {
          if (!element.classList.toggle("out", !(found && wanted(element)))) {
            used.add(index);
            count += 1;
          }
        }
      });
      row.element.toggleAttribute("hidden", count === before);
    }
    columns.forEach((column, index) => {
      const hidden = count > 0 && !used.has(index);
      if (column.head.hidden === hidden) return;
      for (const element of [column.head, ...rows.map((row) => row.cells[index].element)]) element.hidden = hidden;
    });
    table.style.setProperty("--columns", columns.reduce((sum, column) => sum + (column.head.hidden ? 0 : column.across), 0));
    document.querySelector("[data-matrix-count]").value = count === tiles.length ? "" : `${count || "None"} of ${tiles.length} cells`;
  }

  let shown = { metric: form.elements.metric.options[0].value, sort: "", show: "", tag: "", q: "" };
  const set = vhsite.bind(form, (state) => {
    const metric = form.elements.metric.selectedIndex;
    const changed = (...names) => names.some((name) => (state[name] ?? "") !== (shown[name] ?? ""));
    if (changed("metric")) showMetric(metric);
    if (changed("show", "tag", "q")) filter(state);
    if (changed("sort") || (state.sort && changed("metric", "show", "tag", "q"))) sort(state.sort, metric);
    table.classList.toggle("compact", Boolean(state.compact));
    shown = state;
  });

  /** Leaves the view, and the cells that it shows in their order, for `steps.js` on the next page. */
  function keepView() {
    const changed = shown.sort || shown.show || shown.tag || shown.q;
    const lines = (changed ? ordered : []).filter((row) => !row.element.hidden).map((row) => ({
      name: row.name,
      href: row.element.querySelector("a").getAttribute("href"),
      cells: row.cells.flatMap(({ tiles: own }, index) => own.filter(isShown).map(({ element }) => {
        const href = element.getAttribute("href");
        return { href, name: columns[index].name + (own.length > 1 ? ` · ${href.split("/")[3]}` : "") };
      })),
    }));
    vhsite.session.set(`matrix ${new URL("index.html", location).pathname}`, JSON.stringify({ search: location.search, lines }));
  }
  addEventListener("pagehide", keepView);

  for (const { head, id } of columns) {
    const name = head.querySelector(".name");
    const button = Object.assign(document.createElement("button"), { type: "button", title: "Sort by this condition" });
    button.append(...name.childNodes);
    name.append(button);
    button.addEventListener("click", () => set({ sort: { [`-by:${id}`]: `by:${id}`, [`by:${id}`]: "" }[shown.sort] ?? `-by:${id}` }));
  }

  // A matrix that fits across scrolls with the page. Only a wider one needs a frame of its own.
  function fit() {
    frame.classList.toggle("fits", table.offsetWidth <= frame.offsetWidth);
    // The headings stay in view, and how tall they are depends on the names and the reader's fonts.
    table.style.setProperty("--head", `${table.tHead.offsetHeight}px`);
  }
  const watcher = new ResizeObserver(() => requestAnimationFrame(fit));
  watcher.observe(table);
  watcher.observe(frame);
  fit();

  /** A reader who comes back by a cell's or a case's breadcrumb finds it in view. */
  function returnTo(path) {
    const link = [...table.querySelectorAll("a")].find((each) => each.pathname === path);
    if (!link?.checkVisibility({ visibilityProperty: true })) return;
    const { bottom, right } = link.getBoundingClientRect();
    if (bottom > innerHeight || right > innerWidth) link.scrollIntoView({ block: "center", inline: "nearest" });
    link.focus({ preventScroll: true });
  }

  const cameFrom = vhsite.session.get("came-from");
  vhsite.session.set("came-from", "");
  // The browser's own jump to the matrix comes first.
  if (cameFrom) addEventListener("load", () => requestAnimationFrame(() => returnTo(cameFrom)));
})();
