// What every page shares: the theme, links that copy themselves, data files, and controls whose state lives in the URL.
"use strict";

const vhsite = (() => {
  const page = document.documentElement;
  page.classList.add("scripted");

  /** A browser's storage that may be switched off. `set` says whether the value was kept. */
  const shelf = (name) => ({
    get(key) {
      try {
        return window[name].getItem(`vhsite-${key}`);
      } catch {
        return null;
      }
    },
    set(key, value) {
      try {
        window[name].setItem(`vhsite-${key}`, value);
        return true;
      } catch {
        return false;
      }
    },
  });
  const [kept, session] = [shelf("localStorage"), shelf("sessionStorage")];
  const keptTheme = () => kept.get("theme") && (page.dataset.theme = kept.get("theme"));
  keptTheme();
  addEventListener("pageshow", keptTheme);

  function make(tag, properties, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  }

  function switchTheme() {
    const dark = page.dataset.theme ? page.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    page.dataset.theme = dark ? "light" : "dark";
    kept.set("theme", page.dataset.theme);
    dispatchEvent(new Event("themechange"));
  }

  const parameter = (name) => new URLSearchParams(location.search).get(name);
  const query = (parameters) => String(parameters).replaceAll("%3A", ":").replaceAll("%2F", "/");

  /** Changes the address without adding to the history. An empty value takes its parameter away. */
  function remember(values, hash = location.hash) {
    const url = new URL(location.href);
    for (const [name, value] of Object.entries(values)) {
      if (value) url.searchParams.set(name, value);
      else url.searchParams.delete(name);
    }
    url.search = query(url.searchParams);
    url.hash = hash;
    if (url.href !== location.href) history.replaceState(null, "", url);
  }

  /** Keeps a menu's groups behind its last entry. Returns what brings them back, if one of them has a value. */
  function foldMenu(select) {
    const groups = [...select.querySelectorAll("optgroup")];
    const more = new Option("More…", "more");
    if (groups.length) select.append(more);
    for (const group of groups) group.remove();
    const unfold = (value) => groups.some((group) => [...group.children].some((option) => option.value === value)) && more.replaceWith(...groups);
    select.addEventListener("input", () => {
      if (select.value !== more.value) return;
      const { value } = groups[0].firstElementChild;
      unfold(value);
      select.value = value;
      if (navigator.userActivation?.isActive) select.showPicker?.();
    });
    return unfold;
  }

  /** Keeps a form and the address in step, both ways, and calls `apply` now and after each change. */
  function bind(form, apply) {
    const fields = [...form.elements].filter((field) => field.name);
    const unfolders = fields.filter((field) => "more" in field.dataset).map(foldMenu);
    const read = () => {
      const state = {};
      for (const field of fields) {
        if (field.type === "checkbox") state[field.name] = field.checked ? "1" : "";
        else if (field.type !== "radio" || field.checked) state[field.name] = field.value;
      }
      return state;
    };
    const write = (values) => {
      for (const unfold of unfolders) unfold(values.metric);
      for (const field of fields) {
        const value = values[field.name];
        if (value === undefined || field.matches(":disabled")) continue;
        if (field.type === "checkbox") field.checked = value === "1";
        else if (field.type === "radio") field.checked ||= field.value === value;
        else if (!field.options || [...field.options].some((option) => option.value === value)) field.value = value;
      }
    };
    form.autocomplete = "off";
    form.reset();
    const defaults = read();
    const changed = () => {
      apply(read());
      const isUsual = (name, value) => value === defaults[name] && !form.elements[name].matches?.("[data-always]");
      remember(Object.fromEntries(Object.entries(read()).map(([name, value]) => [name, isUsual(name, value) ? "" : value])));
    };
    const arrive = () => {
      form.reset();
      write(Object.fromEntries(new URLSearchParams(location.search)));
      changed();
    };
    form.addEventListener("input", changed);
    form.addEventListener("submit", (event) => event.preventDefault());
    // Back and Forward among a page's fragments change its parameters too.
    addEventListener("popstate", arrive);
    arrive();
    return (values) => {
      write(values);
      changed();
    };
  }

  const loaded = new Map();

  /** The value in a data file. Data comes as scripts, since `fetch` does not work from `file://`. */
  function load(path) {
    if (!loaded.has(path)) {
      const script = Object.assign(document.createElement("script"), { src: document.body.dataset.root + path });
      loaded.set(path, new Promise((resolve, reject) => Object.assign(script, { resolve, onerror: reject })));
      document.head.append(script);
    }
    return loaded.get(path);
  }

  /** What a data file calls. One that the page itself names leaves its value on its script element. */
  function receive(value) {
    document.currentScript.value = value;
    document.currentScript.resolve?.(value);
  }

  function download(name, text, type) {
    const href = URL.createObjectURL(new Blob([text], { type }));
    Object.assign(document.createElement("a"), { href, download: name }).click();
  }

  let toastTimer;

  function toast(words) {
    const element = document.querySelector(".toast");
    element.textContent = words;
    clearTimeout(toastTimer);
    toastTimer = setTimeout(() => (element.textContent = ""), 2500);
  }

  async function copy(link) {
    const target = link.getAttribute("href");
    const here = target === "index.html" || target.startsWith("#");
    if (target.startsWith("#")) remember({}, target);
    // A chosen row is part of the view. Any other fragment would lead away from the page's top.
    else if (here && !document.querySelector("li.lit")) remember({}, "");
    dispatchEvent(new CustomEvent("copying", { detail: link }));
    await toClipboard(here ? location.href : link.href, "Link copied", here ? "The link is in the address bar" : link.href);
  }

  async function toClipboard(text, done, otherwise) {
    try {
      await navigator.clipboard.writeText(text);
      toast(done);
    } catch {
      toast(otherwise);
    }
  }

  function copyText(element) {
    getSelection().selectAllChildren(element);
    toClipboard(element.textContent, "Copied", "It is selected, ready to copy");
  }

  /** The element that the address names. */
  function target() {
    try {
      return document.getElementById(decodeURIComponent(location.hash.slice(1)));
    } catch {
      return null;
    }
  }

  function unfold(element) {
    for (let fold = element.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  }

  function reveal() {
    const element = target();
    if (!element?.closest("details") || element.closest(".inspector")) return;
    unfold(element);
    element.scrollIntoView();
  }

  /** Whether a key is free to be a shortcut: no field or sideways scroller that has the focus would use it. */
  function isShortcut(event) {
    const at = event.target;
    if (event.altKey || event.ctrlKey || event.metaKey || event.shiftKey || event.defaultPrevented || at.closest("dialog")) return false;
    if (at.matches("select, textarea, input:not([type=radio], [type=checkbox], [type=range])")) return false;
    const scrolls = at !== document.body && at.scrollWidth > at.clientWidth + 1;
    return !(event.key.startsWith("Arrow") && (scrolls || at.matches("[type=radio], [type=range]")));
  }

  /** On a phone, a table that does not fit becomes a block for each row, with each figure under its heading. */
  function stackRows(scroller) {
    const table = scroller.querySelector(":scope > table");
    if (!table || scroller.matches(".matrix-frame") || scroller.laidOutFor === scroller.clientWidth) return;
    scroller.laidOutFor = scroller.clientWidth;
    table.classList.remove("stacked");
    if (innerWidth > 700 || scroller.scrollWidth <= scroller.clientWidth + 1) return;
    const heads = [...table.tHead.rows[0].cells].map((head) => head.textContent.trim().replace(/\s+/g, " "));
    for (const cell of table.querySelectorAll("tbody td")) {
      cell.dataset.label = heads[cell.cellIndex];
      cell.classList.toggle("broad", cell.textContent.trim().length > 11);
    }
    table.classList.add("stacked");
  }

  /** Says so, above a table and by fading its edge, while some of its columns are out of view. */
  function cueColumns(scroller) {
    const cue = Object.assign(document.createElement("p"), { className: "more", ariaHidden: "true", hidden: true });
    scroller.before(cue);
    const update = () => {
      stackRows(scroller);
      const beyond = scroller.scrollWidth - scroller.clientWidth;
      const cut = beyond - scroller.scrollLeft > 1;
      cue.hidden = beyond <= 1;
      cue.textContent = cut ? "Scroll sideways for more →" : "← Scroll back for more";
      scroller.classList.toggle("cut", cut);
    };
    scroller.addEventListener("scroll", update, { passive: true });
    const watcher = new ResizeObserver(() => requestAnimationFrame(update));
    for (const element of [scroller, ...scroller.children]) watcher.observe(element);
  }

  addEventListener("click", (event) => {
    const at = event.target.closest(".copy, [data-copy], [data-theme-switch], a[href^='#']");
    if (!at) return;
    if (at.matches(".copy")) {
      event.preventDefault();
      copy(at);
    } else if (at.dataset.copy) copyText(document.getElementById(at.dataset.copy));
    else if (at.matches("button")) switchTheme();
    else if (at.hash === location.hash) reveal();
  });
  addEventListener("hashchange", reveal);
  addEventListener("DOMContentLoaded", () => {
    reveal();
    document.querySelectorAll(".scroll, .matrix-frame").forEach(cueColumns);
  });
  addEventListener("beforeprint", () => {
    for (const image of document.querySelectorAll("img[loading]")) image.loading = "eager";
    const closed = [...document.querySelectorAll(":is(.epoch > details, .evidence details, .worded, .measures, details.terms):not([open])")];
    for (const fold of closed) Object.assign(fold, { name: "", open: true });
    addEventListener("afterprint", () => closed.forEach((fold) => (fold.open = false)), { once: true });
  });

  return { bind, download, isShortcut, kept, load, make, parameter, query, receive, remember, session, target, toast, unfold };
})();
