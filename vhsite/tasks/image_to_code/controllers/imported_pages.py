"""Finds the pages that another generator or harness left in a folder."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

from vhsite.errors import VhsiteError
from vhsite.harness.reported import Reported
from vhsite.page.components import COMPONENTS
from vhsite.page.page import MAIN, Page, app_file, read_page
from vhsite.source.listing import clean_name, natural_key
from vhsite.store.cells import Ending, GateIssue, GateReport
from vhsite.textio import read_json

MAX_EPOCHS = 1000
_LABELS = ("pred", "prediction", "predicted", "gen", "generated", "out", "output", "result", "response", "png", "jpg")
_NOT_KEPT = "The harness that made this result kept no snapshot of the epoch."
_NOTHING_REPORTED = Reported()


@dataclass(frozen=True, kw_only=True)
class Step:
    """What is known of an epoch besides its page."""

    ended: Ending = "unknown"
    unavailable: str | None = None
    label: str = ""
    gate: GateReport | None = None
    """What that harness's own gate said."""
    seconds: float | None = None
    reported: Reported = _NOTHING_REPORTED


@dataclass(frozen=True)
class ForeignEpoch(Step):
    page: Path | Callable[[], Page] | None
    """A file, or a function that reads a table's page."""
    assets_from: Path | None = None
    """Where the page lay when it was made, if it has since been copied away from its assets."""


@dataclass(frozen=True)
class ForeignCell:
    epochs: list[ForeignEpoch]
    target: Path | None = None
    folder: Path | None = None
    """A result's own folder, which may hold its agent's trajectory."""
    place: str = ""
    """Its table and row, if it has one."""


def find_conditions(folder: Path) -> dict[str, dict[str, ForeignCell]]:
    """By condition, then by case. A folder that itself holds results is one condition. Empty if it has none."""
    found = {
        clean_name(child.name): cells
        for child in _entries(folder)
        if not _is_result(child) and (cells := _cells(child))
    }
    if any(map(_is_result, _entries(folder))) or not found:
        found = {clean_name(folder.resolve().name): _cells(folder)}
    return found if any(found.values()) else {}


def match_names(pages: Collection[str], cases: Collection[str]) -> dict[str, str]:
    """The case that each of one condition's pages is for, leaving out any page or case that has two readings.

    Capitals, kinds of space and separators are ignored. So is a word such as `pred` before or after the name, and any
    word that begins or ends the names of all the pages; so are a path's folders, and how a number is written.
    """
    by_words, by_key = defaultdict(list), defaultdict(list)
    for case in cases:
        by_words[_words(case)].append(case)
        by_key[_loose(case)].append(case)
    strays = {page: words for page in pages if page not in cases and (words := _words(page))}
    spare = set(_LABELS)
    for end in (0, -1):
        shared = {words[end] for words in strays.values()}
        spare |= shared if len(shared) == 1 and len(strays) == len(pages) > 1 and not min(shared).isdecimal() else set()
    claims = defaultdict(list)
    for page, words in strays.items():
        starts = range(len(list(takewhile(spare.__contains__, words))) + 1)
        ends = range(len(words) - len(list(takewhile(spare.__contains__, reversed(words)))), len(words) + 1)
        named = by_words.get(words) or [case for i in starts for j in ends for case in by_words.get(words[i:j], ())]
        named = named or by_key.get(_loose(page), [])
        if len(named) == 1 and named[0] not in pages:
            claims[named[0]].append(page)
    exact = {page: page for page in pages if page in cases}
    return exact | {claimants[0]: case for case, claimants in claims.items() if len(claimants) == 1}


def _words(name: str) -> tuple[str, ...]:
    return tuple(filter(None, re.split(r"[\s_.-]+", unicodedata.normalize("NFKC", name).casefold())))


def _loose(name: str) -> str:
    """`7` for each of `007`, `7.0` and `images/7.png`, and `1500` for `1,500`."""
    bare = re.sub(r"^.*[/\\](?=[^/\\]+\.\w+$)|\.(png|jpe?g|webp|html?)$", "", name, flags=re.IGNORECASE)
    number = re.fullmatch(r"'?0*([0-9]+)([.,]0{1,2})?", re.sub(r"(?<=[0-9])[, ](?=[0-9]{3}\b)", "", bare))
    return number[1] if number else bare


def _entries(folder: Path) -> list[Path]:
    paths = folder.iterdir() if folder.is_dir() else ()
    return sorted(
        (p for p in paths if not p.name.startswith((".", "~$", "__MACOSX"))), key=lambda p: natural_key(p.name)
    )


def _is_page(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in (".html", ".htm", *COMPONENTS)


def _is_result(path: Path) -> bool:
    """Whether this is one case's folder: a harness's, or an app's."""
    if any((path / name).is_file() for name in (MAIN, "target.png", "result.json")):
        return True
    page = path.is_dir() and app_file(path)
    if not page or page.suffix in COMPONENTS or page.parent != path:
        return bool(page)
    others = (entry for entry in _entries(path) if entry.suffix == ".html" and entry.stem not in ("index", "404"))
    return not any(others) and re.search(rb"<script[^>]*\ssrc=[\"']?[\w./-]+\.[mjt]", page.read_bytes()) is not None


def _cells(folder: Path) -> dict[str, ForeignCell]:
    cells: dict[str, ForeignCell] = {}
    for path in _entries(folder):
        part_of_a_page = path.suffix in COMPONENTS and path.with_suffix(".html").is_file()
        if (_is_page(path) and not part_of_a_page) or _is_result(path):
            name = clean_name(path.name if path.is_dir() else path.stem)
            if name in cells:
                raise VhsiteError(f"{path}: there is a second result for case '{name}' beside it. Keep one.")
            cells[name] = _result(path) if path.is_dir() else ForeignCell([ForeignEpoch(path)])
    return cells


def _result(folder: Path) -> ForeignCell:
    """A harness's `<case>/` folder. Whatever it did not keep is unavailable; nothing is reconstructed."""
    summary = _json_object(folder / "result.json")
    pages, gates = _kept_epochs(folder / "epochs")
    stated = summary.get("epochs")
    count = len(stated) if isinstance(stated, list) else stated if isinstance(stated, int) else 0
    count = max(count, *pages, *gates, 1)
    if count > MAX_EPOCHS:
        raise VhsiteError(f"{folder}: it claims {count} epochs; the limit is {MAX_EPOCHS}.")
    epochs = [
        ForeignEpoch(pages.get(n), folder, unavailable=None if n in pages else _NOT_KEPT, gate=gates.get(n))
        for n in range(1, count + 1)
    ]
    if final := app_file(folder):
        if count in pages and read_page(pages[count]).html != read_page(final).html:
            epochs.append(ForeignEpoch(final, label="final page"))
        else:
            epochs[-1] = ForeignEpoch(final, gate=gates.get(count))
    if (verdict := _gate(summary)) and (epochs[-1].gate is None or epochs[-1].gate.accepted != verdict.accepted):
        epochs[-1] = replace(epochs[-1], gate=verdict)
    return ForeignCell(epochs, folder / "target.png" if (folder / "target.png").is_file() else None, folder)


def _kept_epochs(folder: Path) -> tuple[dict[int, Path], dict[int, GateReport]]:
    """Files or folders with a number in their name, such as `epoch_2.html` or `2/code.html`, counted from 1."""
    pages: dict[int, Path] = {}
    gates: dict[int, GateReport] = {}
    for entry in _entries(folder):
        if digits := re.search(r"[0-9]{1,9}", entry.name):
            number = int(digits[0])
            for path in _entries(entry) if entry.is_dir() else [entry]:
                if _is_page(path) and (number not in pages or path.name == MAIN):
                    pages[number] = path
                elif path.suffix.lower() == ".json" and (gate := _gate(_json_object(path))):
                    gates[number] = gate
    shift = 1 if 0 in {*pages, *gates} else 0
    return {n + shift: page for n, page in pages.items()}, {n + shift: gate for n, gate in gates.items()}


def _json_object(path: Path) -> Mapping[str, Any]:
    data = read_json(path) if path.is_file() else {}
    return data if isinstance(data, dict) else {}


def _gate(summary: Mapping[str, Any]) -> GateReport | None:
    """Only a plain true or false is taken as a verdict."""
    accepted = next((summary[key] for key in ("accepted", "passed") if isinstance(summary.get(key), bool)), None)
    if accepted is None:
        return None
    issues, feedback = summary.get("issues"), summary.get("feedback")
    listed = (
        [str(i.get("message", i) if isinstance(i, dict) else i) for i in issues] if isinstance(issues, list) else []
    )
    return GateReport(
        accepted=accepted,
        feedback=feedback if isinstance(feedback, str) else "",
        issues=[GateIssue(component="imported", message=message) for message in listed],
    )
