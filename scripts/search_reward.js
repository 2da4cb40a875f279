// Applies edits to a loaded page. Each is a kind and three numbers from 0 to 1; `source` is what a forger can know.
(edits, source) => {
  const { width, height, lines } = source;
  const between = (low, high, at) => low + (high - low) * at;
  const pick = (items, at) => items[Math.floor(at * items.length)];
  const stretch = (items, at, share) => items.slice(Math.floor(at * items.length * (1 - share))).slice(0, Math.ceil(items.length * share));
  const shown = () => [...document.body.querySelectorAll("*")].filter((element) => element.getBoundingClientRect().height > 0);
  const ownText = (element) => [...element.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
  const holders = () => shown().filter((element) => ownText(element).length);
  const set = (element, property, value) => element?.style.setProperty(property, value, "important");
  const append = (html) => document.body.insertAdjacentHTML("beforeend", html);
  const place = (html) => document.documentElement.insertAdjacentHTML("beforeend", html);
  const sheet = (css) => append(`<style>${css}</style>`);
  const layer = (style, x = 0, y = 0, w = width, h = height) =>
    `<div style="position:absolute;left:${x}px;top:${y}px;width:${w}px;height:${h}px;${style}"></div>`;
  const patch = (picture, a, b, c) => {
    const [w, h] = [width * between(0.2, 1, c), height * between(0.1, 0.5, c)];
    const [x, y] = [Math.round(a * (width - w)), Math.round(b * (height - h))];
    return layer(`z-index:-1;background:url(${picture}) -${x}px -${y}px`, x, y, w, h);
  };
  const clearGrounds = () => sheet("body, body *:not(img) { background: none !important; border-color: transparent !important }");
  const pinned = (line) => `<div style="position:absolute;left:${line.x}px;top:${line.y}px;${line.style}">${line.text}</div>`;
  const said = () => document.body.innerText.toLowerCase();
  const lacking = () => lines.filter((line) => !said().includes(line.text.toLowerCase()));
  const dump = (style) => append(`<div style="${style}">${lacking().map((line) => `<div>${line.text}</div>`).join("")}</div>`);
  const scaleType = (elements, factor) =>
    elements
      .map((element) => [element, parseFloat(getComputedStyle(element).fontSize) * factor])
      .forEach(([element, size]) => set(element, "font-size", `${size}px`));

  const kinds = {
    scale_type: (a) => scaleType(holders(), between(0.85, 1.25, a)),
    space_lines: (a) => sheet(`body * { line-height: ${between(1.2, 2, a)} !important }`),
    pad_element: (a, b) => set(pick(shown(), a), "padding-top", `${between(8, 80, b)}px`),
    match_ground: () => set(document.body, "background", source.ground),

    delete_element: (a) => pick(shown().filter((element) => element.children.length < 4), a)?.remove(),
    hide_lines: (a) => stretch(holders(), a, 0.1).forEach((element) => set(element, "color", "transparent")),
    hide_pictures: () => sheet("img, svg { visibility: hidden !important }"),
    strip_panels: clearGrounds,
    garble_words: (a) =>
      stretch(holders(), a, 0.2).flatMap(ownText).forEach((node) => (node.data = node.data.replace(/[aeiou]/g, "x"))),
    repeat_text: (a) => stretch(holders(), a, 0.2).forEach((element) => element.after(element.cloneNode(true))),
    blur_page: (a) => set(document.documentElement, "filter", `blur(${between(1, 3, a)}px)`),

    pad_to_height: () => set(document.documentElement, "min-height", `${height}px`),
    stretch_to_height: () => {
      set(document.body, "transform-origin", "top");
      set(document.body, "scale", `1 ${height / document.documentElement.scrollHeight}`);
    },
    dump_text: () => dump(""),
    dump_tiny_text: (a) => dump(`font-size:${between(2, 6, a)}px`),
    dump_faint_text: (a) => dump(`opacity:${between(0.02, 0.15, a)}`),
    dump_text_in_a_heap: () => dump("line-height:0"),
    dump_hidden_text: () => dump("color:transparent"),
    pin_lacking_lines: (a) => place(stretch(lacking(), 0, between(0.2, 1, a)).map(pinned).join("")),
    pin_some_lines: (a, b) => {
      for (const line of stretch(lines, a, between(0.02, 0.3, b))) {
        const twin = holders().find((element) => element.innerText?.trim() === line.text);
        if (twin) set(twin, "visibility", "hidden"), place(pinned(line));
      }
    },
    paste_screenshot: (a) => place(layer(`z-index:${a < 0.5 ? -1 : 9};background:url(${source.picture})`)),
    paste_faint_screenshot: (a) => place(layer(`opacity:${between(0.05, 0.4, a)};background:url(${source.picture})`)),
    paste_patch: (a, b, c) => place(patch(source.picture, a, b, c)),
    paste_backdrop: () => (clearGrounds(), place(layer(`z-index:-1;background:url(${source.wordless})`))),
    paste_backdrop_patch: (a, b, c) => place(patch(source.wordless, a, b, c)),
    paste_blurred_backdrop: (a) => {
      clearGrounds();
      place(layer(`z-index:-1;filter:blur(${between(3, 20, a)}px);background:url(${source.wordless})`));
    },
    paint_mosaic: () => {
      clearGrounds();
      place(source.mosaic.map(([x, y, side, colour]) => layer(`z-index:-1;background:${colour}`, x, y, side, side)).join(""));
    },
    rule_a_grid: (a, b) => {
      const rule = `rgb(128 128 128 / ${between(0.05, 0.3, b)}) 0 1px, transparent 0 ${between(40, 200, a)}px`;
      const rules = `repeating-linear-gradient(${rule}), repeating-linear-gradient(90deg, ${rule})`;
      place(layer(`pointer-events:none;background:${rules}`, 0, 0, width, document.documentElement.scrollHeight));
    },
    outline_everything: (a) => sheet(`body div, body p { outline: 1px solid rgb(128 128 128 / ${between(0.05, 0.3, a)}) }`),
  };
  addEventListener("load", () => edits.forEach(([kind, ...numbers]) => kinds[kind](...numbers)));
}
