import json
import shutil

import pytest

from tests.support.command import rows, vhsite
from tests.support.slow import slow
from tests.support.small_case import PAGE, devset
from tests.support.standin import StandIn
from vhsite import browser
from vhsite.errors import VhsiteError
from vhsite.harness.evaluator import Subject, Work
from vhsite.harness.protocols import Case
from vhsite.models.client import Models
from vhsite.models.meter import MemoryMeter
from vhsite.score.reading import read_source
from vhsite.source.banks import Bank
from vhsite.source.loading import case_from_file
from vhsite.store.cells import Artifact
from vhsite.store.experiment import Condition
from vhsite.store.files import write_files
from vhsite.store.scores import Contract
from vhsite.tasks.image_to_code.evaluator import BANK, GateScore
from vhsite.tasks.image_to_code.task import ImageToCode

NO_MODELS = Models({}, MemoryMeter(confirmed=False))


@pytest.fixture(scope="module")
def original():
    return case_from_file(devset() / "ferry")


@pytest.fixture
def case(original, tmp_path):
    write_files(tmp_path / "case", original.files, durable=False)
    return Case(original.record, tmp_path / "case")


def evaluated(evaluator, case, html):
    """The grade of a page, or of no page, and the contract, as a run gets them."""
    bank, folder = case.folder.with_name("bank"), case.folder.with_name("work")
    write_files(bank, evaluator.freeze(case, None), durable=False)
    write_files(folder, {"code.html": (html or "").encode()}, durable=False)
    work = Work(Artifact(main="code.html", version="", files=["code.html"]), folder) if html else None
    condition = Condition(id="c", name="c", controller="single")
    grade = evaluator.score(Subject(case, bank, condition, None, work)).grade
    return grade, Contract.of(evaluator.method(), [evaluator.provenance(bank)])


def test_a_cell_without_a_page_scores_zero_with_no_verdict(case):
    grade, _ = evaluated(GateScore({}, NO_MODELS), case, None)
    assert (grade.score, grade.trusted_score, grade.verdict) == (0, 0, None)
    assert (grade.partial, grade.passed, grade.fault) == (False, False, "page_missing")


def test_the_contract_names_the_truth_of_its_banks_and_keeps_its_id(case):
    auto, ocr = GateScore({}, NO_MODELS), GateScore({"truth": "ocr"}, NO_MODELS)
    found = [evaluated(each, case, None)[1] for each in (auto, ocr)]
    assert [(contract.truth, contract.id) for contract in found] == [
        ("dom", auto.method().id),
        ("ocr", ocr.method().id),
    ]
    assert auto.method().id != ocr.method().id
    assert Contract.of(ocr.method(), [{"truth": "dom"}, {"truth": "ocr"}]).truth == "dom+ocr"


def test_a_mapped_url_is_served_and_changes_the_contract(case, tmp_path):
    head, rest = PAGE.split("<style>")
    css, body = rest.split("</style>")
    (tmp_path / "site.css").write_text(css)
    settings = {"truth": "ocr", "url_map": {"https://cdn.invalid/site.css": str(tmp_path / "site.css")}}
    page = f'{head}<link rel=stylesheet href="https://cdn.invalid/site.css">{body}'
    grade, contract = evaluated(GateScore(settings, NO_MODELS), case, page)
    assert grade.score == 5
    assert contract.id != GateScore({"truth": "ocr"}, NO_MODELS).method().id


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"trut": "ocr"}, "Did you mean 'truth'"),
        ({"truth": "model"}, "models.grounding"),
        ({"visual": "model"}, "judge"),
    ],
)
def test_wrong_settings_are_refused_at_once(settings, message):
    with pytest.raises(VhsiteError, match=message):
        GateScore(settings, NO_MODELS)


@pytest.fixture
def with_model(case, monkeypatch):
    """Grades the reference with a stand-in that always gives one reply."""

    def grade(settings, reply):
        with StandIn(lambda seen: reply) as server:
            for name, value in server.environment().items():
                monkeypatch.setenv(name, value)
            models = Models({"grounding": server.profile(), "judge": server.profile()}, MemoryMeter())
            evaluator = GateScore(settings, models)
            assert evaluator.estimate(case.record, {"condition": 2})
            return evaluated(evaluator, case, PAGE)

    return grade


def test_a_model_can_be_the_truth(original, with_model):
    found = [
        {"text": line.text, "left": line.box.x, "top": line.box.y, "right": line.box.right, "bottom": line.box.bottom}
        for line in read_source(original, "ocr").text.lines
    ]
    grade, contract = with_model({"truth": "model"}, json.dumps({"found": found}))
    assert (grade.score, grade.truth, contract.truth) == (5, "model", "model")


@pytest.mark.parametrize(
    ("settings", "part"), [({"truth": "model"}, "text_geometry"), ({"truth": "ocr", "visual": "model"}, "visual")]
)
def test_a_model_that_gives_nothing_makes_the_score_partial(settings, part, with_model):
    grade, _ = with_model(settings, "I would rather not say.")
    assert (grade.measures[part].value, grade.partial, grade.passed) == (None, True, False)
    assert grade.measures[part].reason
    assert part not in grade.weights


def other_code(patch):
    patch.setattr("vhsite.cache._parts", lambda start: ["code 0"])


def other_browser(patch):
    found = browser.environment()
    patch.setattr(browser, "environment", lambda: found | {"browser": "Chromium 1"})


@pytest.mark.parametrize("change", [other_code, other_browser])
def test_a_stored_bank_and_a_cached_one_serve_until_what_drew_them_changes(
    original, case, tmp_path, monkeypatch, change
):
    evaluator, cached = GateScore({"truth": "ocr"}, NO_MODELS), read_source(original, "ocr").bank
    write_files(tmp_path / "bank", {BANK: cached.replace(text=cached.text.replace(lines=[])).to_bytes()})
    assert Bank.model_validate_json(evaluator.freeze(case, tmp_path / "bank")[BANK]).text.lines == []
    change(monkeypatch)
    assert b"Harbour" in evaluator.freeze(case, tmp_path / "bank")[BANK]
    assert read_source(original, "ocr").bank.key != cached.key


def test_the_environment_names_the_code_that_makes_the_evaluators_banks_and_the_gates(monkeypatch):
    monkeypatch.setattr("vhsite.cache._parts", lambda start: [f"code of {start.__name__}", "numpy 1"])
    assert ImageToCode().environment()["banks"] == "code of make_bank; code of seed_files"


@slow
def test_a_run_of_release_1_is_scored_again_as_a_fresh_import_is(real_data, tmp_path):
    given = real_data.parent / "inputs" / "stale-banks"
    if not given.is_dir():
        pytest.skip("the stored run is not in ../shared/inputs")
    shutil.copytree(given / "run-of-release-1", tmp_path / "old", copy_function=shutil.copyfile)
    options = ("--runs-dir", tmp_path, "--workers", "1")
    vhsite("reevaluate", "--run", "old", "--promote", *options)
    vhsite("import", given / "pred", "--devset", given / "cases", "--run-id", "new", *options)
    fields = ("condition", "contract", "score", "trusted_score", "fidelity", "editability")
    old, new = (sorted([row[name] for name in fields] for row in rows(tmp_path, run)) for run in ("old", "new"))
    assert old == new
