"""Writes the site bench's input: a run of any size, and the same results in Allure's format."""

from __future__ import annotations

import json
import random
import struct
import uuid
import zlib
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from vhsite.resources import bundled
from vhsite.store.base import Box, CellKey, Files, Picture, Usage
from vhsite.store.cells import Artifact, Cell, Epoch
from vhsite.store.experiment import CaseRecord, Condition, Experiment, RunRecord
from vhsite.store.files import sha256, version_of, write_files
from vhsite.store.pictures import store_picture
from vhsite.store.reader import Run
from vhsite.store.scores import (
    Contract,
    EvaluationRecord,
    Evidence,
    Finding,
    Item,
    Loss,
    Measure,
    Metric,
    Question,
    Score,
)
from vhsite.store.seals import seal

PAGES = ("invoice", "slide", "shop", "phone-settings", "article", "notice-zh")
CONDITIONS = [Condition(id=f"method-{n}", name=f"method-{n}", controller="single") for n in range(1, 8)]
WEIGHTS = {"canvas": 0.1, "text_geometry": 0.4, "visual": 0.3, "structure": 0.2}
HEADLINES = ("fidelity", "editability")
CREATED = datetime(2026, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Page:
    html: bytes
    picture: Picture
    files: Files

    @staticmethod
    def bundled(name: str) -> Page:
        folder = bundled("devset") / name
        drawn = store_picture("page.png", (folder / "page_snapshot.png").read_bytes())
        return Page((folder / "src.html").read_bytes(), *drawn)

    def distinct(self, mark: str) -> tuple[Picture, Files]:
        """The picture as a file that no other cell shares: a text chunk goes in before the PNG's last chunk."""
        png, chunk = self.files["page.png"], b"tEXtTitle\0" + mark.encode()
        png = png[:-12] + struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) + png[-12:]
        return self.picture.replace(sha256=sha256(png)), {**self.files, "page.png": png}


def _evidence(rng: random.Random) -> Evidence:
    items = [
        Item(
            id=f"t{line}",
            expected=f"Line {line} of the source, with a few more words",
            expected_bbox=Box(40, 18.0 * line, 300.5, 14),
            actual=f"Line {line} of the source, with a few more words",
            actual_bbox=Box(40 + rng.randrange(30), 18.0 * line, 310.5, 14),
            passed=line % 2 == 0,
            failure=None if line % 2 == 0 else "displaced",
            message="" if line % 2 == 0 else "It is 20 px too far right.",
        )
        for line in range(40)
    ]
    questions = [
        Question(id=f"q{n}", metric="visual", question="Is it blue?", answer="yes", passed=True) for n in range(8)
    ]
    return Evidence(items=items, questions=questions)


def _cell(path: Path, key: CellKey, page: Page, rng: random.Random) -> Score:
    picture, files = page.distinct(key.path)
    code = {"code.html": page.html + f"<!-- {key.path} -->".encode()}
    artifact = Artifact(main="code.html", version=version_of(code), files=list(code), pictures=[picture])
    usage = Usage(calls=1, input_tokens=2000, output_tokens=rng.randrange(9000), cost_usd=rng.random() / 10)
    cell = Cell(key=key, status="ok", epochs=[Epoch(number=1, artifact=artifact, seconds=30, turns=1, usage=usage)])
    own = {f"epochs/1/{name}": data for name, data in (files | code).items()}
    write_files(path / "cells" / key.path, {**own, "cell.json": cell.to_bytes()}, durable=False)
    evidence = {"e1/evidence.json": _evidence(rng).to_bytes()}
    write_files(path / "evaluations/e1/cells" / key.path, evidence, durable=False)
    value, faked = round(rng.uniform(1, 5), 2), 0.2 if rng.random() < 0.2 else 0
    finding = Finding(kind="pinned_text", severity="minor", share=faked, bbox=Box(0, 0, 99, 99), message="Pinned.")
    return Score(
        cell=key,
        epoch=1,
        score=value,
        trusted_score=value * (1 - faked),
        reaches_mark=value >= 4,
        passed=value >= 4,
        verdict="suspect" if faked else "clean",
        weights=WEIGHTS,
        measures={name: Measure(value=value) for name in WEIGHTS}
        | {name: Measure(value=value / 5) for name in HEADLINES},
        losses=[
            Loss(
                metric="fidelity",
                kind="misplaced text",
                message=f"Line {n} is 9 px too low.",
                amount=0.1 / n,
                actual_bbox=Box(40, 18.0 * n, 300, 14),
            )
            for n in range(1, 9)
        ],
        findings=[finding] if faked else [],
    )


def write_run(path: Path, cells: int) -> Run:
    """A sealed run of seven conditions. Each cell has its own render and code, 40 lines, 8 questions and 8 losses."""
    rng, pages = random.Random(0), [Page.bundled(name) for name in PAGES]
    cases = {f"case-{n + 1}": pages[n % len(pages)] for n in range(cells // len(CONDITIONS))}
    scores = []
    for name, page in cases.items():
        picture, files = page.distinct(name)
        case = CaseRecord(id=name, name=name, sha256=picture.sha256, size=len(files["page.png"]), pictures=[picture])
        write_files(path / "cases" / name, {**files, "case.json": case.to_bytes()}, durable=False)
        scores += [_cell(path, CellKey(name, condition.id, 1), page, rng) for condition in CONDITIONS]
    experiment = Experiment(name="bench", task="image_to_code", conditions=CONDITIONS)
    keys = [score.cell for score in scores]
    record = RunRecord(id=path.name, created=CREATED, experiment=experiment, cases=list(cases), cells=keys)
    evaluation = EvaluationRecord(
        id="e1",
        created=CREATED,
        contract=Contract(scorer="bench", maximum=5, pass_mark=4, weights=WEIGHTS, truth="pdf"),
        metrics=[
            *(Metric(id=name, label=name, kind="headline", maximum=1) for name in HEADLINES),
            *(Metric(id=name, label=name, kind="part", maximum=5) for name in WEIGHTS),
        ],
        headline="fidelity",
    )
    records = {
        "run.json": record.to_bytes(),
        "evaluations/e1/evaluation.json": evaluation.to_bytes(),
        "evaluations/e1/scores.jsonl": "".join(score.model_dump_json() + "\n" for score in scores).encode(),
    }
    write_files(path, records, durable=False)
    seal(path)
    seal(path / "evaluations/e1")
    return Run(path)


def write_allure_results(run: Run, folder: Path) -> None:
    """A test result for each cell, with its scores as parameters and its render attached."""
    for key, score in run.evaluation().final_scores.items():
        name = str(uuid.uuid5(uuid.NAMESPACE_URL, key.path))
        result = {
            "uuid": name,
            "historyId": name,
            "name": key.condition,
            "fullName": key.path,
            "status": "passed" if score.passed else "failed",
            "stage": "finished",
            "start": int(CREATED.timestamp() * 1000),
            "stop": int(CREATED.timestamp() * 1000) + 30_000,
            "labels": [{"name": "suite", "value": key.case}],
            "parameters": [{"name": part, "value": str(measure.value)} for part, measure in score.measures.items()],
            "attachments": [{"name": "render", "source": f"{name}-attachment.png", "type": "image/png"}],
        }
        render = (run.epoch_dir(key, 1) / "page.png").read_bytes()
        files = {f"{name}-result.json": json.dumps(result).encode(), f"{name}-attachment.png": render}
        write_files(folder, files, durable=False)
