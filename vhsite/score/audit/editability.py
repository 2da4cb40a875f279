"""Editability: how well a page survives a change of its text or of its style, from 0 to 1, and where it does not."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from vhsite.browser.editing import ancestry, opening
from vhsite.primitives.captures import Capture
from vhsite.primitives.edits import TextRun
from vhsite.score.audit.findings import quoted
from vhsite.score.audit.look import Backdrop
from vhsite.score.audit.marks import Mark
from vhsite.score.audit.pins import Pinning
from vhsite.score.audit.relations import Relation, gap_below
from vhsite.score.matching.match import Match
from vhsite.store.base import Box
from vhsite.store.scores import Loss, Metric
from vhsite.thresholds.audit import AUDIT

EDITABILITY = Metric(
    id="editability",
    label="Editability",
    kind="headline",
    maximum=1,
    description="Can it be edited? Longer text must make room, and what looks alike must be styled alike.",
)
MAX_LOSSES = 12
MAX_STYLES = 100
SAME_PX = 0.1


class Fault(NamedTuple):
    """One way in which runs of text are hard to edit."""

    kind: str
    sentence: str
    """Follows a quotation of the text."""
    costs: Mapping[int, float]
    """For each run, the share of its credit that it loses."""


def faults_of(match: Match, pins: Pinning, relations: Sequence[Relation], placed: Mapping[int, float]) -> list[Fault]:
    """The page's faults, in the order in which each takes its share of what those before it have left."""
    capture, edits, runs = match.capture, match.capture.edits, match.capture.edits.runs
    plain, slight = AUDIT.plain_edit_cost, AUDIT.slight_edit_cost

    def broken(kind: str, cost: float = plain) -> dict[int, float]:
        return {run: cost for each in relations if each.kind == kind and not each.holds for run in each.runs}

    generated = [number for number, run in enumerate(runs) if capture.elements[run.element].origin == "generated"]
    cramped = [
        first
        for (first, second), closes in edits.closes_up.items()
        if closes and gap_below(runs[first], runs[second]) + opening(runs[first], runs[second]) < -1 / 3
    ]
    return [
        Fault("pinned text", "it does not make room for added lines", pins.certainty | dict.fromkeys(pins.stuck, 1)),
        Fault("placed text", "it is placed line by line, like the text that could be tested", placed),
        Fault("generated text", "it is written in a style sheet, and not in the page", dict.fromkeys(generated, 1)),
        Fault(
            "fixed line break",
            "with fewer words it does not rewrap",
            broken("hard break", slight) | broken("paragraph"),
        ),
        Fault("fixed gap", "with fewer words a gap opens before the next text", broken("phrase")),
        Fault("lost centring", "with fewer words it is no longer centred", broken("centre")),
        Fault("fixed height", "an added line spills onto the text below", dict.fromkeys(cramped, slight)),
        Fault(
            "styled apart",
            "it looks like other text, but a change to that text's style would not reach it",
            dict.fromkeys([*_near_styles(match), *_own_styles(capture)], plain),
        ),
        Fault(
            "fitted spacing",
            "its gap or indent is nearly that of the like text beside it, but has a number of its own",
            dict.fromkeys(_uneven(capture), slight),
        ),
    ]


def _near_styles(match: Match) -> Iterator[int]:
    """The runs whose type differs from a commoner one, though an eye would take the two for one in the source."""
    capture, runs = match.capture, match.capture.edits.runs
    scales = {
        word: pair.source.box.width / pair.page.box.width
        for pair in match.pairs
        if pair.source and pair.page and pair.span and len(pair.span.rows) == 1 and pair.page.box.width
        for word in pair.span.words
    }
    styles: dict[tuple[bool, bool, float, str, str], list[int]] = defaultdict(list)
    for number, run in enumerate(runs):
        element = capture.elements[run.element]
        styles[element.bold, element.italic, element.font_size, element.face, element.fill].append(number)
    kept: list[tuple[tuple[bool, bool], float, float, Sequence[int]]] = []
    for style, numbers in sorted(styles.items(), key=lambda each: -sum(len(runs[n].text) for n in each[1])):
        first = max((runs[number] for number in numbers), key=lambda run: len(run.text))
        size, colour = style[2], capture.words[first.words[0]].colour or ()
        in_source = size * scales.get(first.words[0], 1)
        if any(
            slant == style[:2]
            and max(abs(size - theirs) / 2, abs(in_source - wanted)) <= AUDIT.alike_size * size
            and all(abs(a - b) <= AUDIT.alike_colour for a, b in zip(colour, ink, strict=False))
            for slant, theirs, wanted, ink in kept[:MAX_STYLES]
        ):
            yield from numbers
        else:
            kept.append((style[:2], size, in_source, colour))


def _type_of(capture: Capture, index: int) -> tuple[float, str, str]:
    element = capture.elements[index]
    return element.font_size, element.face, element.fill


def _twins(capture: Capture) -> list[tuple[int, int]]:
    """Neighbouring runs of different blocks that have just the same type."""
    runs = capture.edits.runs
    return [
        (a, b)
        for a, b in (*capture.edits.below, *capture.edits.beside)
        if runs[a].block != runs[b].block and _type_of(capture, runs[a].element) == _type_of(capture, runs[b].element)
    ]


def _own_styles(capture: Capture) -> Iterator[int]:
    """The runs that get the same type as two others from a `style` or from classes of their own."""
    elements, runs = capture.elements, capture.edits.runs
    uses = Counter(name for element in elements for name in element.classes)

    def styler(run: TextRun) -> int:
        chain, own = ancestry(run.element, elements), _type_of(capture, run.element)
        return next(
            (at for at in chain[:-1] if elements[at].inline_type or _type_of(capture, elements[at].parent) != own), 0
        )

    def is_single(index: int) -> bool:
        element = elements[index]
        names = element.classes
        return element.inline_type or (all(uses[name] == 1 for name in names) if names else element.name[0] == "#")

    apart: dict[tuple[float, str, str], dict[int, int]] = defaultdict(dict)
    for pair in _twins(capture):
        stylers = {runs[number].block: styler(runs[number]) for number in pair}
        if len(set(stylers.values())) > 1 and all(map(is_single, stylers.values())):
            apart[_type_of(capture, runs[pair[0]].element)] |= stylers
    blocks = {block for stylers in apart.values() if len(set(stylers.values())) > 2 for block in stylers}
    return (number for number, run in enumerate(runs) if run.block in blocks)


def _uneven(capture: Capture) -> Iterator[int]:
    """The runs of like blocks whose indents, or whose gaps above and below, differ by too little to be meant."""
    runs = capture.edits.runs
    stacked = [
        (runs[a], runs[b])
        for a, b in capture.edits.below
        if runs[a].block != runs[b].block and gap_below(runs[a], runs[b]) < AUDIT.near_lines
    ]
    above = {lower.block: lower.box.y - upper.box.bottom for upper, lower in stacked}
    blocks = set()
    for upper, lower in stacked:
        gap = lower.box.y - upper.box.bottom
        starts = [run.box.x for run in (upper, lower) if run.short and abs(run.short[0].x - run.box.x) < SAME_PX]
        if len(starts) == 2 and SAME_PX < abs(starts[0] - starts[1]) <= AUDIT.alike_px:
            blocks.add(lower.block)
        if abs(upper.box.height - lower.box.height) <= 1 < abs(gap - above.get(upper.block, gap)) <= AUDIT.alike_px:
            blocks.add(lower.block)
    return (number for number, run in enumerate(runs) if run.block in blocks)


def losses_of(
    capture: Capture, faults: Iterable[Fault], backdrop: Backdrop, pictured: Sequence[Mark], pictured_share: float
) -> list[Loss]:
    """What the page loses of 1, the largest first. `pictured` marks the lines that it draws and does not hold."""
    runs = capture.edits.runs
    if not runs:
        page = Box(0, 0, capture.render.width, capture.render.height)
        return [_loss("no live text", "The page shows no text that could be edited.", 1, [page])]
    left = [float(max(1, sum(map(str.isalnum, run.text)))) for run in runs]
    whole, losses = sum(left), []
    for kind, sentence, costs in faults:
        for patch in _patches(runs, costs):
            amount = sum(left[run] * costs[run] for run in patch) / whole
            sample = quoted(max((runs[run].text for run in patch), key=len), len(patch) - 1)
            boxes = [capture.words[word].box for run in patch for word in runs[run].words]
            losses += [_loss(kind, f"{sample}: {sentence}.", amount, boxes)] * (amount > 0)
        for run, cost in costs.items():
            left[run] *= 1 - cost
    kept = sum(left) / whole
    if amount := kept * AUDIT.backdrop_edit_cost * backdrop.share:
        message = (
            f"{len(backdrop.painted)} panels, rules and icons are painted or pinned, and cannot follow their text."
        )
        losses.append(_loss("backdrop", message, amount, backdrop.painted))
    if amount := (kept - amount) * pictured_share:
        message = (
            f"{quoted(pictured[0].line.text, len(pictured) - 1)}: editing the text would not change what is shown."
        )
        losses.append(_loss("pictured text", message, amount, [mark.box for mark in pictured]))
    losses.sort(key=lambda loss: -loss.amount)
    if len(rest := losses[MAX_LOSSES - 1 :]) <= 1:
        return losses
    message = f"{len(rest)} more places lose in these same ways."
    boxes = [loss.actual_bbox for loss in rest if loss.actual_bbox]
    others = _loss("other text", message, sum(loss.amount for loss in rest), boxes)
    return [*losses[: MAX_LOSSES - 1], others]


def _patches(runs: Sequence[TextRun], numbers: Iterable[int]) -> list[list[int]]:
    """Some runs, in groups that follow each other down the page."""
    patches: list[list[int]] = []
    for number in sorted(numbers, key=lambda number: runs[number].box.y):
        if not patches or gap_below(runs[patches[-1][-1]], runs[number]) > AUDIT.near_lines:
            patches.append([])
        patches[-1].append(number)
    return patches


def _loss(kind: str, message: str, amount: float, boxes: Iterable[Box]) -> Loss:
    box = Box.around(boxes).rounded()
    return Loss(metric=EDITABILITY.id, kind=kind, message=message, amount=round(amount, 5), actual_bbox=box)
