"""One identity for a profile and one method for a score decide what may be carried on."""

import pytest

from tests.harness.lab import CALL_USD, Lab, counts_up
from tests.support.slow import slow
from tests.support.standin import StandIn
from vhsite.errors import VhsiteError
from vhsite.executor import Executor
from vhsite.harness.evaluation_request import EvaluationRequest, first_request
from vhsite.harness.survey import survey_workers
from vhsite.models.client import Models
from vhsite.models.meter import MemoryMeter
from vhsite.score.reading import make_bank
from vhsite.source.grounding import bank_key
from vhsite.source.source import Original
from vhsite.store.experiment import CaseRecord, Experiment, ModelProfile
from vhsite.store.files import write_files
from vhsite.store.reader import Run
from vhsite.store.seals import verify


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path, a=1, b=1)


@slow
def test_scoring_that_is_resumed_under_another_scorer_starts_again(lab):
    lab.fault("hang-score-b")
    process = lab.spawn(*lab.start())
    lab.hanging()
    process.kill()
    process.communicate()
    assert "(evaluation) 1 " in " ".join(lab.resume("--estimate-only").stdout.split())
    lab.env["TOY_SCORER"] = "2"
    lab.resume()
    assert lab.scores() == {"a": 2.5, "b": 2.5} and not (lab.path / "pending").exists()


@slow
def test_resuming_carries_on_from_a_promotion_and_takes_a_new_speed_and_price(lab):
    with StandIn(counts_up) as server:
        lab.env |= server.environment()
        lab.vhsite(*lab.start("asker"), "--confirm", "--max-cost", "0.105", code=1)
        lab.vhsite("reevaluate", "--run", "r", "--set", "evaluation.maximum=10", "--promote", "--workers", "1")
        assert "models.agent.effort" in lab.resume("--set", "models.agent.effort=low", code=1).stderr
        changes = ("--set", "models.agent.concurrency=2", "--set", "models.agent.price.output=2000")
        lab.resume("--confirm", "--max-cost", "0.32", *changes)
    assert lab.scores() == {"a": 10, "b": 10}
    assert sorted(cell.usage.cost_usd for cell in lab.run.cells()) == pytest.approx([CALL_USD, 2 * CALL_USD])


def test_a_worker_with_its_own_copy_of_an_evaluations_file_is_refused(tmp_path, monkeypatch):
    for name in ("worker", "coordinator"):
        write_files(tmp_path / name, {"site.css": f"/* {name} */".encode()})
    settings = {"url_map": {"https://example.org/site.css": "site.css"}}
    experiment = Experiment(name="e", task="image_to_code", conditions=[], evaluation=settings)
    monkeypatch.chdir(tmp_path / "worker")
    with Executor(1) as executor:
        executor.submit(int).result()
        monkeypatch.chdir(tmp_path / "coordinator")
        with pytest.raises(VhsiteError, match="same copy of each file"):
            survey_workers(executor, experiment, [], first_request(experiment, True))


@pytest.mark.parametrize(
    ("role", "settings", "change"),
    [
        ("judge", {"visual": "model"}, {"base_url": "http://127.0.0.1:2"}),
        ("grounding", {"truth": "model"}, {"effort": "low"}),
    ],
)
def test_the_contract_follows_the_identity_of_each_model_that_takes_part(role, settings, change):
    def contract_id(**keys):
        models = {role: ModelProfile(model="one-name", **keys)}
        request = EvaluationRequest(
            task="image_to_code", settings=settings, models=models, simulated=False, epochs="all"
        )
        return request.evaluator().method().id

    assert contract_id() == contract_id(concurrency=1, description="Mine.") != contract_id(**change)


def test_a_bank_that_was_grounded_with_another_effort_has_another_key():
    def key(**keys):
        models = Models({"grounding": ModelProfile(model="one-name", **keys)}, MemoryMeter())
        return bank_key(Original(CaseRecord(id="a", name="a", sha256="", size=0), {}), make_bank, models, ["grounding"])

    assert key() == key(timeout=5) != key(effort="low")


def test_a_promoted_evaluation_keeps_the_curves_by_epoch(tmp_path):
    lab = Lab(tmp_path, a=3)
    lab.vhsite(*lab.start())
    lab.vhsite("reevaluate", "--run", "r", "--promote", "--workers", "1")
    assert [score.epoch for score in lab.run.evaluation().scores] == [1, 2, 3]


@slow
def test_a_gate_bank_and_scores_from_another_installation_serve_neither_a_resumed_nor_a_grown_run(tmp_path):
    lab = Lab(tmp_path, a=3)
    lab.env["TOY_ORACLE"] = "1"
    lab.vhsite(*lab.start(), "--run-id", "old")
    lab.fault("gate-a-1", times=99)
    lab.vhsite(*lab.start(), code=1)
    lab.fault("gate-a-1", times=0)
    del lab.env["TOY_ORACLE"]
    lab.resume()
    assert len(lab.cell("a").epochs) == 3 and verify(lab.path) == []
    grown = lab.vhsite(*lab.start(), "--run-id", "grown", "--reuse", "old", "--replicates", "2")
    assert [len(cell.epochs) for cell in Run(tmp_path / "runs/grown").cells()] == [1, 3]
    assert "are scored again" in grown.stderr
