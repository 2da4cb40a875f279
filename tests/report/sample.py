"""The runs that the report's tests share, and ways to change a stored run."""

import json

from click.testing import CliRunner

from tests.report.graded import graded_run
from tests.report.studies import checkpoint_run, repair_run
from tests.support import factory
from vhsite.cli import main
from vhsite.store.base import CellKey, Table
from vhsite.store.cells import Artifact
from vhsite.store.files import version_of, write_files
from vhsite.store.reader import Run
from vhsite.store.scores import Calibration, Check, Contract, Evidence, Question, Summary, TextPair

ODD = '<img src=x onerror="window.ran=1"> & 发票'
CELL = "runs/main/cells/case-2/H1P0/r1/index.html"
TALL = "runs/tall/cells/page/A/r1/index.html"
HACKED = "runs/main/cells/case-1/pinned/r1/index.html"
TEXT_CELL = "runs/text/cells/case-1/packed/r1/index.html"


def vhsite(*words):
    """Runs the command in this process, which already has pandas and the templates loaded."""
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def plain_run(runs_dir, run_id="plain", **options):
    """One case, `page`, under the conditions A and B."""
    options = {
        "cases": ["page"],
        "conditions": [factory.condition("A"), factory.condition("B")],
        "story": lambda *_: factory.Story([3.0]),
        **options,
    }
    return factory.make_run(runs_dir, run_id, **options)


def edit(path, change):
    """Change a stored JSON file in place."""
    value = json.loads(path.read_text())
    change(value)
    path.write_text(json.dumps(value))


def replace_artifact(run, key, files, main="code.html"):
    cell = run.cell(key)
    write_files(run.epoch_dir(key, 1), files, durable=False)
    artifact = Artifact(main=main, version=version_of(files), files=list(files), pictures=cell.final.artifact.pictures)
    changed = cell.replace(epochs=[cell.final.replace(artifact=artifact)])
    (run.cell_dir(key) / "cell.json").write_bytes(changed.to_bytes())


def text_run(runs_dir, run_id="text", private=False):
    """A task whose artifacts are text, on a scale of 0 to 1, with no audit and a checklist."""
    made = factory.write_run(
        runs_dir,
        run_id,
        cases=2,
        conditions=[factory.condition("lines"), factory.condition("packed")],
        story=lambda *_: factory.Story([0.987]),
        private=private,
    )
    summary = Summary(
        decision="investigate",
        reason="The judge's mean is low.",
        checks=[Check(label="Judge mean", value="0.70", threshold="0.80 or more", state="investigate")],
        tables=[Table(title="Savings", columns=["Rendering", "Images"], rows=[["packed", 2]])],
        downloads=["l1.md"],
    )
    made.evaluate(contract=Contract(scorer="text-1", maximum=1, pass_mark=0.75, truth="text"), summary=summary)
    run = Run(made.path)
    evaluation = run.evaluation()
    (evaluation.path / "l1.md").write_text("The QUICK brown fox was misread.")
    scores = [score.replace(verdict=None, measures={}) for score in evaluation.scores]
    (evaluation.path / "scores.jsonl").write_text("".join(score.model_dump_json() + "\n" for score in scores))
    for case in run.record.cases:
        (run.case_dir(case) / "source.txt").write_text("The QUICK brown fox")
        edit(run.case_dir(case) / "case.json", lambda record: record.update(text="source.txt"))
    for score in scores:
        replace_artifact(run, score.cell, {"reply.txt": b"The QUICK br0wn fox"}, "reply.txt")
        pair = TextPair(
            title="Transcription",
            left_label="Source",
            left="The QUICK brown fox",
            right_label="Read",
            right="The QUICK br0wn fox",
        )
        judged = Question(id="j", metric="judge", question="Alike?", answer="0.9", passed=True, reason="QUICK is kept.")
        (evaluation.evidence_dir(score) / "evidence.json").write_bytes(
            Evidence(texts=[pair], questions=[judged]).to_bytes()
        )
    return run


def write_samples(runs_dir):
    factory.make_run(
        runs_dir, "main", cases=12, evaluations=2, notes=f"# Aim\nSome **bold** {ODD} ![a](https://a.invalid/a.png)"
    )
    conditions = [factory.condition(ODD, replicates=2), factory.condition("B", input="PDF", prompts=["base", "verify"])]
    dry = plain_run(runs_dir, "dry", simulated=True, cases=[ODD], conditions=conditions, title=ODD)
    edit(dry.path / "run.json", lambda record: record["prompts"]["verify"].update(translations={}))
    plain_run(runs_dir, "tall", size=(1000, 4000))
    factory.write_run(runs_dir, "fresh", cases=1)
    text_run(runs_dir)
    graded_run(runs_dir)
    checkpoint_run(runs_dir)
    repair_run(runs_dir)
    (plain_run(runs_dir, "broken").path / "run.json").write_text("{")
    table = Table(title="Forgeries caught", columns=["Kind", "Caught"], rows=[["pinned", "20/20"]])
    calibration = Calibration(
        id="c1", created=factory.CREATED, task="image_to_code", title="The scorer", tables=[table]
    )
    write_files(runs_dir, {"_calibration/c1.json": calibration.to_bytes()}, durable=False)


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


KEY = CellKey("page", "A", 1)
