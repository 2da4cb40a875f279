"""Measures grep, inspect, align and diff against pages whose words the browser has placed, without any OCR."""

from __future__ import annotations

import html
import json
import random
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import PIL.Image

from vhsite import browser
from vhsite.errors import VhsiteError
from vhsite.harness.jobs import unpack
from vhsite.models.client import Models
from vhsite.page.page import MAIN, Page
from vhsite.primitives.captures import Pixels
from vhsite.primitives.pixels import distance, window
from vhsite.primitives.viewport import Viewport
from vhsite.scratch import scratch
from vhsite.source import grounding
from vhsite.source.source import Original
from vhsite.store.base import Box, Table, now
from vhsite.store.pictures import png_bytes
from vhsite.store.scores import Calibration
from vhsite.tasks.image_to_code.tools import PERCEPTION
from vhsite.tasks.image_to_code.tools.lines import TextLine, painted_lines
from vhsite.tasks.image_to_code.tools.registry import make_tools
from vhsite.tasks.image_to_code.tools.session import ToolSession
from vhsite.tasks.image_to_code.tools.views import View

LINES = 20
"""How many of a case's lines are probed."""
PLANTED = 2
"""Of each kind of damage."""
LEAST_OVERLAP = 0.5
MOVED_PX = 16
MARGIN = 3
_DAMAGE = {
    "moved": f"position:relative;left:{MOVED_PX}px",
    "removed": "visibility:hidden",
    "misspelt": "",
    "recoloured": "color:#f0f",
}
_ENTRY = re.compile(r"^\[(-?\d+), (-?\d+), (\d+), (\d+)\] (\".*?(?<!\\)\")?", re.MULTILINE)
_BOX = re.compile(r"\[(-?\d+), (-?\d+), (\d+), (\d+)\]")
_WORD = re.compile(r"[\u2e80-\u9fff]|[^\W\u2e80-\u9fff]+")

METHOD = (
    "The target is each case's reference HTML as drawn here, and the truth is where the browser painted its words, so "
    f"no OCR or model has a part in it. Up to {LINES} lines of each case are drawn at random, with a fixed seed. "
    "grep looks for a word of each line, and for that word spelt backwards; a box is right when it and a true one "
    f"overlap by {LEAST_OVERLAP:.0%} of their union. inspect is counted by the words that it reads in each line's box. "
    "align is given each line's own text, which should match, and that text with one character changed, which should "
    f"not. diff sees the reference itself, then a copy in which up to {PLANTED} lines each are moved {MOVED_PX} px, "
    "removed, misspelt and recoloured (which spatial mode should ignore); a box it names is right if it touches "
    "a damaged line. Stability is the share of probes with the same result when all is done again, on a target that "
    "differs by one bit so that OCR reads it anew."
)

Call = Callable[..., str]


@dataclass(frozen=True)
class ToolTrial:
    """Of one probe."""

    tool: str
    reported: int
    right: int
    """Of those reported."""
    expected: int
    found: int
    """Of those expected."""


@dataclass(frozen=True)
class _Known:
    """A case's truth."""

    name: str
    files: dict[str, bytes]
    viewport: Viewport
    pixels: Pixels
    lines: list[TextLine]
    probed: list[TextLine]
    damaged: str
    """The reference's HTML with damage in it."""
    planted: list[tuple[str, Box]]


def calibrate_tools(
    chosen: Mapping[str, Callable[[], Original]],
    devset: str,
    models: Models | None = None,
    report: Callable[[int], None] = lambda done: None,
) -> Calibration:
    """With a `perception` profile among `models`, it is that model's answers that are measured."""
    pairs: dict[str, list[tuple[ToolTrial, ToolTrial]]] = {}
    for name, load in chosen.items():
        known = _know(load())
        nudged = known.pixels.copy()
        nudged[-1, -1, 0] ^= 1
        pairs[name] = list(zip(_probe(known, known.pixels, models), _probe(known, nudged, models), strict=True))
        report(len(pairs))
    everything = [pair for case in pairs.values() for pair in case]
    names = list(dict.fromkeys(first.tool for first, _ in everything))
    columns = ["Tool", "Probes", "Reported", "Precision", "Expected", "Recall", "Stability"]
    answerer = models.profiles[PERCEPTION].model if models and models.has(PERCEPTION) else "OCR, the browser and pixels"
    by_case = [[name, *_row(tool, case)] for name, case in pairs.items() for tool in names]
    created = now()
    return Calibration(
        id=f"tools-{created:%Y%m%d-%H%M%S}",
        created=created,
        task="image_to_code",
        title=f"The perception tools on {len(pairs)} of the cases in {devset}",
        method=METHOD,
        simulated=bool(models and models.simulated),
        tables=[
            Table(
                title="Tools",
                description=f"Answered by {answerer}.",
                columns=columns,
                rows=[_row(tool, everything) for tool in names],
            ),
            Table(title="Tools, by case", columns=["Case", *columns], rows=by_case),
        ],
    )


def most_calls(chosen: Mapping[str, Callable[[], Original]], models: Models) -> int:
    """A high estimate of the model calls of `calibrate_tools`: twice over, five probes a line and four diffs."""
    strips = (grounding.estimate(load().record, models, PERCEPTION)[0].calls[0] for load in chosen.values())
    return 2 * (5 * LINES + 4) * sum(strips)


def _row(tool: str, pairs: Sequence[tuple[ToolTrial, ToolTrial]]) -> list[str | int | float | None]:
    def share(part: int, whole: int) -> float | None:
        return round(part / whole, 3) if whole else None

    own = [pair for pair in pairs if pair[0].tool == tool]
    reported, right, expected, found = (
        sum(getattr(first, field) for first, _ in own) for field in ("reported", "right", "expected", "found")
    )
    stable = sum(first == second for first, second in own)
    return [tool, len(own), reported, share(right, reported), expected, share(found, expected), share(stable, len(own))]


def _know(case: Original) -> _Known:
    name, viewport, reference = case.record.name, case.viewport, case.reference
    page = browser.draw(reference, viewport) if reference else None
    if reference is None or page is None or page.pixels is None:
        raise VhsiteError(f"The tools cannot be measured on '{name}': it has no reference HTML that can be drawn.")
    lines, chance = painted_lines(page.words), random.Random(name)
    worded = [line for line in lines if sum(map(str.isalnum, line.text)) >= 4]
    chance.shuffle(worded)
    damaged, planted = _plant(reference.html.decode(), worded)
    after = browser.draw(Page(reference.files | {MAIN: damaged.encode()}), viewport).pixels
    shown = [(kind, box) for kind, box in planted if after is not None and _changed(page.pixels, after, box)]
    return _Known(name, reference.files, viewport, page.pixels, lines, worded[:LINES], damaged, shown)


def _changed(before: Pixels, after: Pixels, box: Box) -> bool:
    one, other = before[window(box)], after[window(box)]
    return one.shape != other.shape or bool(distance(one, other).any())


def _plant(document: str, lines: Sequence[TextLine]) -> tuple[str, list[tuple[str, Box]]]:
    """Damage lines that are the whole of one text node, in ways that move no other line."""
    kinds, planted = list(_DAMAGE) * PLANTED, []
    drawings = "".join(re.findall(r"(?is)<svg\b.*?</svg>|<select\b.*?</select>|<head\b.*?</head>", document))
    for line in lines:
        node = f">{html.escape(line.text, quote=False)}<"
        alone = sum(other.text == line.text for other in lines) == 1
        if kinds and alone and document.count(node) == 1 and node not in drawings:
            kind = kinds.pop(0)
            text = html.escape(_misspelt(line.text) if kind == "misspelt" else line.text, quote=False)
            document = document.replace(node, f'><x-damage style="{_DAMAGE[kind]}">{text}</x-damage><')
            planted.append((kind, line.box))
    return document, planted


def _misspelt(text: str) -> str:
    """Another digit where there is one; else another letter in the middle."""
    places = [at for at, char in enumerate(text) if char.isdigit()] or [
        at for at, char in enumerate(text) if char.isalpha()
    ]
    at = places[len(places) // 2] if places else 0
    choices = "47" if text[at].isdigit() else "木水" if ord(text[at]) > 0x2E80 else "xk"
    return text[:at] + choices[text[at].lower() == choices[0]] + text[at + 1 :]


def _probe(known: _Known, target: Pixels, models: Models | None) -> list[ToolTrial]:
    with scratch() as folder:
        view, workspace = View("target", png_bytes(PIL.Image.fromarray(target))), unpack(known.files, folder / "work")
        session = ToolSession(view, workspace, folder / "state", known.viewport, models)
        tools = {tool.name: tool for tool in make_tools(["atomic"], session)}

        def call(name: str, **arguments: object) -> str:
            """The text that an agent would read, which is what is measured."""
            return tools[name].run(tools[name].arguments.model_validate(arguments)).text

        return [*_grep(known, call), *_inspect(known, call), *_align(known, call), *_diff(known, call)]


def _grep(known: _Known, call: Call) -> Iterator[ToolTrial]:
    for query in dict.fromkeys(_query(line)[::step] for line in known.probed for step in (1, -1)):
        expected = [box for line in known.lines for box in _occurrences(line, query)]
        reported = [Box(*map(float, entry[:4])) for entry in _ENTRY.findall(call("grep", query=query, limit=2000))]
        hits = [
            [one.overlap(other) >= LEAST_OVERLAP * (one.area + other.area - one.overlap(other)) for other in expected]
            for one in reported
        ]
        found = sum(any(row[at] for row in hits) for at in range(len(expected)))
        yield ToolTrial("grep", len(reported), sum(map(any, hits)), len(expected), found)


def _query(line: TextLine) -> str:
    word = max(line.text.split(), key=len).strip(".,:;!?()\"'“”")
    return word[:4] if re.search("[\u2e80-\u9fff]", word) else word or line.text


def _occurrences(line: TextLine, query: str) -> list[Box]:
    letters = [(char, piece) for piece in line.pieces for char in piece.text.lower()]
    spans = (found.span() for found in re.finditer(re.escape(query.lower()), "".join(char for char, _ in letters)))
    return list(dict.fromkeys(Box.around(piece.box for _, piece in letters[start:end]) for start, end in spans))


def _around(box: Box, margin: float = MARGIN) -> Box:
    return Box(box.x - margin, box.y - margin, box.width + 2 * margin, box.height + 2 * margin)


def _inspect(known: _Known, call: Call) -> Iterator[ToolTrial]:
    for line in known.probed:
        text = call("inspect", format="text", bbox=list(_around(line.box)))
        if "Answered by: the model" in text:
            said = text.partition("Colours, ")[2].partition("\n")[2].rpartition("Answered by")[0]
        else:
            said = " ".join(json.loads(entry[4]) for entry in _ENTRY.findall(text) if entry[4])
        read, true = (Counter(_WORD.findall(words.lower())) for words in (said, line.text))
        yield ToolTrial("inspect", read.total(), (read & true).total(), true.total(), (read & true).total())


def _align(known: _Known, call: Call) -> Iterator[ToolTrial]:
    for line in known.probed:
        for text, true in ((line.text, True), (_misspelt(line.text), False)):
            matched = call("align", text=text, bbox=list(_around(line.box))).startswith("match")
            yield ToolTrial("align", matched, matched and true, true, matched and true)


def _diff(known: _Known, call: Call) -> Iterator[ToolTrial]:
    for planted in ([], known.planted):
        if planted:
            call("write", html=known.damaged)
        for mode in ("spatial", "visual"):
            expected = [box for kind, box in planted if mode == "visual" or kind != "recoloured"]
            reported = [Box(*map(float, box)) for box in _BOX.findall(call("diff", mode=mode, limit=500))]
            right = sum(any(box.overlap(_around(true)) for true in expected) for box in reported)
            found = sum(any(box.overlap(_around(true)) for box in reported) for true in expected)
            yield ToolTrial(f"diff ({mode})", len(reported), right, len(expected), found)
