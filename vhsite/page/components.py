"""Makes a page of a React or Vue component: its files, and an HTML shell that loads the first of them."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote, unquote

from vhsite.page.kit.addresses import script
from vhsite.page.reply import DOCTYPE, fenced_blocks, find_page, is_document, tags_of, without_reasoning
from vhsite.store.base import Files

COMPONENTS = (".jsx", ".tsx", ".vue")
COMPILED = (*COMPONENTS, ".ts")
"""A `<script>` that names such a file gets the compiler, which then reads the file."""
APP_FILES = tuple(f"App{suffix}" for suffix in COMPONENTS)
"""Any of these is the page of a folder that has no HTML."""
MAX_BLOCKS = 200
IMPORT_PATH = ".import"
"""Where the compiler asks for the page's files."""

_AROUND_MARKUP = "export default () => (<>"
_CODE = (*COMPILED, ".js", ".mjs", ".cjs")
_SUFFIX_OF = {
    **{suffix[1:]: suffix for suffix in (*_CODE, ".css", ".json")},
    "javascript": ".js",
    "typescript": ".ts",
    "react": ".jsx",
    "scss": ".css",
}
_FILE_NAME = re.compile(r"(?<![\w/.-])(?:\./)?((?:[\w-]+/)*[\w-][\w.-]*\.(?:[jt]sx?|vue|css|json))(?![\w-])")
_STARTS_AS_CODE = re.compile(
    r"""(?:\s++|//[^\n]*+|/\*.*?\*/)*+"""
    r"""(?:["']use client["']|import\b[^\n]*?["'{]|export\s+(?:default|const|function)\b"""
    r"""|(?:const|function|class|interface|type)\s+[\w{][^\n]*?[={(])""",
    re.DOTALL,
)
_OPENS_CODE = re.compile(r"""^(?:import\b[^\n]*["'{]|export default )""", re.MULTILINE)
_CLOSES_CODE = re.compile(r"^(?:[})]|export default \w+;?$)[^\n]*+", re.MULTILINE)
_AFTERWORD = re.compile(r"\n\n+[A-Z][a-z]* ")
_JSX = re.compile(r"(?:\breturn|=>|\brender\s*\()[\s(]*+<(?:[A-Za-z][\w.]*+[\s/>]|>)")
_STARTS_AS_VUE = re.compile(r"\s*+(?:<!--[^\n]*+\s*+)?<(?:template|script|style)[\s>]", re.DOTALL)
_VUE_TEMPLATE = re.compile(r"^<template>", re.MULTILINE)
_SHELL_ENTRY = re.compile(r'<div id="(?:root|app)"></div>\n<script type="module" src="([^"]+)"></script>\n\Z')
_LOCAL_SCRIPT = re.compile(r"""<script[^>]*?\ssrc\s*=\s*(?!["']?(?:https?:)?//)""", re.IGNORECASE)
_FRAME_TAGS = frozenset({"html", "head", "meta", "title", "link", "style", "script", "body", "noscript", "base"})
_VUE_BLOCKS = re.compile(r"^<(template|script|style)\b.*?(?:</\1>(?=\s*+(?:^<|\Z))|\Z)", re.MULTILINE | re.DOTALL)
_MOUNTS = re.compile(r"\bcreateRoot\(|\bReactDOM\.render\(|\bcreateApp\(")
_IMPORTS = re.compile(r"""(?:\bfrom|\bimport|\brequire)[\s(]*+["']((?:\.{1,2}|@)/[^"'\n?]{1,200})["'?]""")
_DEFAULT_EXPORT = re.compile(r"\bexport\s+default\s+(?:function\s+|class\s+)?([A-Z]\w*)")


@dataclass(frozen=True)
class _Block:
    code: str
    suffix: str
    name: str | None
    """The file's name, where the reply gives one."""

    @property
    def wholeness(self) -> int:
        """2 for a file that exports something, 1 for other code, and 0 for markup alone, such as an example of use."""
        return 0 if self.code.startswith(_AROUND_MARKUP) else 1 + ("export" in self.code)

    @property
    def stem(self) -> str | None:
        """What an import would call it."""
        if self.name:
            return _stem(self.name)
        exported = _DEFAULT_EXPORT.search(self.code) if self.suffix != ".css" else None
        return exported[1].lower() if exported else None


def shell(entry: str, styles: Sequence[str] = (), *, vue: bool = False) -> str:
    """The HTML that shows the component in the file `entry`, with stylesheets that it does not import itself."""
    root = "app" if vue or entry.endswith(".vue") else "root"
    return f'{DOCTYPE}{_links(styles)}<div id="{root}"></div>\n{_loading(entry)}'


def entry_of(html: bytes) -> str | None:
    """The component's file, if this HTML is only a shell for one."""
    found = _SHELL_ENTRY.search(html[-1000:].decode(errors="replace"))
    return unquote(found[1]) if found and found[1].endswith(COMPILED) else None


def component_in(text: str) -> tuple[str, Files] | None:
    """The HTML and the files of the component that a text holds, bare or in a reply's code blocks.

    None if it holds none, or if its page is HTML that shows something by itself.
    """
    reply = without_reasoning(text).replace("\r\n", "\n").strip()
    if "```" not in reply and not reply.startswith("<"):
        reply = _without_prose(reply)
    if bare := _component_suffix(reply):
        blocks = [_Block(reply + "\n", bare, None)]
    elif reply.startswith("<"):
        return None
    else:
        found = [_block(*fenced) for fenced in list(fenced_blocks(reply))[-MAX_BLOCKS:]]
        # Only the last block of each name counts.
        named = {b.name or (b.stem, b.suffix) if b.stem else number: b for number, b in enumerate(found) if b}
        blocks = list(named.values())
    components = [block for block in blocks if block.suffix in COMPONENTS]
    if not components:
        return None
    imported = {_stem(path) for block in blocks for path in _IMPORTS.findall(block.code) if not path.endswith(".css")}
    tops = [block for block in components if block.stem not in imported] or components
    # A whole file before an excerpt, an app before its parts, and the last of equals.
    entry = max(
        reversed(tops),
        key=lambda block: (bool(_MOUNTS.search(block.code)), block.wholeness, block.stem == "app"),
    )
    if not any(_stem(path) == entry.stem for path in _IMPORTS.findall(entry.code)):
        entry = next((block for block in reversed(blocks) if _mounts(block, entry)), entry)
    name = _file_name(entry, "main" if _MOUNTS.search(entry.code) and entry.suffix != ".vue" else "App")
    placed = _place(name, entry, blocks)
    styles: list[str] = []
    for block in blocks:
        if block.suffix == ".css" and block not in placed.values():
            styles.append(block.name or f"styles-{len(styles) + 1}.css")
            placed[styles[-1]] = block
        elif block.name and block.stem == "tailwind.config":
            placed[posixpath.basename(block.name)] = block
    files = {path: block.code.encode(errors="replace") for path, block in placed.items()}
    page = None if bare else find_page(reply)
    if page is None or not is_document(page.html) or any(page.html in block.code for block in components):
        return shell(name, styles, vue=any(path.endswith(".vue") for path in files)), files
    frame = _frame(page.html)
    return None if frame is None else (f"{frame}\n{_links(styles)}{_loading(name)}", files)


def imports_in(code: str, name: str) -> list[str]:
    """Every file of the page that the imports in the file `name` could mean."""
    paths = [path for specifier in _IMPORTS.findall(code) for path in _paths_of(specifier, name)]
    return [candidate for path in (*paths, "tailwind.config") for candidate in candidates(path)]


def runner(entry: str) -> bytes:
    """The script that compiles and mounts the page's file `entry`."""
    parts = [script("require"), script("tailwind"), script("components"), f"runComponent({json.dumps(entry)});"]
    return "\n".join(parts).encode()


def imported(name: str, body: bytes) -> bytes:
    """An imported file as the compiler takes it: JSON with its name, and its text unless it is a picture."""
    text = body.decode("utf-8-sig", "replace") if name.endswith((*_CODE, ".css", ".json", ".txt", ".md")) else None
    return json.dumps({"name": name, "text": text}).encode()


def candidates(path: str) -> list[str]:
    """The files that an imported path may mean, in the order in which they are tried."""
    return [path, *(f"{path}{index}{suffix}" for index in ("", "/index") for suffix in (*_CODE, ".json"))]


def _paths_of(specifier: str, importer: str) -> list[str]:
    if specifier.startswith("@/"):
        return [f"src/{specifier[2:]}", specifier[2:]]
    return [posixpath.normpath(posixpath.join("/", posixpath.dirname(importer), specifier)).lstrip("/")]


def _stem(path: str) -> str:
    path = re.sub(r"(?:/index)?\.(?:[jt]sx?|vue|css|json)$", "", path.lower())
    return posixpath.basename(path)


def _component_suffix(code: str) -> str | None:
    """The kind of component that this code is, by its look. TypeScript is compiled under either name."""
    if _STARTS_AS_VUE.match(code) and _VUE_TEMPLATE.search(code) and _only_vue_blocks(code):
        return ".vue"
    return ".jsx" if _STARTS_AS_CODE.match(code) and _JSX.search(code) else None


def _without_prose(reply: str) -> str:
    """The lines of a reply without fences from its first import or export to the end of its code, if it has JSX."""
    start = 0 if _STARTS_AS_CODE.match(reply) else found.start() if (found := _OPENS_CODE.search(reply)) else None
    if start is None or not _JSX.search(reply, start) or is_document(reply[:start]):
        return reply
    ends = [line.end() for line in _CLOSES_CODE.finditer(reply, start)]
    return reply[start : ends[-1]] if ends and _AFTERWORD.match(reply, ends[-1]) else reply[start:]


def _only_vue_blocks(code: str) -> bool:
    return re.fullmatch(r"\s*+(?:<!--[^\n]*+\s*+)*+", _VUE_BLOCKS.sub("", code)) is not None


def _links(styles: Sequence[str]) -> str:
    return "".join(f'<link rel="stylesheet" href="{quote(name)}">\n' for name in styles)


def _loading(entry: str) -> str:
    return f'<script type="module" src="{quote(entry)}"></script>\n'


def _frame(html: str) -> str | None:
    """An app's `index.html` without its own scripts. None if it has more than one element, or code that mounts one."""
    tags = [(name, tag) for name, tag in tags_of(html) if not name.startswith("/")]
    if sum(name not in _FRAME_TAGS for name, _ in tags) != 1 or _MOUNTS.search(html):
        return None
    for name, tag in reversed(tags):
        if name == "script" and _LOCAL_SCRIPT.match(tag[0]):
            html = html[: tag.start()] + html[tag.end() :]
    return html


def _block(language: str, code: str, labels: Sequence[str]) -> _Block | None:
    """A fenced block as a file of an app. None if it is of no such kind."""
    names = [name for label in labels for name in _FILE_NAME.findall(label[-300:])[::-1]]
    names = [name for name in names if name.lower() not in ("react.js", "vue.js", "next.js", "node.js", "chart.js")]
    suffix = _SUFFIX_OF.get(language) or _SUFFIX_OF.get(language.rpartition(".")[2])
    if suffix not in (".css", ".json", *COMPONENTS):
        suffix = _component_suffix(code) or suffix
    if suffix in (".jsx", ".tsx") and code.lstrip().startswith("<"):
        # Markup alone: a whole HTML page under the wrong label, or the inside of a component.
        code = "" if is_document(code) else f"{_AROUND_MARKUP}{code}</>);\n"
    if suffix is None or not code.strip():
        return None
    kind = suffix if suffix in (".css", ".json", ".vue") else (".js", ".jsx", ".ts", ".tsx")
    return _Block(code, suffix, next((name for name in names if name.endswith(kind)), None))


def _mounts(block: _Block, component: _Block) -> bool:
    """Whether this block is the app's first file, which imports the component and mounts it."""
    return bool(_MOUNTS.search(block.code)) and component.stem in {*map(_stem, _IMPORTS.findall(block.code))}


def _file_name(block: _Block, otherwise: str) -> str:
    """The block's name, with a suffix that gets it compiled."""
    suffix = block.suffix if block.suffix in COMPILED else ".jsx"
    return posixpath.splitext(block.name)[0] + suffix if block.name else otherwise + suffix


def _place(name: str, entry: _Block, blocks: list[_Block]) -> dict[str, _Block]:
    """The entry and all that it imports, each block at the path where it is looked for."""
    placed = {name: entry}
    waiting = [name]
    while waiting:
        importer = waiting.pop(0)
        for specifier in _IMPORTS.findall(placed[importer].code):
            path = _paths_of(specifier, importer)[0]
            if any(candidate in placed for candidate in candidates(path)):
                continue
            like = [block for block in blocks if (block.suffix == ".css") == path.endswith(".css")]
            like = [block for block in like if block not in placed.values()]
            found = [block for block in like if block.stem == _stem(path)]
            if path.endswith((".css", ".vue")):
                found += [block for block in like if block.stem is None and path.endswith(block.suffix)]
            if found:
                path += "" if path.endswith((*_CODE, ".css", ".json")) else found[0].suffix
                placed[path] = found[0]
                waiting.append(path)
    return placed
