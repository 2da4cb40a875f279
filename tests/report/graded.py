"""A run that has all that the current scorer records: fidelity, editability, losses, windows and lacking files."""

from PIL import Image

from tests.support import factory
from vhsite.store.base import Box, CellKey, Usage
from vhsite.store.cells import CellOrigin
from vhsite.store.experiment import Choice, Doubt, ModelProfile, ParentRun
from vhsite.store.files import write_files
from vhsite.store.pictures import store_illustration
from vhsite.store.reader import SEAL, Run
from vhsite.store.scores import Evidence, Finding, Item, Loss, Measure, Metric, Question, Unloaded

SIZE = (1000, 2400)
CASES = [f"p{number}" for number in range(1, 7)]
FIDELITIES = {
    "careful": [0.80, 0.70, 0.75, 0.60, 0.85, 0.65],
    "quick": [0.50, 0.75, 0.70, 0.65, 0.80, 0.62],
    "weak": [0.30, 0.22, 0.25, 0.20, 0.34, 0.21],
}
"""Of final epochs. By trusted score the order is the other way round."""
TRUSTED = {"careful": [1.0, 2.0], "quick": [2.5], "weak": [3.0]}
COSTS = {"careful": 0.10, "quick": 0.02, "weak": 0.05}
GRADED = "runs/graded/cells/p1/careful/r1/index.html"
SIDEBAR = Box(20, 1800, 200, 300)
LINE = Box(16, 40, 120, 12)
METRICS = [
    Metric(id="fidelity", label="Fidelity", kind="headline", maximum=1, description="How close is it?"),
    Metric(id="fidelity_layout", label="Layout", kind="diagnostic", maximum=1, part_of="fidelity"),
    Metric(id="editability", label="Editability", kind="headline", maximum=1, description="Can it be edited?"),
    *factory.METRICS,
    Metric(id="text_recall", label="Text recall", kind="diagnostic", maximum=1),
]


def _story(case, condition, replicate):
    usage = Usage(calls=1, cost_usd=COSTS[condition.id], partial=condition.id == "weak")
    return factory.Story(TRUSTED[condition.id], usage=[usage] * 2)


def _graded(score):
    final = FIDELITIES[score.cell.condition][CASES.index(score.cell.case)]
    values = {"fidelity": final if score.final else 0.1, "fidelity_layout": final / 2, "editability": 0.9}
    if score.cell == CellKey("p3", "weak", 1):
        values["fidelity_layout"] = None
    losses = [
        Loss(metric="fidelity", kind="type size", message="The <b> text is small.", amount=0.01, actual_bbox=LINE),
        Loss(
            metric="fidelity",
            kind="missing graphic",
            message="The sidebar is missing." if score.final else "The whole page is blank.",
            amount=0.2,
            expected_bbox=SIDEBAR,
        ),
        Loss(metric="editability", message="A longer title runs into the text.", amount=0.1, actual_bbox=LINE),
    ]
    findings = [
        Finding(kind="pinned_text", severity="minor", share=0.01, bbox=LINE, message="One label is pinned."),
        Finding(kind="no_landmarks", severity="info", share=0, message="The page has no landmarks."),
    ]
    font = Unloaded(address="https://fonts.invalid/a.css", cause="blocked", remedy="--fetch-assets")
    return score.replace(
        measures=score.measures | {name: Measure(value=value) for name, value in (values | {"text_recall": 1}).items()},
        losses=losses,
        findings=findings if score.cell.case == "p1" else [],
        unloaded=[font] if score.cell == CellKey("p2", "quick", 1) else [],
    )


def _evidence(score, edited):
    """An early epoch fails every check. The final one passes some."""
    items = [
        Item(id=f"t{n}", expected=f"Line {n}", expected_bbox=Box(16, 700 * n, 120, 12), passed=score.final)
        for n in (1, 2, 3)
    ]
    items.append(Item(id="x", expected="", actual="Invented words", actual_bbox=LINE, passed=False, failure="extra"))
    questions = [
        Question(
            id="q1",
            metric="visual",
            question="Is there a <panel> of #336699?",
            expected="yes",
            answer="no",
            passed=False,
        ),
        Question(id="q2", metric="visual", question="Is it dark?", answer="yes", passed=score.final, bbox=LINE),
    ]
    return Evidence(items=items, questions=questions, edited=[edited])


def reseal(folder):
    (folder / SEAL).unlink()
    factory.seal(folder)


def graded_run(runs_dir, run_id="graded", **options):
    """Six cases under `careful` (two epochs), `quick` (two replicates) and `weak`, ranked by fidelity."""
    conditions = [
        factory.condition("weak", model="agent"),
        factory.condition("quick", model="agent", replicates=2),
        factory.condition("careful", model="agent", gate=True, prompts=["base", "verify"]),
    ]
    made = factory.write_run(runs_dir, run_id, cases=CASES, conditions=conditions, story=_story, size=SIZE, **options)
    made.size = None
    made.evaluate(contract=factory.CONTRACT.replace(scorer="gate-score-2"))
    run = Run(made.path)
    evaluation = run.evaluation()
    scores = [_graded(score) for score in evaluation.scores]
    edited, picture = store_illustration("edited.png", Image.new("RGB", (SIZE[0], 200), "grey"), "With more text")
    for score in scores:
        files = {"evidence.json": _evidence(score, edited).to_bytes(), **picture}
        write_files(evaluation.evidence_dir(score), files, durable=False)
    (evaluation.path / "scores.jsonl").write_text("".join(score.model_dump_json() + "\n" for score in scores))
    record = evaluation.record.replace(metrics=METRICS, headline="fidelity")
    (evaluation.path / "evaluation.json").write_bytes(record.to_bytes())
    _describe(run)
    reseal(evaluation.path)
    reseal(run.path)
    return Run(run.path)


def _describe(run):
    """Give the run a sampled model, long prompts, a doubted source and an adopted cell."""
    profile = ModelProfile(model="m-1", temperature=0.3, seed=7, headers_env={"X-Team": "TEAM_SECRET"})
    prompts = {
        name: module.replace(text=module.text + "\n\nA line." * 80, translations={"zh": "一行。\n\n" * 60})
        for name, module in run.record.prompts.items()
    }
    record = run.record.replace(
        experiment=run.record.experiment.replace(models={"agent": profile}),
        prompts=prompts,
        parents=[ParentRun(id="week-1", created=factory.CREATED)],
    )
    (run.path / "run.json").write_bytes(record.to_bytes())
    case = run.cases["p3"].replace(
        choices=[Choice(setting="viewport", value="1000x720", reason="The source is a long capture.")],
        doubts=[Doubt(kind="large_text", message="It may be a retina capture.", remedy="--scale 2")],
    )
    (run.case_dir("p3") / "case.json").write_bytes(case.to_bytes())
    key = CellKey("p4", "weak", 1)
    cell = run.cell(key).replace(origin=CellOrigin(run="week-1", created=factory.CREATED, key=key))
    (run.cell_dir(key) / "cell.json").write_bytes(cell.to_bytes())
