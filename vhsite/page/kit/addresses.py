"""Answers the usual addresses of libraries, web fonts and pictures from the kit, with no network."""

from __future__ import annotations

import json
import posixpath
import re
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from PIL import Image

from vhsite.page.kit import HOST, FontFile, Kit, Package
from vhsite.store.pictures import png_bytes

JAVASCRIPT, CSS = "text/javascript", "text/css"
NEUTRAL_GREY = (204, 204, 204)
USUAL_PICTURE = (300, 200)
"""The size of a picture whose address states none."""
LARGEST_SIDE = 4096

_NAME = r"(?P<name>(?:@[\w.-]+/)?[\w.-]+)"
_NPM = rf"{_NAME}(?:@(?P<version>[^/]+))?(?:/(?P<path>.*))?"
_FOLDERS = r"(?P<name>[\w.-]+)/(?P<version>[^/]+)/(?P<path>.+)"
_MODULE = re.compile(rf"(?:esm\.sh|esm\.run|cdn\.skypack\.dev|cdn\.jsdelivr\.net/npm(?=.*/\+esm$))/{_NPM}")
_LIBRARY = tuple(
    map(
        re.compile,
        (
            rf"(?:unpkg\.com|(?:cdn|fastly)\.jsdelivr\.net/npm)/{_NPM}",
            rf"(?:cdnjs\.cloudflare\.com|ajax\.googleapis\.com|cdn\.bootcdn\.net)/ajax/libs/{_FOLDERS}",
            rf"(?:(?:stackpath|maxcdn|netdna)\.bootstrapcdn\.com|cdn\.staticfile\.(?:org|net))/{_FOLDERS}",
            r"(?:use|pro)\.(?P<name>fontawesome)\.com/releases/v(?P<version>[^/]+)/(?P<path>.+)",
            r"kit\.(?P<name>fontawesome)\.com/[\w-]+\.js(?P<version>)(?P<path>)",
            r"code\.jquery\.com/(?P<name>jquery)(?:-(?P<version>[\d.]*\d|latest))?(?:\.slim)?(?:\.min)?\.js(?P<path>)",
            r"d3js\.org/(?P<name>d3)\.v(?P<version>\d+)(?:\.min)?\.js(?P<path>)",
        ),
    )
)
# Libraries that go by several names, on different hosts or in different versions.
_SAME_LIBRARY = {
    "@fortawesome/fontawesome-free": "font-awesome",
    "fontawesome": "font-awesome",
    "twitter-bootstrap": "bootstrap",
    "@popperjs/core": "popper.js",
    "babel-standalone": "@babel/standalone",
    "tailwindcss-browser": "@tailwindcss/browser",
}
# The file that a host gives when the address names none. For the other libraries it is the first script.
_MAIN_FILES = {"font-awesome": "all.js", "bootstrap": "bootstrap.js", "vue": "vue.global.js", "chart.js": "chart.js"}
# How many major versions a stand-in may be away, if not one. Tailwind's differ in their colours and defaults.
_REACH = {"tailwindcss": 0, "jquery": 2, "react": 2, "react-dom": 2}
_BUILD = re.compile(r"\.(?:min|prod|production|development|umd)(?=\.)")
_SIZE_AS_FOLDERS = re.compile(r"(?:/g|/api/placeholder)?/([0-9]{1,4})(?:/([0-9]{1,4}))?(?:/[0-9a-fA-F]*)*(?:\.\w+)?")
_FONT_HOSTS = ("fonts.googleapis.com", "fonts.bunny.net", "fonts.loli.net", "fonts.googleapis.cn")
_ICON_FONT = re.compile(r"material (?:icons(?: (?:outlined|round|sharp|two tone))?|symbols (?:outlined|rounded|sharp))")
_ICON_STYLE = (
    "font-weight:normal;font-style:normal;font-size:24px;line-height:1;letter-spacing:normal;text-transform:none;"
    "display:inline-block;white-space:nowrap;word-wrap:normal;direction:ltr;font-feature-settings:'liga'"
)


@dataclass(frozen=True)
class Answer:
    body: bytes
    content_type: str | None = None
    stand_in: str | None = None
    """What was given, where it is not just what the address names."""
    lacking: tuple[str, ...] = ()
    """The font families that a stylesheet was asked for and does not have."""


def answer(kit: Kit, url: str) -> Answer | None:
    """The kit's answer to an address of a script, a stylesheet or a font. None if it has none."""
    parts = urlsplit(url)
    place = parts.netloc + unquote(parts.path).rstrip("/")
    if parts.netloc == HOST:
        return _own_file(kit, place.partition("/")[2])
    if parts.netloc == "cdn.tailwindcss.com":
        return _tailwind(kit, parts)
    if parts.netloc in _FONT_HOSTS and parts.path.rstrip("/") in ("/css", "/css2", "/icon"):
        asked = [value for key, value in parse_qsl(parts.query) if key == "family"]
        return _web_fonts(kit, [family for value in asked for family in value.split("|")])
    if place == "rsms.me/inter/inter.css":
        return _web_fonts(kit, ["Inter:ital,wght@0,100..900;1,100..900"])
    if found := _MODULE.fullmatch(place):
        name = f"{found['name']}/{found['path'] or ''}".removesuffix("+esm").rstrip("/")
        return _module(kit, name, found["version"])
    found = next(filter(None, (pattern.fullmatch(place) for pattern in _LIBRARY)), None)
    return found and _library(kit, found["name"], found["version"], found["path"] or "")


def neutral_picture(url: str) -> Answer:
    """A grey PNG of the size that the address states, as `600x400`, `/600/400`, `/150` or `?w=600&h=400`."""
    parts = urlsplit(url)
    query = {key: int(value) for key, value in parse_qsl(parts.query) if re.fullmatch("[0-9]{1,5}", value)}
    square = query.get("size") or query.get("s")
    width = query.get("w") or query.get("width") or square
    height = query.get("h") or query.get("height") or square
    if not width and not height:
        path = re.sub(r"^/(?:id|seed)/[^/]+", "", parts.path)
        if size := re.search(r"(?<![0-9a-z])([0-9]{1,4})x([0-9]{1,4})(?![0-9a-z])", f"{path}?{parts.query}"):
            width, height = int(size[1]), int(size[2])
        elif size := _SIZE_AS_FOLDERS.fullmatch(path):
            width, height = int(size[1]), int(size[2] or size[1])
    across, down = USUAL_PICTURE
    width = width or (height * across // down if height else across)
    height = height or width * down // across
    width, height = (min(max(side, 1), LARGEST_SIDE) for side in (width, height))
    return Answer(_grey_png(width, height), "image/png", f"a grey picture of {width} x {height}")


@lru_cache(maxsize=256)
def _grey_png(width: int, height: int) -> bytes:
    picture = Image.new("P", (width, height))
    picture.putpalette(NEUTRAL_GREY)
    return png_bytes(picture)


@cache
def script(name: str) -> str:
    """One of the scripts beside this file."""
    return (files(__package__) / f"{name}.js").read_text(encoding="utf-8")


@cache
def _own_names(kit: Kit) -> frozenset[str]:
    contents = kit.contents
    return frozenset(
        [
            *(face.file for faces in contents.fonts.values() for face in faces),
            *(f"packages/{each.name}@{each.version}/{file}" for each in contents.packages for file in each.files),
            *(f"modules/{name}.js" for name in contents.modules),
            *(f"compilers/{name}.js" for name in ("script", "vue", "tailwind")),
        ]
    )


def _own_file(kit: Kit, name: str) -> Answer | None:
    """A file of the kit by its name, or a stylesheet that code imports from a package, as `styles/PACKAGE/PATH`."""
    if name == "require.js":
        return Answer(script("require").encode(), JAVASCRIPT)
    if found := re.fullmatch(f"styles/{_NPM}", name):
        return _library(kit, found["name"], None, found["path"] or "")
    return Answer(kit.read(name)) if name in _own_names(kit) else None


def _tailwind(kit: Kit, parts: SplitResult) -> Answer | None:
    version = parts.path.strip("/")
    if _major(version) not in (None, 3):
        return None
    plugins = [name.partition("@")[0] for name in dict(parse_qsl(parts.query)).get("plugins", "").split(",")]
    # A page that was joined from parts may load it many times.
    start = f"prepareTailwind(vhsiteRequire('tailwind', 'compilers'), {json.dumps(plugins)}).start()"
    body = f"{script('require')}\n{{ {script('tailwind')}\nglobalThis.vhsiteTailwind ??= {start}; }}"
    return Answer(body.encode(), JAVASCRIPT, _unless_asked("tailwindcss", kit.contents.tailwind, version))


def _module(kit: Kit, name: str, version: str | None) -> Answer | None:
    """An ES module that hands on the exports of the kit's CommonJS file, so that a page has one copy of React."""
    if name not in kit.contents.modules:
        return None
    names = [each for each in json.loads(kit.read(f"modules/{name}.json")) if each != "default"]
    body = (
        f'import "https://{HOST}/require.js"; const whole = vhsiteRequire({json.dumps(name)});'
        f"export default whole.default ?? whole; export const {{ {', '.join(names)} }} = whole;"
    )
    return Answer(body.encode(), JAVASCRIPT, _unless_asked(name, kit.contents.modules[name], version))


def _library(kit: Kit, name: str, version: str | None, path: str) -> Answer | None:
    """The file of that name, in any build, from the nearest version that the kit has."""
    library = _SAME_LIBRARY.get(name.lower(), name.lower())
    versions = [each for each in kit.contents.packages if _SAME_LIBRARY.get(each.name, each.name) == library]
    versions.sort(key=lambda package: -(_major(package.version) or 0))
    if (major := _major(version)) is not None:
        away = {package.version: abs((_major(package.version) or 0) - major) for package in versions}
        near = [package for package in versions if away[package.version] <= _REACH.get(library, 1)]
        versions = sorted(near, key=lambda package: away[package.version])
    for package in versions:
        if file := _file_in(package, posixpath.basename(path)) if path else _main_file(package, library):
            body = kit.read(f"packages/{package.name}@{package.version}/{file}")
            return Answer(body, None, _unless_asked(package.name, package.version, version))
    return None


def _main_file(package: Package, library: str) -> str | None:
    scripts = (file for file in package.files if file.endswith(".js"))
    return _file_in(package, _MAIN_FILES.get(library, "")) or next(scripts, None)


def _file_in(package: Package, name: str) -> str | None:
    wanted = _BUILD.sub("", name.lower())
    return next((file for file in package.files if _BUILD.sub("", posixpath.basename(file).lower()) == wanted), None)


def _major(version: str | None) -> int | None:
    found = re.match(r"[\^~v]?([0-9]{1,4})", version or "")
    return int(found[1]) if found else None


def _unless_asked(name: str, version: str, asked: str | None) -> str | None:
    return None if version == asked else f"{name} {version}"


def _web_fonts(kit: Kit, requests: list[str]) -> Answer:
    """Google Fonts' stylesheet for requests such as `Inter:wght@400;700` and `Lato:300,400i`."""
    contents = kit.contents
    known = {name.lower(): family for name, family in (contents.aliases | {f: f for f in contents.fonts}).items()}
    rules, stand_ins, lacking = [], [], []
    for request in requests:
        name, _, styles = request.partition(":")
        key = name.strip().lower().replace("-", " ")
        if _ICON_FONT.fullmatch(key):
            rules.append(_icon_font(kit, key))
            stand_ins += ["Material Symbols Outlined"] if key.endswith(("symbols rounded", "symbols sharp")) else []
        elif family := known.get(key):
            faces = {_nearest(contents.fonts[family], *style) for style in _styles(styles)}
            rules += sorted(_font_face(key, face.file, face.weight, face.italic) for face in faces)
            stand_ins += [family] if family.lower() != key else []
        else:
            lacking.append(name.strip()[:100])
    return Answer("\n".join(rules).encode(), CSS, ", ".join(stand_ins) or None, tuple(lacking))


def _styles(text: str) -> list[tuple[int, bool]]:
    """The weights asked for, each with whether it is italic."""
    axes, at, values = text.partition("@")
    styles = []
    if at:
        for point in values.split(";"):
            chosen = dict(zip(axes.split(","), point.split(","), strict=False))
            ends = [int(end) for end in re.findall("[0-9]{3,4}", chosen.get("wght", ""))] or [400]
            weights = {ends[0], *(weight for weight in range(100, 1000, 100) if ends[0] <= weight <= ends[-1])}
            styles += [(weight, chosen.get("ital") == "1") for weight in weights]
    else:
        for style in text.partition(":")[0].lower().split(","):
            number = re.match("[0-9]{3}", style)
            weight = int(number[0]) if number else 700 if style.startswith("b") else 400
            styles.append((weight, style.endswith(("i", "italic"))))
    return styles


def _nearest(faces: list[FontFile], weight: int, italic: bool) -> FontFile:
    return min(faces, key=lambda face: (face.italic != italic, abs(face.weight - weight)))


def _font_face(family: str, file: str, weight: int = 400, italic: bool = False) -> str:
    style = "italic" if italic else "normal"
    return (
        f"@font-face{{font-family:'{family}';font-weight:{weight};font-style:{style};src:url(https://{HOST}/{file})}}"
    )


def _icon_font(kit: Kit, family: str) -> str:
    slug = family.replace(" ", "-")
    if "symbols" in family:
        file = kit.contents.fonts["Material Symbols Outlined"][0].file
    else:
        file = f"styles/material-icons/{slug}.woff2"
    return f"{_font_face(family, file)}\n.{slug}{{font-family:'{family}';{_ICON_STYLE}}}"
