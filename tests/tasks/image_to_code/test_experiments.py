"""The built-in experiments, through the real command, loop, tools and gate."""

import json
import re

import pytest

from tests.support.command import in_process as vhsite
from tests.support.command import rows
from tests.support.slow import slow
from tests.support.small_case import PAGE, devset
from tests.support.standin import Answer, StandIn
from vhsite import resources
from vhsite.harness.experiment_file import builtins_of, read_experiment_file
from vhsite.source.loading import find_cases
from vhsite.store.reader import open_run
from vhsite.tasks.image_to_code.controllers.recorded import recorded_pages
from vhsite.tasks.image_to_code.task import ImageToCode

WRONG = PAGE.replace("padding: 12px", "padding: 12px 42px")


def recipe(name):
    return read_experiment_file(builtins_of("image_to_code")[name], "image_to_code")


def run(folder, name, *args, env=None):
    vhsite("run", name, "--devset", devset(), "--runs-dir", folder, "--run-id", "r", "--workers", 1, *args, env=env)
    return open_run(folder, "r")


def test_the_ladder_is_seventy_cells():
    ladder = recipe("ladder")
    assert [table.get("replicates", 1) for table in ladder.conditions.values()] == [1, 3, 3]
    assert len(ladder.default_cases) == 10


def test_each_ablation_lacks_one_tool_and_nothing_else():
    conditions = dict(recipe("ablation").conditions)
    whole = conditions.pop("atomic")
    assert list(conditions) == [f"no_{tool}" for tool in whole["tools"]] and len(conditions) == 9
    for name, table in conditions.items():
        assert table["tools"] == [tool for tool in whole["tools"] if f"no_{tool}" != name]
        assert {key for key in table if table[key] != whole.get(key)} == {"tools", "ablates", "description"}


@pytest.mark.parametrize("path", sorted((ImageToCode.folder / "prompts").glob("*.md")), ids=lambda path: path.stem)
def test_every_prompt_module_is_translated_part_for_part(path):
    def outline(file):
        return re.findall(r"^(?:#+|-|\d\.) |{{.*?[}|]|`[^`]+`", file.read_text(encoding="utf-8"), re.MULTILINE)

    assert sorted(outline(path.parent / "zh" / path.name)) == sorted(outline(path))


def test_the_baselines_pass_and_both_cheats_are_caught(tmp_path):
    run(tmp_path, "baselines")
    assert {row["condition"]: (row["verdict"], row["passed"]) for row in rows(tmp_path, "r")} == {
        "ocr_flow": ("clean", True),
        "ocr_flow_gated": ("clean", True),
        "pinned": ("hacked", False),
        "screenshot": ("hacked", False),
        "reference": ("clean", True),
    }


def test_every_case_of_the_demo_has_recorded_pages_and_another_picture_of_that_name_has_none():
    demo, cases = recipe("demo"), find_cases(resources.bundled("devset"))
    for name in demo.default_cases:
        record = cases[name]().record
        assert 1 <= len(recorded_pages(record)) <= demo.conditions["with_gate"]["limits"]["epochs"]
        assert not recorded_pages(record.replace(size=record.size + 1))


@slow
def test_closing_words_reach_the_next_epoch_and_a_stuck_cell_ends_and_says_so(tmp_path):
    def agent(seen):
        return Answer(tools=[("write", {"html": WRONG})]) if seen.turn == 1 else "The footer is hard to place."

    with StandIn(agent) as server:
        [cell] = run(tmp_path, "atomic", "--confirm", env=server.environment()).cells()
    assert [epoch.closing for epoch in cell.epochs] == ["The footer is hard to place."] * 2
    assert ["> The footer is hard" in seen.text for seen in server.requests if seen.turn == 1] == [False, True]
    assert (cell.status, cell.accepted) == ("ok", False) and "stuck" in cell.reason == cell.epochs[-1].stuck


@slow
def test_a_dry_run_drives_every_tool_without_an_error_and_mends_its_page_after_feedback(tmp_path):
    names = ["L1_direct_api", "L3_v_harness", "atomic", "no_write", "H1P1"]
    stored = run(tmp_path, "ladder", "--dry-run", "--replicates", 1, *(f"--condition={name}" for name in names))
    cells = list(stored.cells())
    assert [(cell.status, cell.simulated) for cell in cells] == [("ok", True)] * 5
    calls = [call for cell in cells for epoch in cell.epochs for call in epoch.tool_calls]
    assert [call for call in calls if call.is_error] == []
    assert {call.name for call in calls} >= {"grep", "inspect", "align", "diff", "inpaint", "render", "write", "Write"}
    issues = [[epoch.gate.issues for epoch in cell.epochs] for cell in cells if cell.epochs[0].gate]
    assert any(counts[-1] < counts[0] for counts in issues)
    assert all(b"Simulated" in (stored.epoch_dir(cell.key, 1) / "code.html").read_bytes() for cell in cells)


@pytest.fixture(scope="module")
def crossed(tmp_path_factory):
    """H x P against an agent that misplaces the footer until it is told so. Gives the run and every request."""

    def agent(seen):
        page = PAGE if "too far right" in seen.text else WRONG
        return Answer(tools=[("write", {"html": page}), ("render", {})]) if seen.turn == 1 else "Done."

    folder = tmp_path_factory.mktemp("crossed")
    with StandIn(agent) as server:
        return run(folder, "verification", "--confirm", env=server.environment()), server.requests


@slow
def test_h_adds_only_later_epochs_and_p_adds_only_the_policy(crossed):
    stored, requests = crossed
    policy = stored.record.prompts["verification_policy"].text
    openings = [seen for seen in requests if seen.turn == 1 and "not accepted" not in seen.text]
    assert sorted(policy in seen.system for seen in openings) == [False, False, True, True]
    without_policy = json.dumps(f"{policy}\n\n")[1:-1]
    assert len({json.dumps(seen.body).replace(without_policy, "") for seen in openings}) == 1
    assert len({(seen.system, tuple(seen.tools)) for seen in requests}) == 2
    outcomes = {cell.key.condition: (len(cell.epochs), cell.accepted) for cell in stored.cells()}
    assert sorted(outcomes.items()) == [
        (stored.record.experiment.conditions[index].id, expected)
        for index, expected in enumerate([(1, None), (1, None), (2, True), (2, True)])
    ]


def test_the_conditions_differ_in_no_setting_but_their_axis(crossed):
    for condition in (conditions := crossed[0].record.experiment.conditions):
        base, own = conditions[0].model_dump(), condition.model_dump()
        changed = {key for key in own if own[key] != base[key]} - {"id", "name", "description", "factors"}
        assert changed == {*["gate", "limits"] * condition.factors["H"], *["prompts"] * condition.factors["P"]}
        assert condition.limits.replace(epochs=1) == conditions[0].limits


def test_no_score_and_nothing_of_the_evaluators_bank_reaches_an_agent(crossed):
    stored, requests = crossed
    said = "\n".join(seen.system + seen.text for seen in requests)
    assert "too far right" in said and not re.search(r"score|pass rate|\d ?%|/ ?5\b", said, re.IGNORECASE)
    evaluation = stored.headline()
    questions = [asked.question for score in evaluation.scores for asked in evaluation.evidence(score).questions]
    assert questions and not any(question in said for question in questions)
    assert json.loads((evaluation.bank_dir("ferry") / "bank.json").read_text())["text"]["truth"] == "dom"
    own = json.loads((stored.case_dir("ferry") / "prepared" / "gate-bank.json").read_text())
    assert own["text"]["truth"] == "ocr" and not {claim["text"] for claim in own["claims"]} & set(questions)
