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
  if (kept.get("theme")) page.dataset.theme = kept.get("theme");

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

  /** Fills a form from the URL, keeps the URL in step with it, and calls `apply` now and after each change. */
  function bind(form, apply) {
    const fields = [...form.elements].filter((field) => field.name);
    const read = () => {
      const state = {};
      for (const field of fields) {
        if (field.type === "checkbox") state[field.name] = field.checked ? "1" : "";
        else if (field.type !== "radio" || field.checked) state[field.name] = field.value;
      }
      return state;
    };
    const write = (values) => {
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
      const state = read();
      const departures = Object.entries(state).map(([name, value]) => [name, value === defaults[name] ? "" : value]);
      remember(Object.fromEntries(departures));
      apply(state);
    };
    write(Object.fromEntries(new URLSearchParams(location.search)));
    form.addEventListener("input", changed);
    form.addEventListener("submit", (event) => event.preventDefault());
    apply(read());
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
    const address = here ? location.href : link.href;
    try {
      await navigator.clipboard.writeText(address);
      toast("Link copied");
    } catch {
      toast(here ? "The link is in the address bar" : address);
    }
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
    if (event.altKey || event.ctrlKey || event.metaKey || event.shiftKey || event.defaultPrevented) return false;
    if (at.matches("select, textarea, input:not([type=radio], [type=checkbox], [type=range])")) return false;
    const scrolls = at !== document.body && at.scrollWidth > at.clientWidth + 1;
    return !(event.key.startsWith("Arrow") && (scrolls || at.matches("[type=radio], [type=range]")));
  }

  /** Says so, above a table and by fading its edge, while some of its columns are out of view. */
  function cueColumns(scroller) {
    const cue = Object.assign(document.createElement("p"), { className: "more", ariaHidden: "true", hidden: true });
    scroller.before(cue);
    const update = () => {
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
    const at = event.target.closest(".copy, [data-theme-switch], a[href^='#']");
    if (!at) return;
    if (at.matches(".copy")) {
      event.preventDefault();
      copy(at);
    } else if (at.matches("button")) switchTheme();
    else if (at.hash === location.hash) reveal();
  });
  addEventListener("hashchange", reveal);
  addEventListener("DOMContentLoaded", () => {
    reveal();
    document.querySelectorAll(".scroll, .matrix-frame").forEach(cueColumns);
  });
  addEventListener("beforeprint", () => {
    for (const image of document.querySelectorAll("img[loading]")) image.loading = "eager";
    const closed = [...document.querySelectorAll(":is(.epoch > details, .evidence details, .worded, .measures):not([open])")];
    for (const fold of closed) Object.assign(fold, { name: "", open: true });
    addEventListener("afterprint", () => closed.forEach((fold) => (fold.open = false)), { once: true });
  });

  return { bind, download, isShortcut, kept, load, parameter, query, receive, remember, session, target, toast, unfold };
})();
