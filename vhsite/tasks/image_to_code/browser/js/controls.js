// Works out where a form control shows its text, which no range can reach. The ink probe then finds the glyphs.

const NO_TEXT = new Set(["hidden", "checkbox", "radio", "range", "color", "image", "password", "file"]);
const ruler = new OffscreenCanvas(1, 1).getContext("2d");

const isListBox = (element) => element.localName === "select" && (element.multiple || element.size > 1);
const isControl = (element) =>
  element instanceof HTMLElement && /^(input|textarea|select|option)$/.test(element.localName) && !isListBox(element);

function shownText(control) {
  if (control.localName === "select") return control.selectedOptions[0]?.label ?? "";
  if (control.localName === "option") return control.label;
  if (NO_TEXT.has(control.type)) return "";
  if (control.type === "date") return control.value.replace(/(\d+)-(\d+)-(\d+)/, "$2/$3/$1") || "mm/dd/yyyy";
  const unnamed = control.hasAttribute("value") ? "" : { submit: "Submit", reset: "Reset" }[control.type];
  return control.value || unnamed || control.placeholder;
}

function wrapped(text, width) {
  return text.split("\n").flatMap((paragraph) => {
    const lines = [""];
    for (const word of paragraph.split(/(?<=\s)/)) {
      if (lines.at(-1) && ruler.measureText((lines.at(-1) + word).trimEnd()).width > width) lines.push(word);
      else lines[lines.length - 1] += word;
    }
    return lines;
  });
}

/** The control's words, as [text, rect]. */
function controlText(control, style) {
  const box = control.getBoundingClientRect();
  const font = control.matches(":placeholder-shown") ? getComputedStyle(control, "::placeholder") : style;
  const text = cased(shownText(control), font, true).slice(0, 5000);
  if (!text || !box.width) return [];
  ruler.font = `${font.fontStyle} ${font.fontWeight} ${font.fontSize} ${font.fontFamily}`;
  ruler.letterSpacing = `${px(font.letterSpacing)}px`;
  const inset = (side) => px(style[`border${side}Width`]) + px(style[`padding${side}`]);
  const menuPadding = control.localName === "select" && style.appearance !== "none" ? 4 : 0;
  const left = box.x + inset("Left") + menuPadding + px(style.textIndent);
  const room = box.right - inset("Right") - left;
  const metrics = ruler.measureText(text);
  const height = metrics.fontBoundingBoxAscent + metrics.fontBoundingBoxDescent;
  const many = control.localName === "textarea";
  const pitch = many ? px(style.lineHeight) || height : box.height - inset("Top") - inset("Bottom");
  const rtl = style.direction === "rtl";
  const lean = { center: 0.5, right: 1, left: 0, end: rtl ? 0 : 1 }[font.textAlign] ?? (rtl ? 1 : 0);
  return (many ? wrapped(text, room) : [text]).flatMap((line, row) => {
    const whole = ruler.measureText(line).width;
    const start = left + Math.max(0, room - whole) * lean;
    const y = box.y + inset("Top") + row * pitch + (pitch - height) / 2;
    const backwards = /^[^\p{L}]*[\p{sc=Hebrew}\p{sc=Arabic}]/u.test(line);
    return [...line.slice(0, 400).matchAll(PIECE)].map((match) => {
      const [before, { width }] = [ruler.measureText(line.slice(0, match.index)).width, ruler.measureText(match[0])];
      return [match[0], { x: start + (backwards ? whole - before - width : before), y, width, height }];
    });
  });
}
