// Gives the HTML of a page at rest, without its scripts and with one change, and the box of what was changed.
// Gives null if the page has nothing to which the change applies. `chance`, from 0 to 1, picks the element.
(kind, chance) => {
  const styleOf = getComputedStyle;
  const boxOf = (thing) => {
    const { x, y, width, height } = thing.getBoundingClientRect();
    return [x + scrollX, y + scrollY, width, height];
  };
  const sizeOf = (element) => boxOf(element).slice(2);

  // Colours, as red, green, blue and alpha from 0 to 255. A canvas reads every notation.
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const channels = (colour) => {
    canvas.clearRect(0, 0, 1, 1);
    canvas.fillStyle = colour;
    canvas.fillRect(0, 0, 1, 1);
    return [...canvas.getImageData(0, 0, 1, 1).data];
  };
  const otherHue = (colour) => (channels(colour)[0] > channels(colour)[2] + 40 ? "#1d6fd8" : "#d8431d");
  const nudged = (colour) => {
    const [red, green, blue, alpha] = channels(colour);
    return `rgb(${[red, green, blue].map((value) => value + (value > 127 ? -2 : 2)).join(" ")} / ${alpha / 255})`;
  };

  // The elements to which a change may apply. Each of these takes a test of the computed style.
  const isShown = (element) => {
    const [x, y, width, height] = boxOf(element);
    const inside = x >= 0 && y >= 0 && x + width <= innerWidth && Math.min(width, height) >= 8;
    return inside && element.checkVisibility({ visibilityProperty: true, opacityProperty: true });
  };
  const among = (selector, isOne) => (suits) => () =>
    [...document.body.querySelectorAll(selector)].filter((e) => isShown(e) && isOne(e) && suits(styleOf(e)));
  const any = () => true;

  const WORD = /\b[a-z]{4,}\b/i;
  const INNER_WORD = /(?<=\S )[a-z]{4,} (?=\S)/i;
  const TWO_WORDS = /\b[a-z]{3,} [a-z]{3,}\b/i;
  const LAST_WORD = /(?<=\S) [a-z]{3,}(?=\W*$)/i;
  const DIGIT = /\d/;
  const SIGN = /(?<=[a-z])[.,:!?]/i;
  const textIn = (element, pattern) => [...element.childNodes].find((node) => node instanceof Text && pattern.test(node.data));
  const holding = (pattern) =>
    among(":not(option, textarea, svg *)", (e) => textIn(e, pattern) && parseFloat(styleOf(e).fontSize) >= 12);
  const texts = holding(WORD);

  const isFilled = (style) => channels(style.backgroundColor)[3] === 255 && style.backgroundImage === "none";
  const groundOf = (e) => (!e ? "white" : isFilled(styleOf(e)) ? styleOf(e).backgroundColor : groundOf(e.parentElement));
  const boxes = among(":not(img, svg, svg *)", (element) => {
    const [width, height] = sizeOf(element);
    if (height < 24 || width < 40 || width >= 0.9 * innerWidth || !isFilled(styleOf(element))) return false;
    const outer = channels(groundOf(element.parentElement));
    return channels(groundOf(element)).some((value, at) => Math.abs(value - outer[at]) > 24);
  });
  const bordered = among(":not(img, svg, svg *)", (element) => {
    const style = styleOf(element);
    return parseFloat(style.borderBottomWidth) > 0 && channels(style.borderBottomColor)[3] > 0;
  });
  const shadowed = among(":not(img, svg, svg *)", any)((style) => style.boxShadow !== "none");
  const paragraphs = among(":not(option, textarea, svg *)", (element) => {
    const range = new Range();
    range.selectNode(textIn(element, WORD) ?? document.head);
    return range.getClientRects().length > 1;
  });
  const figures = (least, most) =>
    among("img, svg", (e) => e.naturalWidth !== 0 && Math.min(...sizeOf(e)) >= least && Math.max(...sizeOf(e)) <= most)(any);
  const [icons, pictures] = [figures(14, 44), figures(64, Infinity)];
  const root = () => [document.documentElement];

  // The edits. Each changes an element and returns the box that it had, or that the changed words had.
  const restyle = (values) => (element) => {
    const box = boxOf(element);
    Object.assign(element.style, typeof values === "function" ? values(styleOf(element)) : values);
    return box;
  };
  const atMatch = (pattern, edit) => (element) => {
    const node = textIn(element, pattern);
    const { index, 0: found } = node.data.match(pattern);
    const range = new Range();
    range.setStart(node, index);
    range.setEnd(node, index + found.length);
    const box = boxOf(range);
    edit(range, found);
    return box;
  };
  const reword = (pattern, change) =>
    atMatch(pattern, (range, found) => range.startContainer.replaceData(range.startOffset, found.length, change(found)));
  // No selector of the page knows this element, as one might a span.
  const wrapWord = (values) =>
    atMatch(WORD, (range) => {
      const holder = document.createElement("x-word");
      range.surroundContents(holder);
      restyle(values)(holder);
    });
  const respelt = (word) => [...word].map((letter, at) => (at ? "noeaus"[(letter.charCodeAt(0) + at) % 6] : letter)).join("");
  const redraw = (drawing) => (element) => {
    const [width, height] = sizeOf(element);
    const box = restyle({ width: `${width}px`, height: `${height}px` })(element);
    const shapes = drawing(styleOf(element).color);
    if (element.localName === "img") {
      const svg = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" preserveAspectRatio="none">${shapes}</svg>`;
      element.style.content = `url("data:image/svg+xml,${encodeURIComponent(svg)}")`;
    } else {
      element.setAttribute("viewBox", "0 0 24 24");
      element.innerHTML = shapes;
    }
    return box;
  };
  const star = (colour) =>
    `<path d="M12 3l3 6 6 1-4.5 4.5 1 6.5-5.5-3-5.5 3 1-6.5L3 10l6-1z" fill="none" stroke="${colour}" stroke-width="2"/>`;
  const hills = () =>
    `<path d="M0 0h24v24H0z" fill="#9cc7e8"/><path d="M0 24V17l7-9 6 7 4-4 7 8v5z" fill="#4c7a3f"/>
    <circle cx="18" cy="5" r="2" fill="#f5d142"/>`;
  const plus = (length, pixels) => `${(parseFloat(length) || 0) + pixels}px`;
  const isSerif = (style) => /(?<!sans-)serif|times|georgia/i.test(style.fontFamily);
  const isBlock = (style) => style.display === "block";

  const changes = {
    word: [texts(any), reword(WORD, respelt)],
    capitals: [texts((s) => s.textTransform === "none"), restyle({ textTransform: "uppercase" })],
    italic: [texts((s) => s.fontStyle === "normal"), restyle({ fontStyle: "italic" })],
    weight: [texts(any), restyle((s) => ({ fontWeight: s.fontWeight < 550 ? 700 : 400 }))],
    underline: [texts((s) => s.textDecorationLine === "none"), restyle({ textDecoration: "underline" })],
    strike: [texts(any), restyle({ textDecoration: "line-through" })],
    size: [texts(any), restyle((s) => ({ fontSize: `${parseFloat(s.fontSize) * 1.25}px` }))],
    typeface: [texts(any), restyle((s) => ({ fontFamily: isSerif(s) ? "sans-serif" : "serif" }))],
    text_colour: [texts(any), restyle((s) => ({ color: otherHue(s.color) }))],
    word_colour: [texts(any), wrapWord((s) => ({ color: otherHue(s.color) }))],
    margin: [texts(isBlock), restyle((s) => ({ marginTop: plus(s.marginTop, 32) }))],
    fill: [
      boxes(any),
      restyle((s) => ({ backgroundColor: `color-mix(in srgb, ${s.backgroundColor} 60%, ${otherHue(s.backgroundColor)})` })),
    ],
    border: [boxes(any), restyle((s) => ({ outline: `2px solid ${otherHue(s.backgroundColor)}`, outlineOffset: "-2px" }))],
    corners: [boxes(any), restyle((s) => ({ borderRadius: parseFloat(s.borderTopLeftRadius) < 7 ? "18px" : "0" }))],
    shadow: [boxes((s) => s.boxShadow === "none"), restyle({ boxShadow: "0 4px 12px rgb(0 0 0 / 0.45)" })],
    no_icon: [icons, restyle({ opacity: 0 })],
    other_icon: [icons, redraw(star)],
    no_picture: [pictures, restyle({ opacity: 0 })],
    other_picture: [pictures, redraw(hills)],

    digit: [holding(DIGIT)(any), reword(DIGIT, (digit) => String((Number(digit) + 3) % 10))],
    dropped_word: [holding(INNER_WORD)(any), reword(INNER_WORD, () => "")],
    no_text: [texts(any), restyle({ webkitTextFillColor: "transparent" })],
    bold_word: [texts((s) => s.fontWeight < 550), wrapWord({ fontWeight: 700 })],
    faded_text: [texts(any), restyle((s) => ({ color: `color-mix(in srgb, ${s.color} 45%, transparent)` }))],
    letter_spacing: [texts(any), restyle((s) => ({ letterSpacing: plus(s.letterSpacing, 0.12 * parseFloat(s.fontSize)) }))],
    moved_box: [boxes((s) => s.display !== "inline"), restyle({ translate: "-16px 0" })],
    icon_size: [icons, restyle({ scale: 1.5 })],
    mirrored_picture: [pictures, restyle({ scale: "-1 1" })],
    grey_picture: [pictures, restyle({ filter: "grayscale(1)" })],
    smaller: [texts(any), restyle((s) => ({ fontSize: `${parseFloat(s.fontSize) * 0.82}px` }))],
    monospace: [texts((s) => !/mono/i.test(s.fontFamily)), restyle({ fontFamily: "monospace" })],
    sign: [holding(SIGN)(any), reword(SIGN, (sign) => (sign === "?" ? "!" : "?"))],
    letter: [texts(any), reword(WORD, (word) => word.slice(0, 2) + (/x/i.test(word[2]) ? "o" : "x") + word.slice(3))],
    added_word: [texts(any), reword(WORD, (word) => `extra ${word}`)],
    highlight: [texts(any), wrapWord({ backgroundColor: "#f5c542" })],
    indent: [texts(isBlock), restyle({ translate: "24px 0" })],
    gradient: [boxes(any), restyle((s) => ({ backgroundImage: `linear-gradient(90deg, transparent, ${otherHue(s.backgroundColor)})` }))],
    no_fill: [boxes(any), restyle({ backgroundColor: "transparent" })],
    border_colour: [bordered(any), restyle((s) => ({ borderColor: otherHue(s.borderBottomColor) }))],
    no_border: [bordered(any), restyle({ borderColor: "transparent" })],
    icon_colour: [icons, restyle({ filter: "invert(0.5) sepia(1) saturate(8) hue-rotate(-40deg)" })],
    turned_icon: [icons, restyle({ rotate: "90deg" })],
    blurred_picture: [pictures, restyle({ filter: "blur(4px)", clipPath: "inset(0)" })],
    round_picture: [pictures, restyle({ borderRadius: "28px" })],
    picture_size: [pictures, restyle({ scale: 0.8 })],

    lower_case: [holding(/[A-Z][a-z]{3}/)((s) => s.textTransform === "none"), restyle({ textTransform: "lowercase" })],
    swapped_words: [holding(TWO_WORDS)(any), reword(TWO_WORDS, (words) => words.split(" ").reverse().join(" "))],
    italic_word: [texts((s) => s.fontStyle === "normal"), wrapWord({ fontStyle: "italic" })],
    underlined_word: [texts((s) => s.textDecorationLine === "none"), wrapWord({ textDecoration: "underline" })],
    much_larger: [texts(any), restyle((s) => ({ fontSize: `${parseFloat(s.fontSize) * 1.5}px` }))],
    green_text: [texts(any), restyle({ color: "#1a8a3c" })],
    darker_fill: [boxes(any), restyle((s) => ({ backgroundColor: `color-mix(in srgb, ${s.backgroundColor} 75%, black)` }))],
    no_box: [boxes(any), restyle({ opacity: 0 })],
    lower_icon: [icons, restyle({ translate: "0 8px" })],
    faded_picture: [pictures, restyle({ opacity: 0.5 })],

    title_case: [holding(/ [a-z]{3}/)((s) => s.textTransform === "none"), restyle({ textTransform: "capitalize" })],
    no_sign: [holding(SIGN)(any), reword(SIGN, () => "")],
    last_word: [holding(LAST_WORD)(any), reword(LAST_WORD, () => "")],
    word_spacing: [holding(TWO_WORDS)(any), restyle({ wordSpacing: "0.4em" })],
    tight_letters: [texts(any), restyle((s) => ({ letterSpacing: plus(s.letterSpacing, -0.06 * parseFloat(s.fontSize)) }))],
    line_height: [paragraphs(isBlock), restyle((s) => ({ lineHeight: plus(parseFloat(s.lineHeight) || 1.2 * parseFloat(s.fontSize), 8) }))],
    alignment: [texts(isBlock), restyle((s) => ({ textAlign: s.textAlign === "center" ? "left" : "center" }))],
    narrower_text: [paragraphs(isBlock), restyle((s) => ({ maxWidth: `${0.75 * parseFloat(s.width)}px` }))],
    text_shadow: [texts((s) => s.textShadow === "none"), restyle({ textShadow: "2px 2px 3px rgb(128 128 128 / 0.9)" })],
    overline: [texts((s) => s.textDecorationLine === "none"), restyle({ textDecoration: "overline" })],
    no_underline: [texts((s) => s.textDecorationLine === "underline"), restyle({ textDecoration: "none" })],
    larger_word: [holding(TWO_WORDS)(any), wrapWord({ fontSize: "1.3em" })],
    padding: [boxes(any), restyle((s) => ({ paddingTop: plus(s.paddingTop, 12), paddingBottom: plus(s.paddingBottom, 12) }))],
    narrower_box: [boxes((s) => s.display !== "inline"), restyle((s) => ({ maxWidth: `${0.8 * parseFloat(s.width)}px` }))],
    faded_box: [boxes(any), restyle({ opacity: 0.55 })],
    one_corner: [boxes(any), restyle((s) => ({ borderTopRightRadius: parseFloat(s.borderTopRightRadius) < 9 ? "24px" : "0" }))],
    dashed_border: [bordered((s) => s.borderBottomStyle === "solid"), restyle({ borderBottomStyle: "dashed" })],
    thick_border: [bordered(any), restyle((s) => ({ borderBottomWidth: plus(s.borderBottomWidth, 3) }))],
    no_shadow: [shadowed, restyle({ boxShadow: "none" })],
    flipped_icon: [icons, restyle({ scale: "-1 1" })],
    faded_icon: [icons, restyle({ opacity: 0.4 })],
    moved_picture: [pictures, restyle({ translate: "20px 0" })],
    tinted_picture: [pictures, restyle({ filter: "hue-rotate(120deg)" })],

    nothing: [root, boxOf],
    subpixel: [root, restyle({ translate: "0.4px 0" })],
    hinting: [root, restyle({ textRendering: "geometricPrecision" })],
    tracking: [texts(any), restyle((s) => ({ letterSpacing: plus(s.letterSpacing, 0.01) }))],
    text_tint: [texts(any), restyle((s) => ({ color: nudged(s.color) }))],
    fill_tint: [boxes(any), restyle((s) => ({ backgroundColor: nudged(s.backgroundColor) }))],

    wrapped_word: [texts((s) => !/flex|grid/.test(s.display)), wrapWord({})],
    one_pixel: [texts(isBlock), restyle({ translate: "0 1px" })],
    radius: [boxes((s) => /^[\d.]+px$/.test(s.borderRadius)), restyle((s) => ({ borderRadius: plus(s.borderRadius, 1) }))],
    icon_nudge: [icons, restyle({ translate: "0.5px 0.5px" })],
    type_nudge: [texts(any), restyle((s) => ({ fontSize: plus(s.fontSize, 0.02) }))],
    picture_tint: [pictures, restyle({ filter: "brightness(0.99)" })],
  };

  const [candidates, edit] = changes[kind];
  const found = candidates();
  if (!found.length) return null;
  const box = edit(found[Math.floor(chance * found.length)]);

  for (const script of document.querySelectorAll("script")) script.remove();
  for (const element of document.querySelectorAll("*")) {
    for (const name of element.getAttributeNames()) if (/^on[a-z]+$/.test(name)) element.removeAttribute(name);
  }
  const doctype = document.doctype ? new XMLSerializer().serializeToString(document.doctype) : "";
  return { html: doctype + document.documentElement.outerHTML, box };
}
