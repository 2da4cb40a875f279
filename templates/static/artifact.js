// A cell's code, coloured, beside its preview in a frame with no rights at all.
"use strict";

(() => {
  const section = document.querySelector(".artifact");
  const form = document.querySelector("[data-artifact-controls]");
  const [code, preview, size] = ["code", ".preview", "[data-code-size]"].map((part) => section.querySelector(part));
  const own = { text: code.textContent, size: size.textContent };
  const MARKUP = /(<!--[^]*?(?:-->|$))|(<[/!]?[a-z][^\s<>/]*)((?:"[^"<]*"|'[^'<]*'|[^<>"'])*)(>?)/gi;
  const ATTRIBUTE = /([^\s=/"']+)|("[^"]*"|'[^']*')/g;
  const MOST_COLOURED = 100_000;
  const MOST_SHOWN = 200_000;
  let path;
  let seen = false;
  let allowed = preview && !("wait" in preview.dataset);

  /** Appends `text` to `parent`, handing each match of `pattern` to `paint`. */
  function scan(parent, text, pattern, paint) {
    let end = 0;
    for (const match of text.matchAll(pattern)) {
      parent.append(text.slice(end, match.index));
      paint(match);
      end = match.index + match[0].length;
    }
    parent.append(text.slice(end));
  }

  function colour(text) {
    const out = new DocumentFragment();
    const span = (className, textContent) => out.append(Object.assign(document.createElement("span"), { className, textContent }));
    scan(out, text.slice(0, MOST_COLOURED), MARKUP, ([, comment, open, attributes, close]) => {
      if (comment) return span("c", comment);
      span("t", open);
      scan(out, attributes, ATTRIBUTE, ([, name, value]) => (name ? span("a", name) : span("s", value)));
      return span("t", close);
    });
    code.replaceChildren(out, text.slice(MOST_COLOURED));
  }

  function fit() {
    const frame = preview?.querySelector("iframe");
    if (!frame) return;
    const scale = Math.min(1, preview.clientWidth / frame.width);
    frame.style.scale = scale;
    frame.style.left = `${(preview.clientWidth - frame.width * scale) / 2}px`;
  }

  async function show() {
    if (!seen) return;
    const wanted = path;
    const earlier = wanted !== section.dataset.src;
    size.textContent = earlier ? "" : own.size;
    if (!earlier) colour(own.text);
    try {
      const page = await vhsite.load(wanted);
      const assets = await Promise.all(Object.entries(page.assets).map(async ([name, at]) => [name, await vhsite.load(at)]));
      if (wanted !== path) return;
      if (earlier) colour(page.html.replace(/(;base64,)[\w+/=]{200,}/g, "$1…").slice(0, MOST_SHOWN));
      if (!allowed) return;
      const frame = document.createElement("iframe");
      frame.setAttribute("sandbox", "");
      const { width, height } = preview.dataset;
      // A short page's data leaves out its text, which this page already holds.
      const srcdoc = vhsite.offline(page.html ?? own.text, page.name, new Map(assets));
      Object.assign(frame, { title: "The candidate’s page", width, height, srcdoc });
      frame.style.colorScheme = preview.dataset.scheme;
      preview.replaceChildren(frame);
      fit();
    } catch (error) {
      (preview ?? code).textContent = `The preview is unavailable. ${error.message ?? "Its data could not be loaded."}`;
    }
  }

  vhsite.bind(form, () => {
    path = form.elements.code?.selectedOptions[0].dataset.src ?? section.dataset.src;
    show();
  });
  // A page that hung or crashed the scorer's browser could do the same here, so it waits to be asked for.
  preview?.querySelector("button").addEventListener("click", () => {
    allowed = seen = true;
    show();
  });
  form.querySelector("[data-save]").addEventListener("click", async () => {
    const page = await vhsite.load(path);
    vhsite.download(`${page.name}.txt`, page.html ?? own.text, "text/plain");
  });
  new ResizeObserver(() => requestAnimationFrame(fit)).observe(section);
  new IntersectionObserver((entries) => {
    if (seen || !entries.some((entry) => entry.isIntersecting)) return;
    seen = true;
    show();
  }, { rootMargin: "400px" }).observe(section);
})();
