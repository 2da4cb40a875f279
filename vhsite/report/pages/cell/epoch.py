"""The record of each epoch: what it spent, its tool calls, what it changed, and what the gate said."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

from vhsite.report import formats
from vhsite.report.pages.cell.evidence import STATES
from vhsite.report.pages.cell.history import EpochHistory, PastEpoch
from vhsite.report.pages.context import RunContext
from vhsite.report.site.diffs import DiffLine, line_diff
from vhsite.report.views.parts import Fact, Flag, Notice, flag, known
from vhsite.report.views.results import cost_text, score_warnings
from vhsite.store.base import Usage
from vhsite.store.cells import Cell, Claim, Epoch, GateReport, GateVerdict, ToolCall

_GATE_FLAGS = {
    "accepted": flag("accepted", "passed"),
    "rejected": flag("rejected"),
    "error": flag("gate error", "failed"),
}
_GATE_TITLES = {"accepted": "The gate accepted it", "rejected": "The gate rejected it", "error": "The gate failed"}
_BRIEF = 120
"""Characters of a call's arguments that its folded line holds."""


class ToolCallView(NamedTuple):
    anchor: str
    number: int
    name: str
    brief: str
    flags: list[Flag]
    duration: str
    facts: list[Fact]


class DiffView(NamedTuple):
    title: str
    tally: str
    lines: list[DiffLine]
    remark: str


class GateRow(NamedTuple):
    state: str
    text: str
    tag: str


class GateList(NamedTuple):
    name: str
    title: str
    tally: str
    rows: list[GateRow]


class GateView(NamedTuple):
    title: str
    error: str | None
    lost: bool
    feedback: str
    lists: list[GateList]


class EpochView(NamedTuple):
    anchor: str
    number: int
    title: str
    flags: list[Flag]
    brief: str
    unfolded: bool
    picture: str | None
    blank: str
    comparable: bool
    notices: list[Notice]
    facts: list[Fact]
    notes: list[str]
    calls_title: str
    calls: list[ToolCallView]
    changes: DiffView | None
    gate: GateView | None


def epoch_views(
    context: RunContext, cell: Cell, history: EpochHistory, best: PastEpoch | None, *, comparable: bool
) -> list[EpochView]:
    """The epoch that a reader sees unfolded is the last that changed the artifact, or else simply the last."""
    several, diffs = len(history.epochs) > 1, _diffs(history)
    changed = [number for number, diff in diffs.items() if diff.lines]
    unfolded = (changed or [past.number for past in history.epochs])[-1:]
    blank = "Withheld" if cell.key.case in context.run.withheld else "The snapshot is unavailable"
    views = []
    for past in history.epochs:
        epoch, diff = past.epoch, diffs.get(past.number)
        view = EpochView(
            anchor=f"epoch-{past.number}",
            number=past.number,
            title=": ".join(filter(None, [f"Epoch {past.number}", formats.words(epoch.label)])),
            flags=epoch_flags(past, best),
            brief=_brief(epoch, diff),
            unfolded=past.number in unfolded,
            picture=past.images[0].url if several and past.images else None,
            blank=blank if several else "",
            comparable=comparable,
            notices=_notices(epoch),
            facts=(_scores(context, past) if several else []) + _spending(epoch),
            notes=list(dict.fromkeys(epoch.notes)),
            calls_title=formats.count(len(epoch.tool_calls), "tool call"),
            calls=[_call(past.number, call) for call in epoch.tool_calls],
            changes=diff,
            gate=_gate(epoch.gate, past.gate, past.number) if epoch.gate else None,
        )
        views.append(view)
    return views


def epoch_flags(past: PastEpoch, best: PastEpoch | None) -> list[Flag]:
    flags = [_GATE_FLAGS[past.epoch.gate.verdict]] if past.epoch.gate else []
    flags += score_warnings(past.score)
    if past.epoch.ended not in ("natural", "unknown"):
        flags.append(flag(formats.words(past.epoch.ended), "suspect"))
    if past is best:
        flags.append(flag("best"))
    if past.final:
        flags.append(flag("final"))
    return flags


def _diffs(history: EpochHistory) -> dict[int, DiffView]:
    """What each epoch changed since the latest one before it that has a text."""
    texts = [(past.number, past.text.text) for past in history.epochs if past.text]
    views = {}
    for (before, old), (number, new) in pairwise(texts):
        title, diff = f"Changes since epoch {before}", line_diff(old, new)
        if diff is None:
            views[number] = DiffView(title, "", [], "The files are too long to compare.")
        elif not diff.lines:
            views[number] = DiffView(title, "", [], "No line changed.")
        else:
            remark = f"{formats.count(diff.omitted, 'more line')} of changes not shown." if diff.omitted else ""
            views[number] = DiffView(title, f"+{diff.added} −{diff.removed} lines", diff.lines, remark)
    return views


def _brief(epoch: Epoch, diff: DiffView | None) -> str:
    return formats.joined(
        diff and diff.tally,
        epoch.gate and epoch.gate.issues and formats.count(epoch.gate.issues, "issue"),
        epoch.tool_calls and formats.count(len(epoch.tool_calls), "call"),
        epoch.seconds is not None and formats.duration(epoch.seconds),
    )


def _notices(epoch: Epoch) -> list[Notice]:
    if epoch.artifact is None:
        return [Notice("The snapshot is unavailable.", epoch.unavailable or "")]
    if epoch.artifact.fault:
        return [Notice("", f"It could not be drawn: {formats.words(epoch.artifact.fault)}.", tone="bad")]
    return []


def _scores(context: RunContext, past: PastEpoch) -> list[Fact]:
    if past.score is None or past.score.score is None:
        return []
    facts = []
    for scale in context.scales.leading:
        parts = (f"{part.label.lower()} {part.shown(past.score)}" for part in context.scales.parts_of(scale))
        facts.append(Fact(scale.label, formats.joined(scale.shown(past.score), *parts)))
    kinds = dict.fromkeys(finding.kind for finding in past.score.findings if finding.severity != "info")
    return facts + known({"Findings": ", ".join(map(formats.words, kinds))})


def _spending(epoch: Epoch) -> list[Fact]:
    time = formats.joined(
        "not recorded" if epoch.seconds is None else formats.duration(epoch.seconds),
        epoch.turns and formats.count(epoch.turns, "turn"),
        epoch.gate and epoch.gate.seconds is not None and f"{formats.duration(epoch.gate.seconds)} more in the gate",
        epoch.attempt > 1 and f"attempt {epoch.attempt}",
    )
    facts = [Fact("Time", time), Fact("Tokens", _tokens(epoch.usage))]
    if epoch.gate and epoch.gate.usage.calls:
        facts.append(Fact("The gate’s tokens", _tokens(epoch.gate.usage)))
    return facts


def _tokens(usage: Usage | None) -> str:
    if usage is None:
        return "not recorded"
    if not (usage.calls or usage.processed_input or usage.partial):
        return "none: no model was called"
    least = "at least " if usage.partial else ""
    read = f"{least}{usage.processed_input:,} in"
    if usage.processed_input != usage.input_tokens:
        read += f" ({usage.cache_read_tokens:,} read from the cache, {usage.cache_write_tokens:,} written to it)"
    return formats.joined(read, f"{least}{usage.output_tokens:,} out", cost_text(usage))


def _call(epoch: int, call: ToolCall) -> ToolCallView:
    flags = [flag("error", "failed")] if call.is_error else []
    facts = [Fact(name, formats.plain(value)) for name, value in call.arguments.items()]
    facts.append(Fact("Result", call.result or formats.DASH))
    if call.found is not None:
        facts.append(Fact("Found", str(call.found)))
    if seen := call.observation:
        flags.append(flag(formats.words(seen.admission), "passed" if seen.admission == "admitted" else "failed"))
        flags += [flag("stale", "suspect")] if seen.stale else []
        inputs = [f"{name} {digest[:10]}" for name, digest in seen.inputs.items()]
        version = seen.artifact_version and f"artifact {seen.artifact_version[:10]}"
        facts.append(Fact("Answered by", formats.joined(seen.answered_by, *inputs, version)))
    brief = formats.plain(call.arguments)[:_BRIEF] if call.arguments else ""
    anchor = f"epoch-{epoch}-call-{call.number}"
    return ToolCallView(anchor, call.number, call.name, brief, flags, formats.duration(call.seconds), facts)


def _gate(verdict: GateVerdict, report: GateReport | None, epoch: int) -> GateView:
    title = _GATE_TITLES[verdict.verdict] + (f" after {verdict.tries} tries" if verdict.tries > 1 else "")
    if report is None:
        return GateView(title, verdict.error, not verdict.error, "", [])
    issues = [GateRow("no", issue.message, formats.words(issue.component)) for issue in report.issues]
    claims = [GateRow(STATES[claim.holds], claim.text, _age(claim, epoch)) for claim in report.claims]
    holding = sum(bool(claim.holds) for claim in report.claims)
    lists = [
        GateList("issues", formats.count(len(issues), "issue"), "", issues),
        GateList("claims", "The claim bank", f"{holding} of {len(claims)} hold", claims),
    ]
    return GateView(title, verdict.error, False, report.feedback, [listed for listed in lists if listed.rows])


def _age(claim: Claim, epoch: int) -> str:
    if not claim.since_epoch:
        return ""
    return "new" if claim.since_epoch == epoch else f"since epoch {claim.since_epoch}"
