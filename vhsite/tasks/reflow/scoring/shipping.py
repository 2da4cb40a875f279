"""The shipping gate: four checks, and the decision that follows from them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from vhsite.store.scores import Check, Summary
from vhsite.tasks.reflow.options import JUDGE_PASS
from vhsite.tasks.reflow.scoring.results import EMBEDDED_OCR, LevelResult

FAITHFUL = 0.95


def percent(value: float) -> str:
    return f"{value:z.2%}"


def points(value: float) -> str:
    return f"{100 * value:+z.2f}"


@dataclass(frozen=True)
class Rule:
    label: str
    threshold: str
    passes_at: float
    fails_under: float
    show: Callable[[float], str]

    def check(self, value: float | None, level: LevelResult | None) -> Check:
        """The state is that of the figure. Whether the figure can decide anything is for `decide`."""
        state: Literal["pass", "investigate", "fail", "unavailable"] = "unavailable"
        if level is None:
            note = "This level was not run."
        elif level.gaps or value is None:
            note = f"Incomplete: {'; '.join(level.gaps)}."
        else:
            exact = round(value, 9)  # a mean of 0.8s must not fall short of 0.8
            state = "pass" if exact >= self.passes_at else "fail" if exact < self.fails_under else "investigate"
            note = "Simulated." if level.simulated else f"Read by {level.reader}."
        shown = "unavailable" if value is None else self.show(value)
        return Check(label=self.label, value=shown, threshold=self.threshold, state=state, note=note)


DIFFERENCE = Rule(
    "Accuracy difference",
    "-2 points or more; under -5 is materially worse",
    -0.02,
    -0.05,
    lambda value: f"{points(value)} points",
)
MACRO = Rule("Macro accuracy of reflow", "95% or more", FAITHFUL, FAITHFUL, percent)
JUDGE_MEAN = Rule("Mean judge score", "0.80 or more; investigate from 0.65", 0.8, 0.65, "{:.3f}".format)
PASS_RATE = Rule(f"Judge's pass rate at {JUDGE_PASS}", "80% or more; investigate from 60%", 0.8, 0.6, percent)


def decide(transcribed: LevelResult | None, replayed: LevelResult | None) -> Summary:
    """Only a model's real and complete results count, for or against."""
    first = [
        DIFFERENCE.check(transcribed.difference.mean if transcribed else None, transcribed),
        MACRO.check(transcribed.reflow.macro_accuracy if transcribed else None, transcribed),
    ]
    second = [
        JUDGE_MEAN.check(replayed.reflow.score.mean if replayed else None, replayed),
        PASS_RATE.check(replayed.reflow.pass_rate if replayed else None, replayed),
    ]
    levels = [level for level in (transcribed, replayed) if level]
    by_ocr = transcribed is not None and EMBEDDED_OCR in transcribed.reader
    counted = second if by_ocr else first + second

    def named(state: str) -> str:
        return "; ".join(f"{check.label.lower()} is {check.value}" for check in counted if check.state == state)

    if any(level.simulated for level in levels):
        decision, reason = "no decision", "A dry run decides nothing."
    elif failed := named("fail"):
        decision, reason = "do not ship", f"Reflow fails the shipping gate: {failed}."
    elif by_ocr:
        decision, reason = "no decision", "The embedded OCR read the pages, which says nothing of how a model would."
    elif any(check.state == "unavailable" for check in counted):
        absent = [
            f"{name} was not run" for name, own in (("transcription", transcribed), ("replay", replayed)) if not own
        ]
        gaps = absent + [gap for level in levels for gap in level.gaps]
        decision, reason = "no decision", f"The results are incomplete: {'; '.join(gaps)}."
    elif doubtful := named("investigate"):
        decision, reason = "investigate", f"Reflow falls short of the shipping gate: {doubtful}."
    else:
        decision, reason = "ship", "Reflow passes all four checks of the shipping gate."
    return Summary(decision=decision, reason=" ".join([reason, *map(_finding, levels)]), checks=first + second)


def _finding(level: LevelResult) -> str:
    corpus = "synthetic " if level.synthetic_corpus else ""
    baseline, reflow, count = level.baseline.score.mean, level.reflow.score.mean, level.reflow.score.cases
    if baseline is None or reflow is None:
        return f"The {corpus}{'text blocks' if level.level == 'transcribe' else 'conversations'} lack scores."
    saved = f"{abs(level.token_savings):.0%} {'fewer' if level.token_savings >= 0 else 'more'} image tokens"
    plural = "" if count == 1 else "s"
    if level.level == "replay":
        return f"On {count} {corpus}conversation{plural}, the judge gave reflow {reflow:.2f} of 1, with {saved}."
    return (
        f"On {count} {corpus}text block{plural}, reflow was read with {reflow:.1%} accuracy "
        f"against the baseline's {baseline:.1%}, with {saved}."
    )
