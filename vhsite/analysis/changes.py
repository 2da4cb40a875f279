"""Compares two runs, or two evaluations of one run, and refuses those that cannot be compared."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from vhsite.analysis.frames import RunFrames
from vhsite.analysis.inference import TIE, Estimate, share
from vhsite.analysis.paired import Comparison, Contrast, Side, compare
from vhsite.analysis.ranking import family, series
from vhsite.errors import UsageError, VhsiteError, suggestion
from vhsite.prose import counted, listed
from vhsite.store.base import CellKey
from vhsite.store.differences import machine_note, method_differences, unlike_cases
from vhsite.store.experiment import Condition
from vhsite.store.reader import Evaluation
from vhsite.store.scores import value_of


class NotComparable(VhsiteError):
    """The two sets of scores do not measure the same thing."""


@dataclass(frozen=True)
class ScoreChange:
    """A cell whose score changed, or that gained or lost its score."""

    key: CellKey
    case: str
    condition: str
    replicate: int
    before: float | None
    after: float | None
    change: float | None
    link: str


@dataclass(frozen=True)
class Changes:
    before: str
    after: str
    comparisons: list[Comparison]
    """After minus before, labelled by condition."""
    means: dict[str, tuple[Estimate, Estimate]]
    """Before and after over the shared cases, by the same labels."""
    not_clean: dict[str, str | None]
    """Likewise, such as `0/28 to 3/28`."""
    moved: list[ScoreChange]
    """Largest first, then those with a score on one side only."""
    contract_changes: list[str]
    notes: list[str]


def between(
    before: RunFrames,
    after: RunFrames,
    metric: str,
    *,
    across_contracts: bool = False,
    skip_cases: Collection[str] = (),
) -> Changes:
    """The changes from one evaluation to another. `across_contracts` lets two of one run differ in method."""
    same_run = before.run.path.resolve() == after.run.path.resolve()
    if across_contracts and not same_run:
        raise UsageError("--across-contracts is for two evaluations of one run. Two runs need the same contract.")
    differences = [d.brief for d in method_differences(_evaluation(before).record, _evaluation(after).record)]
    cases = _shared_cases(before, after, skip_cases)
    if not across_contracts:
        _check_alike(before, after, differences, same_run)
        _check_cases(before, after, cases)
        _check_added(before, after, metric)
    matched = matched_conditions(before, after)
    old, new = before.grid(metric), after.grid(metric)
    old_rows, new_rows = ([grid.row[case] for case in cases] for grid in (old, new))
    earlier, later = (_evaluation(frames).id if same_run else frames.run.id for frames in (before, after))
    contrasts = [
        Contrast(
            Side.of(new, b, name=f"{b.name} in {later}", rows=new_rows),
            Side.of(old, a, name=f"{a.name} in {earlier}", rows=old_rows),
            b.name,
        )
        for a, b in matched
    ]
    unclean = {b.name: [_not_clean(before, a, set(cases)), _not_clean(after, b, set(cases))] for a, b in matched}
    return Changes(
        before=_name(before),
        after=_name(after),
        comparisons=compare(contrasts, metric, before, after),
        means={b.name: (old.estimate(a, old_rows), new.estimate(b, new_rows)) for a, b in matched},
        not_clean={name: " to ".join(one or "-" for one in two) if any(two) else None for name, two in unclean.items()},
        moved=_moves(before, after, metric, set(cases), matched),
        contract_changes=differences,
        notes=list(_notes(before, after, cases, matched, across_contracts and bool(differences))),
    )


def _evaluation(frames: RunFrames) -> Evaluation:
    return frames.evaluation or frames.run.evaluation()


def _name(frames: RunFrames) -> str:
    return f"{frames.run.id}:{_evaluation(frames).id}"


def _not_clean(frames: RunFrames, condition: Condition, cases: set[str]) -> str | None:
    verdicts = [row["verdict"] for row in frames.rows_of[condition.id] if row["verdict"] and row["case_id"] in cases]
    return share(len(verdicts) - verdicts.count("clean"), len(verdicts))


def command(frames: RunFrames, *words: str) -> str:
    """A command line that finds this run from the current folder."""
    folder = frames.run.path.parent
    elsewhere = [] if folder.resolve() == Path("runs").resolve() else ["--runs-dir", str(folder)]
    return shlex.join(["vhsite", *words, *elsewhere])


def _shared_cases(before: RunFrames, after: RunFrames, skip: Collection[str]) -> list[str]:
    names = {case.name for frames in (before, after) for case in frames.run.cases.values()}
    for name in skip:
        if name not in names:
            raise UsageError(f"Neither run has a case '{name}'. {suggestion(name, names)}")
    cases = [key for key, case in after.run.cases.items() if key in before.run.cases and case.name not in skip]
    if not cases:
        raise NotComparable(f"'{before.run.id}' and '{after.run.id}' have no case in common, so nothing can be paired.")
    return cases


def _check_alike(before: RunFrames, after: RunFrames, differences: list[str], same_run: bool) -> None:
    tasks = [frames.run.record.experiment.task for frames in (before, after)]
    if tasks[0] != tasks[1]:
        raise NotComparable(f"'{before.run.id}' is a run of {tasks[0]} and '{after.run.id}' of {tasks[1]}.")
    if before.simulated != after.simulated:
        dry, real = (before, after) if before.simulated else (after, before)
        again = ("run", dry.run.record.experiment.name, "--run-id", f"{dry.run.id}-real", "--confirm")
        fix = again if dry.run.record.simulated else ("reevaluate", "--run", dry.run.id, "--confirm", "--promote")
        raise NotComparable(
            f"{_name(dry)} is simulated and {_name(real)} is real, so their scores cannot be compared. "
            f"Make real ones with:\n  {command(dry, *fix)}"
        )
    earlier, later = _evaluation(before).record, _evaluation(after).record
    old, new = earlier.contract, later.contract
    if not differences:
        return
    message = f"{_name(before)} and {_name(after)} were scored under different contracts ({'; '.join(differences)}). "
    if same_run:
        view = command(after, "compare", _name(before), _name(after), "--across-contracts")
        raise NotComparable(f"{message}To see how that change moved the same artifacts, run:\n  {view}")
    if (earlier.settings, earlier.models, old.scorer) == (later.settings, later.models, new.scorer) and (
        before.run.cases.keys() != after.run.cases.keys()
    ):
        raise NotComparable(f"{message}Their settings agree, but not their cases. {_again(before, after)}")
    # Only the installed scorer can be run, and either evaluation may be by an older one.
    stale = [after, before] if old.scorer != new.scorer else [after]
    fixes = [command(f, "reevaluate", "--run", f.run.id, "--like", _name(before), "--promote") for f in stale]
    raise NotComparable(f"{message}Score them alike with:\n  " + "\n  ".join(fixes))


def _check_added(before: RunFrames, after: RunFrames, metric: str) -> None:
    """An added metric is no part of the contract, so its own version has to agree."""
    old, new = ({own.id: own.version for own in _evaluation(side).record.metrics} for side in (before, after))
    if metric in old and metric in new and old[metric] != new[metric]:
        fix = command(before, "reevaluate", "--run", before.run.id, "--like", _name(after), "--promote")
        raise NotComparable(
            f"'{metric}' had version {old[metric]} in {_name(before)} and {new[metric]} in {_name(after)}. "
            f"Measure them alike with:\n  {fix}"
        )


def _again(before: RunFrames, after: RunFrames) -> str:
    record = after.run.record
    start = ("import", "DIR") if record.origin == "import" else ("run", record.experiment.name)
    again = command(after, *start, "--run-id", f"{after.run.id}-again")
    return f"Make '{after.run.id}' again, from the cases that '{before.run.id}' had:\n  {again}"


def _check_cases(before: RunFrames, after: RunFrames, cases: list[str]) -> None:
    unlike = unlike_cases(before.run, _evaluation(before), after.run, _evaluation(after))
    unpaired = {case: unlike[case] for case in cases if case in unlike}
    if not unpaired:
        return
    named = listed((f"'{after.run.cases[case].name}': {reason}" for case, reason in unpaired.items()), 5)
    message = f"{_name(before)} and {_name(after)} disagree on {counted(len(unpaired), 'case')} ({named}). "
    if len(unpaired) == len(cases):
        raise NotComparable(message + _again(before, after))
    left_out = [
        case for case in after.run.cases if case in before.run.cases and (case in unpaired or case not in cases)
    ]
    skips = [word for case in left_out for word in ("--skip-case", after.run.cases[case].name)]
    rest = command(after, "compare", _name(before), _name(after), *skips)
    raise NotComparable(f"{message}Compare the rest with:\n  {rest}")


def matched_conditions(before: RunFrames, after: RunFrames) -> list[tuple[Condition, Condition]]:
    """Each later condition with the earlier one of its name or, for a new checkpoint, the last one before it."""
    old = {condition.name: condition for condition in before.conditions}
    partners = ((old.get(new.name) or _step_before(new, before, after), new) for new in after.conditions)
    if matched := [(partner, new) for partner, new in partners if partner]:
        return matched
    if len(before.conditions) == len(after.conditions) == 1:
        return [(before.conditions[0], after.conditions[0])]
    raise NotComparable(
        f"'{before.run.id}' and '{after.run.id}' have no condition of the same name. "
        f"Compare the conditions within one run with:\n  {command(after, 'compare', '--run', after.run.id)}"
    )


def _step_before(new: Condition, before: RunFrames, after: RunFrames) -> Condition | None:
    if new.step is None:
        return None
    earlier, later = series(before.conditions), series(after.conditions)
    alone = len(earlier) == len(later) == 1
    own = [old for steps in earlier.values() for old in steps if alone or family(old) == family(new)]
    return next((old for old in reversed(own) if (old.step or 0) <= new.step), None)


def _moves(
    before: RunFrames, after: RunFrames, metric: str, cases: set[str], matched: list[tuple[Condition, Condition]]
) -> list[ScoreChange]:
    partners, moves = {new.id: (old.id, new.name) for old, new in matched}, []
    for key, score in after.scores.items():
        if key.case not in cases or key.condition not in partners:
            continue
        partner, name = partners[key.condition]
        if (previous := before.scores.get(key._replace(condition=partner))) is None:
            continue
        old, new = value_of(previous, metric), value_of(score, metric)
        change = None if old is None or new is None else new - old
        if old != new and (change is None or abs(change) >= TIE * after.top_of(metric)):
            case = after.run.cases[key.case].name
            moves.append(ScoreChange(key, case, name, key.replicate, old, new, change, key.link(after.run.id)))
    return sorted(moves, key=lambda move: (-round(abs(move.change or 0), 9), move.key))


def _notes(
    before: RunFrames, after: RunFrames, cases: list[str], matched: list[tuple[Condition, Condition]], rescored: bool
) -> Iterator[str]:
    if rescored:
        yield "The artifacts are the same and the contracts differ: the changes are the scorer's, not the conditions'."
    if note := machine_note(_evaluation(before).record, _evaluation(after).record):
        yield note
    if left_out := [case.name for key, case in (before.run.cases | after.run.cases).items() if key not in cases]:
        yield f"{counted(len(left_out), 'case')} left out, as skipped or in one run only: {listed(left_out, 5)}."
    for side, frames in enumerate((before, after)):
        paired = {pair[side].id for pair in matched}
        if alone := [condition.name for condition in frames.conditions if condition.id not in paired]:
            yield f"Only in {frames.run.id}, and so not compared: {', '.join(alone)}."
