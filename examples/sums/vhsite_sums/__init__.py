"""A whole vhsite task in one file: the model adds two numbers, and scores 1 when it is right."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydantic import JsonValue

from vhsite.harness.evaluator import Evaluator, Graded, Subject
from vhsite.harness.protocols import CaseLoaders, CaseSource, CellContext, CellSetup, NewCase, Snapshot
from vhsite.harness.task import Task
from vhsite.models.client import Models
from vhsite.models.messages import Request, Text
from vhsite.models.meter import Workload
from vhsite.store.experiment import CaseRecord, Condition, Experiment
from vhsite.store.files import sha256
from vhsite.store.scores import Evidence, Grade, Method, Provenance, TextPair

PROBLEMS = {"small": (2, 2), "carry": (58, 67), "large": (90417, 38695)}


def make_case(name: str, a: int, b: int) -> NewCase:
    question = f"What is {a} + {b}? Reply with the number alone.".encode()
    record = CaseRecord(id=name, name=name, sha256=sha256(question), size=len(question), text="question.txt")
    return NewCase(record, {"question.txt": question, "truth.txt": str(a + b).encode()})


@dataclass
class Workbench:
    context: CellContext

    def briefing(self, epoch: int, feedback: str | None) -> list[Text]:
        return [Text((self.context.case.folder / "question.txt").read_text("utf-8"))]

    def take_reply(self, text: str) -> None:
        (self.context.workspace / "answer.txt").write_text(text, "utf-8")

    def snapshot(self) -> Snapshot | None:
        path = self.context.workspace / "answer.txt"
        return Snapshot(path.name, {path.name: path.read_bytes()}) if path.exists() else None

    def simulate(self, request: Request) -> list[Text]:
        return [Text("4")]


class ExactMatch(Evaluator):
    def method(self, cases: Sequence[CaseRecord] = ()) -> Method:
        return Method(scorer="exact-1", maximum=1, pass_mark=1)

    def provenance(self, bank: Path) -> Provenance:
        return {"truth": "arithmetic"}

    def score(self, subject: Subject) -> Graded:
        truth = (subject.case.folder / "truth.txt").read_text("utf-8")
        answer = (subject.work.folder / "answer.txt").read_text("utf-8").strip() if subject.work else ""
        right = answer == truth
        grade = Grade(score=float(right), trusted_score=float(right), reaches_mark=right, passed=right)
        texts = TextPair(title="The sum", left_label="Truth", left=truth, right_label="Answer", right=answer)
        return Graded(grade, Evidence(texts=[texts]))


class Sums(Task):
    folder = Path(__file__).parent

    def cases(self, source: CaseSource) -> CaseLoaders:
        return {name: partial(make_case, name, *numbers) for name, numbers in PROBLEMS.items()}

    def inputs(self, condition: Condition, path: str) -> bool:
        return path != "truth.txt"

    def open(self, context: CellContext) -> CellSetup:
        return CellSetup(Workbench(context))

    def evaluator(self, settings: Mapping[str, JsonValue], models: Models) -> Evaluator:
        return ExactMatch()

    def estimate(self, case: CaseRecord, condition: Condition, experiment: Experiment) -> Sequence[Workload]:
        return [Workload("agent", calls=(1, 1), input_tokens=(20, 40), output_tokens=(2, 500))]
