// Rewrites a candidate's page so that it holds all its own files and has no way to ask for any other.
// The frame's sandbox and two content policies forbid the same things again.
"use strict";

vhsite.offline = (() => {
  const FOLDER = "https://candidate.invalid/";
  const POLICY = "default-src 'none'; style-src 'unsafe-inline' data:; img-src data:; font-src data:; form-action 'none'";
  const BLANK = "data:text/css,%20";
  const REMOVED = "script, meta[http-equiv], base, link, source[src], track, set, animate[attributeName$=href]";
  const DROPPED = /^(on|ping$|action$|formaction$|srcdoc$|autofocus$|autoplay$|attributionsrc$|manifest$|crossorigin$|integrity$)/i;
  const CSS_URL = /@import\s*(["'])(.+?)\1|url\(\s*(?:"([^"]*)"|'([^']*)'|([^)]*?))\s*\)/gi;
  const SOURCE = /([^\s,](?:\S*[^\s,])?)(,+|\s[^,]*,?|$)/g;

  const decode = (base64) => new TextDecoder().decode(Uint8Array.from(atob(base64), (character) => character.charCodeAt(0)));

  /** `files` holds a `{type, base64}` for each name. */
  function rewrite(html, main, files) {
    const beside = (name) => FOLDER + name.split("/").map(encodeURIComponent).join("/");

    function find(address, from) {
      try {
        const url = new URL(address, from);
        const name = decodeURIComponent(url.pathname.slice(1));
        return url.href.startsWith(FOLDER) && files.has(name) ? { ...files.get(name), name, hash: url.hash } : null;
      } catch {
        return null;
      }
    }

    /** `within` lists the style sheets that are being read, so that one which imports itself comes to an end. */
    function embedded(address, from, within = []) {
      if (/^\s*(data:|#)/i.test(address)) return address;
      const file = find(address, from);
      if (!file || within.includes(file.name)) return BLANK;
      if (file.type !== "text/css") return `data:${file.type};base64,${file.base64}${file.hash}`;
      const sheet = styled(decode(file.base64), beside(file.name), [...within, file.name]);
      return `data:text/css;charset=utf-8,${encodeURIComponent(sheet.toWellFormed()).replace(/['()]/g, escape)}`;
    }

    function styled(css, from, within) {
      const urls = css.replace(CSS_URL, (whole, _, imported, ...quoted) => {
        const address = imported ?? quoted[0] ?? quoted[1] ?? quoted[2];
        const url = embedded(address, from, within);
        return url === address ? whole : `${imported ? "@import " : ""}url("${url}")`;
      });
      const quotedFile = /(?<=image-set\(\s*|x\s*,\s*)(["'])([^"']+)\1(?=\s+[\d.]+x)/g;
      return urls.replace(quotedFile, (_, quote, address) => quote + embedded(address, from, within) + quote);
    }

    function clean(root, from) {
      const owner = root.ownerDocument ?? root;
      for (const link of root.querySelectorAll("link[rel~=stylesheet i]:not([rel~=alternate i])")) {
        const style = Object.assign(owner.createElement("style"), { media: link.getAttribute("media") ?? "" });
        style.textContent = `@import url("${embedded(link.getAttribute("href") ?? "", from).replaceAll('"', "%22")}");`;
        link.replaceWith(style);
      }
      for (const element of root.querySelectorAll("object, embed, iframe, frame")) {
        const image = owner.createElement("img");
        for (const name of ["id", "class", "style", "width", "height"]) {
          if (element.hasAttribute(name)) image.setAttribute(name, element.getAttribute(name));
        }
        image.setAttribute("src", element.getAttribute("data") ?? element.getAttribute("src") ?? BLANK);
        element.replaceWith(image);
      }
      for (const element of root.querySelectorAll(REMOVED)) element.remove();
      for (const element of root.querySelectorAll("*")) cleanElement(element, from);
    }

    function cleanElement(element, from) {
      if (element instanceof HTMLTemplateElement) clean(element.content, from);
      if (element.localName === "style") element.textContent = styled(element.textContent, from);
      for (const attribute of [...element.attributes]) {
        const [name, value] = [attribute.name.replace(/^xlink:/, ""), attribute.value];
        const isLink = name === "href" && ["a", "area"].includes(element.localName);
        if (DROPPED.test(name) || (name === "src" && ["video", "audio"].includes(element.localName))) element.removeAttributeNode(attribute);
        // A link keeps its look, and a click on it goes nowhere.
        else if (isLink) attribute.value = "about:srcdoc#-";
        else if (name === "target") element.removeAttributeNode(attribute);
        else if (name === "href" && element.localName === "use") attribute.value = value.slice(Math.max(0, value.indexOf("#"))).replace(/^[^#].*/s, "#");
        else if (["src", "href", "poster", "background"].includes(name)) attribute.value = embedded(value, from);
        else if (name === "srcset") attribute.value = value.replace(SOURCE, (_, address, rest) => embedded(address, from) + rest);
        else if (value.includes("url(") || name === "style") attribute.value = styled(value, from);
      }
    }

    /** A symbol in another file cannot be used from a data address, so that file joins the page. */
    function joinSprites(page, from) {
      const addresses = [...page.querySelectorAll("use")].map((use) => use.getAttribute("href") ?? use.getAttribute("xlink:href") ?? "");
      const sprites = addresses.map((address) => find(address, from)).filter((file) => file?.type === "image/svg+xml");
      for (const base64 of new Set(sprites.map((file) => file.base64))) {
        const holder = page.createElement("div");
        holder.setAttribute("style", "position:absolute;width:0;height:0;overflow:hidden");
        holder.innerHTML = decode(base64);
        page.body.append(holder);
      }
    }

    // The parser reports a handler on the body as a breach of the site's policy, even though it would never run.
    html = html.replace(/<(?:body|frameset|svg)\b(?:"[^"]*"|'[^']*'|[^<>"'])*>/gi, (tag) => tag.replace(/(?<=[\s"'])on(?=\w+\s*=)/gi, "data-on"));

    // Odd markup can parse differently the second time, so clean it until a pass finds nothing that could ask for a file.
    for (let pass = 0; pass < 5; pass += 1) {
      const page = new DOMParser().parseFromString(html, "text/html");
      const before = page.documentElement.outerHTML;
      const from = URL.parse(page.querySelector("base[href]")?.getAttribute("href") ?? "", beside(main))?.href ?? beside(main);
      joinSprites(page, from);
      clean(page, from);
      const after = page.documentElement.outerHTML;
      if (pass && after === before) return `<!doctype html><meta http-equiv="Content-Security-Policy" content="${POLICY}">${html}`;
      html = `<!doctype html>${after}`;
    }
    throw new Error("The page cannot be made safe to preview.");
  }

  return rewrite;
})();
