"""A run as the public may see it: read once, scrubbed, with private cases withheld and damage noted, not raised."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from vhsite.redaction import Scrubber, secrets_of
from vhsite.store.base import CellKey
from vhsite.store.cells import Cell, Epoch, GateReport, ToolCall
from vhsite.store.experiment import CaseRecord
from vhsite.store.files import DamagedRun, read_record
from vhsite.store.reader import Evaluation, Run
from vhsite.store.scores import Evidence, Finding, Promotion, Score
from vhsite.store.slugs import is_safe

PRIVATE = "Withheld: the case is private."


def describe(error: Exception, folder: Path) -> str:
    """An error's message, with its paths made relative to the run's folder."""
    return Scrubber().text(str(error).replace(f"{folder}/", "").replace(f"{folder}\\", "").replace(str(folder), "."))


class PublicRun(Run):
    """Statistics, exports and pages all read this one picture of the run, even while a writer is at work."""

    def __init__(self, path: Path, *, include_private: bool = False) -> None:
        super().__init__(path)
        self.problems: list[str] = []
        self.damaged: set[CellKey] = set()
        self.include_private = include_private
        self._check_plan()
        self._evaluations = self._read_evaluations()
        experiment = self.record.experiment
        profiles = [profile for found in self._evaluations.values() for profile in found.record.models.values()]
        self.scrub = Scrubber(secrets_of([*experiment.models.values(), *profiles], experiment.conditions))
        self.conditions = {condition.id: condition for condition in experiment.conditions}
        self.withheld = {case.id for case in self.cases.values() if case.private and not include_private}
        self._cells = {key: self._read_cell(key) for key in self.record.cells}
        self._promotions = self._read_promotions()
        self._evaluations = {name: found for name, found in self._evaluations.items() if self._has_scores(found)}

    @cached_property
    def cases(self) -> dict[str, CaseRecord]:
        return {case_id: self._read_case(case_id) for case_id in self.record.cases}

    def cell(self, key: CellKey) -> Cell:
        return self._cells[key]

    def cells(self) -> Iterator[Cell]:
        return iter(self._cells.values())

    def plans(self, key: CellKey) -> bool:
        return key in self._cells

    def evaluation_ids(self) -> list[str]:
        return list(self._evaluations)

    def evaluations(self) -> list[PublicEvaluation]:
        return list(self._evaluations.values())

    def promotions(self) -> list[Promotion]:
        return self._promotions or []

    def headline(self) -> PublicEvaluation | None:
        """None when the headline is damaged or not known: another evaluation's scores never stand in for it."""
        if self._promotions is None:
            return None
        names = [promotion.evaluation for promotion in self._promotions[-1:]] or self._stored_ids
        return self._evaluations.get(names[0]) if names else None

    def gate_report(self, key: CellKey, number: int) -> GateReport | None:
        report = None if key.case in self.withheld else super().gate_report(key, number)
        if report is None:
            return None
        issues = [issue.replace(message=self.scrub.quoting(issue.message)) for issue in report.issues]
        return report.replace(feedback=self.scrub.quoting(report.feedback), issues=issues)

    def _check_plan(self) -> None:
        """Ids become paths and addresses, so a manifest that was edited by hand must not choose them freely."""
        cases, conditions = set(self.record.cases), {condition.id for condition in self.record.experiment.conditions}
        if unsafe := sorted(name for name in cases | conditions if not is_safe(name)):
            raise DamagedRun(f"run.json: damaged: {unsafe[0]!r} is not a valid id.")
        if not self.record.cells:
            raise DamagedRun("run.json: damaged: it plans no cell.")
        if any(key.case not in cases or key.condition not in conditions for key in self.record.cells):
            raise DamagedRun("run.json: damaged: it plans a cell whose case or condition it does not list.")

    def _note(self, error: Exception) -> str:
        self.problems.append(describe(error, self.path))
        return self.problems[-1]

    def _read_evaluations(self) -> dict[str, PublicEvaluation]:
        self._stored_ids = [name for name in super().evaluation_ids() if is_safe(name)]
        found = {}
        for name in self._stored_ids:
            try:
                found[name] = PublicEvaluation(self.path / "evaluations" / name, self)
            except DamagedRun as error:
                self._note(error)
        return found

    def _has_scores(self, evaluation: PublicEvaluation) -> bool:
        try:
            if lost := sum(key not in evaluation.final_scores for key in self._cells):
                self.problems.append(
                    f"evaluations/{evaluation.id}/scores.jsonl: it has no line for {lost} of the cells."
                )
        except DamagedRun as error:
            self._note(error)
            return False
        return True

    def _read_promotions(self) -> list[Promotion] | None:
        try:
            promotions = super().promotions()
        except DamagedRun as error:
            self._note(error)
            return None
        if promotions and promotions[-1].evaluation not in self._stored_ids:
            self.problems.append(f"evaluations/{promotions[-1].evaluation}: the promoted evaluation is missing.")
        return promotions

    def _read_case(self, case_id: str) -> CaseRecord:
        try:
            case = read_record(CaseRecord, self.case_dir(case_id) / "case.json").replace(id=case_id)
        except DamagedRun as error:
            self._note(error)
            # Nothing says any longer whether it was private.
            return CaseRecord(id=case_id, name=case_id, sha256="", size=0, private=True)
        if case.private and not self.include_private:
            return case.replace(title="", pictures=[], text=None, details={})
        return case

    def _read_cell(self, key: CellKey) -> Cell:
        try:
            cell = super().cell(key)
        except DamagedRun as error:
            self.damaged.add(key)
            reason = self._note(error)
            return Cell(key=key, status="infrastructure_failure", reason=reason, simulated=self.record.simulated)
        return cell.replace(
            key=key,
            reason=cell.reason and self.words(key, cell.reason),
            epochs=[self._epoch(key, epoch) for epoch in cell.epochs],
            abandoned=[attempt.replace(reason=self.words(key, attempt.reason)) for attempt in cell.abandoned],
        )

    def words(self, key: CellKey, text: str) -> str:
        """Free text about a cell. For a private case it is withheld, since it may quote the content."""
        return PRIVATE if text and key.case in self.withheld else self.scrub.text(text)

    def _epoch(self, key: CellKey, epoch: Epoch) -> Epoch:
        gate = epoch.gate
        return epoch.replace(
            unavailable=epoch.unavailable and self.words(key, epoch.unavailable),
            gate=gate.replace(error=self.words(key, gate.error)) if gate and gate.error else gate,
            notes=list(dict.fromkeys(self.words(key, note) for note in epoch.notes)),
            tool_calls=[self._call(key, call) for call in epoch.tool_calls],
        )

    def _call(self, key: CellKey, call: ToolCall) -> ToolCall:
        arguments = {} if key.case in self.withheld else self.scrub.value(call.arguments)
        seen = call.observation and call.observation.replace(
            answered_by=self.scrub.text(call.observation.answered_by),
            inputs={self.scrub.text(name): digest for name, digest in call.observation.inputs.items()},
        )
        return call.replace(arguments=arguments, result=self.words(key, call.result), observation=seen)


class PublicEvaluation(Evaluation):
    def __init__(self, path: Path, run: PublicRun) -> None:
        super().__init__(path)
        self.id = path.name
        self._run = run

    @cached_property
    def scores(self) -> list[Score]:
        return [self._score(score) for score in super().scores if self._run.plans(score.cell)]

    @cached_property
    def epoch_scores(self) -> dict[tuple[CellKey, int | None], Score]:
        return {(score.cell, score.epoch): score for score in self.scores}

    def evidence(self, score: Score) -> Evidence:
        if score.cell.case in self._run.withheld:
            return Evidence()
        evidence, scrub = super().evidence(score), self._run.scrub
        return evidence.replace(
            questions=[question.replace(reason=scrub.quoting(question.reason)) for question in evidence.questions],
            texts=[p.replace(left=scrub.content(p.left), right=scrub.content(p.right)) for p in evidence.texts],
        )

    def _score(self, score: Score) -> Score:
        run, key = self._run, score.cell
        return score.replace(
            unavailable=score.unavailable and run.words(key, score.unavailable),
            notes=list(dict.fromkeys(run.words(key, note) for note in score.notes)),
            findings=[self._finding(key, finding) for finding in score.findings],
            measures={
                name: measure.replace(reason=run.words(key, measure.reason)) if measure.reason else measure
                for name, measure in score.measures.items()
            },
        )

    def _finding(self, key: CellKey, finding: Finding) -> Finding:
        if key.case in self._run.withheld:
            return finding.replace(message=PRIVATE, cause="", selector=None, crop=None, bbox=None)
        scrub = self._run.scrub
        return finding.replace(message=scrub.quoting(finding.message), cause=scrub.content(finding.cause))
