"""Runs that have views of their own: checkpoints with an added metric, and an agent that repairs a page."""

from tests.report.graded import reseal
from tests.support import factory
from vhsite.store.base import Box, CellKey
from vhsite.store.cells import Artifact, GateIssue, GateReport, ToolCall
from vhsite.store.files import version_of, write_files
from vhsite.store.reader import Run
from vhsite.store.scores import Measure, Metric

STEPS = {0: 1.0, 500: 2.5, 1000: 3.5, 2000: 3.0}
AGENT = "runs/repair/cells/page/agent/r1/index.html"
COMPONENT = "runs/repair/cells/page/react/r1/index.html"
TITLE, PRICE, LOGO = Box(16, 40, 120, 12), Box(16, 100, 60, 12), Box(200, 150, 40, 40)


def _rescore(run, metrics, measures, **changes):
    evaluation = run.evaluation()
    scores = [score.replace(measures=score.measures | measures(score)) for score in evaluation.scores]
    (evaluation.path / "scores.jsonl").write_text("".join(score.model_dump_json() + "\n" for score in scores))
    record = evaluation.record.replace(metrics=[*metrics, *factory.METRICS], **changes)
    (evaluation.path / "evaluation.json").write_bytes(record.to_bytes())
    reseal(evaluation.path)
    reseal(run.path)


def checkpoint_run(runs_dir):
    """Four steps on six cases. Closeness, a second figure, rises with the trusted score."""
    conditions = [factory.condition(f"step-{step}", step=step) for step in STEPS]
    made = factory.make_run(
        runs_dir,
        "steps",
        conditions=conditions,
        story=lambda case, condition, _: factory.Story([STEPS[condition.step] + case * (1 + condition.step % 7) / 16]),
        title="Calls to /v1/orders",
    )
    metrics = [
        Metric(id="closeness", label="Closeness", kind="headline", maximum=1),
        Metric(id="words", label="Words", kind="added"),
    ]
    values = {"closeness": lambda score: score.score / 5, "words": lambda score: 40}
    _rescore(Run(made.path), metrics, lambda score: {name: Measure(value=of(score)) for name, of in values.items()})


def _issue(kind, box, message, *more):
    faults = [{"key": f"{kind} {at}", "expected": [*at], "actual": [*at._replace(y=at.y + 9)]} for at in (box, *more)]
    return GateIssue(component="geometry", message=message, bbox=box, details={"kind": kind, "faults": faults})


def repair_run(runs_dir):
    """One case with a starting page. An agent mends some faults and is stuck; a component does harm."""
    conditions = [factory.condition("agent", model="agent", gate=True), factory.condition("react", model="agent")]
    stories = {"agent": factory.Story([3.70, 3.80]), "react": factory.Story([1.0])}
    made = factory.make_run(
        runs_dir, "repair", cases=["page"], conditions=conditions, story=lambda _, one, __: stories[one.id]
    )
    run = Run(made.path)
    picture, files = factory.picture("start.png", "page/start")
    code = {"start/code.html": b"<h1>Broken</h1>\n"}
    start = Artifact(main="start/code.html", version=version_of(code), files=list(code), pictures=[picture])
    record = {"case.json": run.cases["page"].replace(start=start).to_bytes()}
    write_files(run.case_dir("page"), files | code | record, durable=False)
    _follow(run, CellKey("page", "agent", 1))
    _make_component(run, CellKey("page", "react", 1))
    before = Metric(id="start_fidelity", label="Fidelity of the start", kind="part", part_of="repair", maximum=1)
    metrics = [Metric(id="repair", label="Repair", kind="headline", maximum=1), before]

    def measures(score):
        return {"repair": Measure(value=(score.score - 2) / 4), before.id: Measure(value=0.5)}

    _rescore(run, metrics, measures, headline="repair")


def _follow(run, key):
    cell = run.cell(key)
    first, last = cell.epochs
    seen, files = factory.picture("step-1.png", "page/seen")
    calls = [
        ToolCall(number=1, name="diff", result="The title is low.", pictures=[seen]),
        ToolCall(number=2, name="write", arguments={"html": "<h1>Title</h1>"}, after=first.pictures[0]),
    ]
    epochs = [
        first.replace(tool_calls=calls, closing="I could not find the <logo>."),
        last.replace(stuck="Two epochs mended nothing.", last=True),
    ]
    (run.cell_dir(key) / "cell.json").write_bytes(cell.replace(epochs=epochs).to_bytes())
    missing = _issue("missing graphic", LOGO, "[200, 150, 40, 40] The logo is missing. See also [1, 2, 3, 4].")
    said = [
        [_issue("misplaced text", TITLE, "The title is low."), _issue("text size", PRICE, "It is small."), missing],
        [_issue("text colour", PRICE, "It is pale."), missing.replace(message="The logo is still missing.")],
    ]
    said[0].append(_issue("typeface", LOGO, "Two lines have serifs.", TITLE))
    said[1].append(_issue("typeface", LOGO, "One line has serifs."))
    for number, issues in enumerate(said, 1):
        report = GateReport(accepted=False, feedback="Mend these.", issues=issues)
        write_files(run.epoch_dir(key, number), files | {"gate.json": report.to_bytes()}, durable=False)


def _make_component(run, key):
    cell, files = run.cell(key), {"App.jsx": b"export default () => <h1>Title</h1>", "App.css": b"h1 {}"}
    write_files(run.epoch_dir(key, 1), files, durable=False)
    artifact = cell.final.artifact.replace(main="App.jsx", files=[*files, "code.html"])
    (run.cell_dir(key) / "cell.json").write_bytes(
        cell.replace(epochs=[cell.final.replace(artifact=artifact)]).to_bytes()
    )
