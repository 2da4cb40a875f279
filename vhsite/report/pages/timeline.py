"""A cell's epochs, each as it was then: its files, what it changed, and the curve of its scores."""

from __future__ import annotations

import re
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from pydantic import BaseModel, TypeAdapter, ValidationError

from vhsite.prose import counted
from vhsite.report import formats
from vhsite.report.diffs import line_diff
from vhsite.report.pages.context import RunContext, Start
from vhsite.report.pages.shown import Flag, flag, score_warnings
from vhsite.report.patches import Patch, Patches, Sides
from vhsite.report.privacy import PublishedFile, publish_artifact
from vhsite.report.scales import FIDELITY, REPAIR, START_FIDELITY, Axis, Scale
from vhsite.report.site import PublishedImage
from vhsite.store.base import Box
from vhsite.store.cells import Cell, Epoch, GateIssue, GateReport, ToolCall
from vhsite.store.files import DamagedRun
from vhsite.store.scores import Score, value_of

ISSUES_SHOWN = 6
"""So many of an epoch's issues have patches. The gate lists the largest first."""
_LEAST_SPAN = 0.05
"""A curve spans at least this share of its scale, so that a slight change looks slight."""
_BOX = r"\[-?\d+(?:, -?\d+){3}\]"
_BOXES = re.compile(rf"^{_BOX} | See also {_BOX}(?:, {_BOX})*\.")
"""The places that an issue gives the agent in numbers. A reader has its patches."""
_FATES = {
    "mended": flag("mended", "passed"),
    "partly": flag("partly mended", "shown"),
    "changed": flag("another fault there", "suspect"),
    "kept": flag("not mended", "failed"),
}
_GATE_FLAGS = {
    "accepted": flag("accepted", "passed"),
    "rejected": flag("rejected"),
    "error": flag("gate error", "failed"),
}


class _Thing(BaseModel):
    """One thing that an issue is about, and its boxes on the source and on the page."""

    key: str = ""
    """The gate's name for this fault in this thing, which is the same in every epoch."""
    expected: Box | None = None
    actual: Box | None = None

    def covers(self, other: _Thing) -> bool:
        own, theirs = self.expected or self.actual, other.expected or other.actual
        return own is not None and theirs is not None and 2 * own.overlap(theirs) > max(own.area, theirs.area)


_THINGS = TypeAdapter(list[_Thing])


class Step(NamedTuple):
    call: ToolCall
    pictures: list[tuple[str, PublishedImage]]
    """What it showed the agent, and then the page that it left, each with a caption."""


class Feedback(NamedTuple):
    """One of the gate's issues, and what the next epoch did about it."""

    message: str
    fate: Flag | None
    """None when the gate did not judge a next page."""
    patches: Patches | None
    later: Patch | None


class PastEpoch(NamedTuple):
    epoch: Epoch
    images: list[PublishedImage]
    text: PublishedFile | None
    score: Score | None
    gate: GateReport | None
    final: bool
    steps: list[Step]

    @property
    def number(self) -> int:
        return self.epoch.number

    @property
    def spending(self) -> dict[str, str]:
        epoch, gate = self.epoch, self.epoch.gate
        time = formats.joined(
            "not recorded" if epoch.seconds is None else formats.duration(epoch.seconds),
            epoch.turns and counted(epoch.turns, "turn"),
            gate and gate.seconds is not None and f"{formats.duration(gate.seconds)} more in the gate",
            epoch.attempt > 1 and f"attempt {epoch.attempt}",
        )
        whole = "Tokens, of all epochs" if epoch.usage_is_total else "Tokens"
        of_gate = formats.tokens(gate.usage) if gate and gate.usage.calls else ""
        return {"Time": time, whole: formats.tokens(epoch.usage), "The gate’s tokens": of_gate}


class CurvePoint(NamedTuple):
    x: str
    y: str
    text: str
    best: bool


class Timeline:
    def __init__(self, epochs: list[PastEpoch], headline: Scale, sources: list[PublishedImage], start: Start) -> None:
        self.epochs, self.start, self._sources = epochs, start, sources
        self.several = len(epochs) > 1
        first = epochs[0].epoch if epochs else None
        self.eventful = self.several or bool(start.text or (first and (first.tool_calls or first.gate)))
        """There is more to tell than that one call wrote the artifact."""
        self.latest = next((past for past in reversed(epochs) if past.epoch.artifact), None)
        """The last epoch that has an artifact."""
        self.best = self._best(headline) if self.several else None
        texts = [(0, start.text), *((past.number, past.text) for past in epochs)]
        known = pairwise((number, text.text) for number, text in texts if text)
        self.changes = {number: (before, line_diff(old, new)) for (before, old), (number, new) in known}
        """By epoch: the latest one before it that has a text, and the diff, which is None if they are too long."""

    def label(self, past: PastEpoch) -> str:
        """An epoch's name in a menu."""
        if past is self.latest:
            return f"Epoch {past.number}, {'final' if past.final else 'latest'}"
        return f"Epoch {past.number}"

    def flags(self, past: PastEpoch) -> list[Flag]:
        flags = [_GATE_FLAGS[past.epoch.gate.verdict]] if past.epoch.gate else []
        flags += score_warnings(past.score)
        if past.epoch.ended not in ("natural", "unknown"):
            flags.append(flag(formats.words(past.epoch.ended), "suspect"))
        if past.epoch.stuck:
            flags.append(flag("stuck", "suspect"))
        if past is self.best:
            flags.append(flag("best"))
        if past.final:
            flags.append(flag("final"))
        return flags

    def feedback(self, past: PastEpoch) -> list[Feedback]:
        following = next((one for one in self.epochs if one.number == past.number + 1), None)
        judged = following.gate if following and following.images else None
        answer = [(issue, thing) for issue in judged.issues for thing in _things(issue)] if judged else []
        sides = Sides.of(self._sources, past.images)
        after = Sides.of(self._sources, following.images) if following else None
        rows = []
        for place, issue in enumerate(past.gate.issues if past.gate else ()):
            first, pictured = _things(issue)[0], place < ISSUES_SHOWN
            patches = sides.patches(first.expected, first.actual, _kind(issue)) if sides and pictured else None
            later = patches.later(after.page, after.source) if patches and after else None
            message = _BOXES.sub("", issue.message) if patches else issue.message
            rows.append(Feedback(message, _FATES[_fate(issue, answer)] if judged else None, patches, later))
        return rows

    def moving(self, scales: list[Scale]) -> Scale:
        """The first of these figures that changed from one epoch to another, or else the first."""
        scored = [past.score for past in self.epochs if past.score]
        return next((one for one in scales if len(set(map(one.shown, scored))) > 1), scales[0])

    def curve(self, scale: Scale) -> tuple[list[CurvePoint], list[tuple[CurvePoint, CurvePoint]], Axis]:
        """A point for a repair's start and each scored epoch, the lines between neighbours, and their axis."""
        places = list(enumerate(self.epochs, bool(self.start.images)))
        known = {place: scale.of(past.score) for place, past in places}
        if self.start.images and self.latest:
            start = value_of(self.latest.score, START_FIDELITY)
            known = {0: {FIDELITY: start, REPAIR: start and 0.0}.get(scale.id), **known}
        values = {place: value for place, value in known.items() if value is not None}
        best = next((place for place, past in places if past is self._best(scale)), None)
        low, high = min(values.values(), default=0), max(values.values(), default=0)
        margin = max(0, _LEAST_SPAN * (scale.maximum or 1) - (high - low)) / 2
        axis, count = Axis(low - margin, high + margin, 1), len(self.epochs) + bool(self.start.images)
        points = {
            at: CurvePoint(formats.along(at + 0.5, count), axis.place(value, down=True), scale.text(value), at == best)
            for at, value in values.items()
        }
        lines = [(points[left], points[right]) for left, right in pairwise(points) if right == left + 1]
        return list(points.values()), lines, axis

    def _best(self, scale: Scale) -> PastEpoch | None:
        """The first epoch to reach the highest value. It is not known unless every artifact was scored."""
        made = [past for past in self.epochs if past.epoch.artifact]
        if any(scale.of(past.score) is None for past in made):
            return None
        return max(made, key=lambda past: scale.of(past.score) or 0, default=None)


def _kind(issue: GateIssue) -> str:
    """Earlier releases stored a line's `failure`, or only the component."""
    return str(issue.details.get("kind") or issue.details.get("failure") or issue.component)


def _things(issue: GateIssue) -> list[_Thing]:
    """What an issue is about. Earlier releases stored one thing, in the issue's own box."""
    with suppress(KeyError, ValidationError):
        return _THINGS.validate_python(issue.details["faults"]) or [_Thing()]
    if issue.component == "honesty":
        return [_Thing(actual=issue.bbox)]
    with suppress(ValidationError):
        return _THINGS.validate_python([{"expected": issue.bbox, "actual": issue.details.get("found")}])
    return [_Thing(expected=issue.bbox)]


def _fate(issue: GateIssue, answer: list[tuple[GateIssue, _Thing]]) -> str:
    """What the gate's next answer says of an issue's things: a key of `_FATES`."""
    things = _things(issue)
    kept = [any(_is_same(issue, thing, *later) for later in answer) for thing in things]
    if any(kept):
        return "kept" if all(kept) else "partly"
    return "changed" if any(thing.covers(later) for thing in things for _, later in answer) else "mended"


def _is_same(issue: GateIssue, thing: _Thing, other: GateIssue, later: _Thing) -> bool:
    """Without keys, a fault is known by its kind and its place. A finding's place moves with the page."""
    if thing.key:
        return thing.key == later.key
    placed = issue.component != "honesty" and (thing.expected or thing.actual)
    there = thing.covers(later) if placed else other.details.get("claim") == issue.details.get("claim")
    return there and _kind(other) == _kind(issue)


def read_timeline(context: RunContext, cell: Cell) -> Timeline:
    """Read a cell's epochs, and publish their files."""
    epochs, case = [_past(context, cell, epoch) for epoch in cell.epochs], cell.key.case
    return Timeline(epochs, context.run.scales.headline, context.sources(case), context.start(case))


def _step(context: RunContext, cell: Cell, epoch: Epoch, call: ToolCall) -> Step:
    if cell.key.case in context.run.withheld or not context.options.epoch_images:
        return Step(call, [])
    folder = context.stored.epoch_dir(cell.key, epoch.number)
    seen, left = (context.images(folder, pictures) for pictures in (call.pictures, [call.after] if call.after else []))
    return Step(call, [*(("It saw", image) for image in seen), *(("The page then", image) for image in left)])


def _past(context: RunContext, cell: Cell, epoch: Epoch) -> PastEpoch:
    run, key, last = context.stored, cell.key, epoch is cell.final
    text = gate = None
    if epoch.artifact and key.case not in run.withheld:
        folder = run.epoch_dir(key, epoch.number)
        text = publish_artifact(context.output, folder, epoch.artifact, run.scrub, printed=last)
        if text is None:
            context.missing(folder, epoch.artifact.main)
    try:
        gate = run.gate_report(key, epoch.number) if epoch.gate and epoch.gate.verdict != "error" else None
    except DamagedRun as error:
        context.stored.note(error)
    score = context.run.epoch_scores.get((key, epoch.number))
    steps = [_step(context, cell, epoch, call) for call in epoch.tool_calls]
    return PastEpoch(epoch, context.renders(cell, epoch), text, score, gate, last and cell.finished, steps)
