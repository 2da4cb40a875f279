"""Says what may make a run's scores wrong: files that pages lacked, sources in doubt, models that stood in."""

from __future__ import annotations

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from urllib.parse import urlsplit

from vhsite.prose import listed
from vhsite.store.base import CellKey
from vhsite.store.cells import Cell
from vhsite.store.experiment import Doubt
from vhsite.store.history.events import ModelCalled
from vhsite.store.reader import Evaluation, Run
from vhsite.store.scores import FETCH_OPTION, SETUP, Unloaded, remedy_for

NAMED = 4
"""How many hosts, files or cases a sentence names."""

_KINDS = {
    "no_kit": ("asked for files from {} and {were} drawn without the kit.", f"Run {SETUP}."),
    "fetchable": ("asked for files from {} and {were} drawn without them.", f"Use {FETCH_OPTION}."),
    "blocked": (
        "asked for files from other hosts ({}), which were blocked.",
        f"To allow a host, use {FETCH_OPTION} --asset-host HOST.",
    ),
    "failed": ("asked for files that could not be fetched ({}).", "Set options.url_map to stand in for them."),
    "missing": ("asked for local files that are not there ({}).", "Put them beside the page."),
}


@dataclass(frozen=True)
class Caution:
    kind: str
    """`needed`, one of `_KINDS`, `other_model`, or the kind of a source's doubt."""
    message: str
    remedy: str
    cases: tuple[str, ...] = ()
    """The ids of the cases whose source is in doubt."""
    cells: tuple[CellKey, ...] = ()
    """The cells whose final page lacked files."""

    @property
    def sentence(self) -> str:
        return f"{self.message} {self.remedy}"


def cautions(run: Run, evaluation: Evaluation | None) -> list[Caution]:
    """Those about models, then files, then sources. Each names what mends it."""
    return [*_about_models(run), *(_about_files(evaluation) if evaluation else ()), *_about_sources(run)]


def lacking_scores(run: Run, evaluation: Evaluation | None, cells: Iterable[Cell]) -> list[str]:
    """For each kind of score that a run lacks, a sentence with the command that makes it."""
    again = f"vhsite reevaluate --run {shlex.quote(run.id)}"
    resume = f"It is unfinished. To finish it, use: vhsite run --run-id {shlex.quote(run.id)} --resume"
    found = [] if run.complete else [resume]
    if evaluation is None:
        return found or [f"It has no scores. To make them, use: {again} --promote"]
    record = evaluation.record
    if record.unmeasured:
        found.append(f"Its scorer did not measure {listed(record.unmeasured)}. To gain that, use: {again} --promote")
    if record.epochs == "final" and any(len(cell.epochs) > 1 for cell in cells):
        found.append(f"Only final epochs were scored. To score them all, use: {again} --epochs all --promote")
    return found


def _about_models(run: Run) -> Iterator[Caution]:
    answered = Counter((line.profile, line.other_model) for line in run.ledger_lines() if line.other_model)
    # The calls of adopted cells are in the ledger of the run that made them.
    for cell in run.cells() if run.record.parents else ():
        for event in run.events(cell.key) if cell.origin and any(epoch.notes for epoch in cell.epochs) else ():
            if isinstance(call := event.details, ModelCalled) and call.other_model:
                answered[call.profile, call.answered_by or ""] += 1
    for (profile, model), calls in answered.items():
        count = "1 call" if calls == 1 else f"{calls} calls"
        message = f"{model} answered {count} of the profile '{profile}', which asks for another model."
        yield Caution("other_model", message, "Check the profile's model and its server.")


def _about_files(evaluation: Evaluation) -> Iterator[Caution]:
    scores = evaluation.final_scores
    drawn = {key: score.unloaded for key, score in scores.items() if score.unloaded is not None}
    needs = {key: [file for file in files if file.needed] for key, files in drawn.items() if scores[key].unavailable}
    if needed := [file for files in needs.values() for file in files]:
        lacking = listed(dict(Counter(map(_name, needed)).most_common()), NAMED)
        have = "have no score: they need" if len(needs) > 1 else "has no score: it needs"
        message = f"{len(needs)} of {len(drawn)} pages {have} scripts or stylesheets that vhsite lacks ({lacking})."
        option = remedy_for(needed)
        others = {None: "Build them, and import the built folders.", SETUP: f"Run {SETUP}, and import them again."}
        yield Caution("needed", message, others.get(option, f"Use {option}."), cells=tuple(needs))
    for kind, (text, remedy) in _KINDS.items():
        named = {key: sorted({_name(file) for file in files if _kind(file) == kind}) for key, files in drawn.items()}
        cells = tuple(key for key, names in named.items() if names and key not in needs)
        if cells:
            names = Counter(name for key in cells for name in named[key])
            asked = text.format(listed(dict(names.most_common()), NAMED), were="were" if cells[1:] else "was")
            yield Caution(kind, f"{len(cells)} of {len(drawn)} pages {asked}", remedy, cells=cells)


def _kind(file: Unloaded) -> str:
    if file.remedy == SETUP:
        return "no_kit"
    return "fetchable" if file.remedy == FETCH_OPTION else file.cause


def _name(file: Unloaded) -> str:
    host = urlsplit(file.address).netloc if file.cause == "blocked" and file.remedy else ""
    return host or file.address[:80]


def _about_sources(run: Run) -> Iterator[Caution]:
    doubted: dict[str, list[tuple[str, Doubt]]] = defaultdict(list)
    for case in run.cases.values():
        for doubt in case.doubts:
            doubted[doubt.sentence].append((case.id, doubt))
    for found in doubted.values():
        ids, doubt = tuple(case for case, _ in found), found[0][1]
        label = f"{'Cases' if ids[1:] else 'Case'} {listed((run.cases[case].name for case in ids), NAMED)}"
        yield Caution(doubt.kind, f"{label}: {doubt.message}", f"If so, use {doubt.remedy}.", cases=ids)
