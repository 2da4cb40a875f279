import re

import pytest

from vhsite.errors import VhsiteError
from vhsite.harness.experiment_file import builtins_of, find_experiment, overrides, read_experiment_file
from vhsite.harness.plan import resolve_experiment
from vhsite.harness.prompts import load_prompts, system_prompt
from vhsite.harness.task import load_task
from vhsite.textio import read_json

TASK = "image_to_code"
MINE = """
title = "Café"
[models.agent]
model = "claude-haiku-5-5"
[conditions.mine]
extends = "L1_direct_api"
prompts = ["brief.md"]
"""


def resolved(tmp_path, text, encoding="utf-8", **choices):
    path = tmp_path / "mine.toml"
    path.write_bytes(text.encode(encoding))
    return resolve_experiment(read_experiment_file(path, TASK), **choices)


def test_every_builtin_resolves():
    counts = {
        name: sum(condition.replicates for condition in resolve_experiment(read_experiment_file(path, TASK)).conditions)
        for name, path in builtins_of(TASK).items()
    }
    assert (counts["demo"], counts["baselines"], counts["ladder"]) == (5, 5, 7)


def test_a_condition_and_a_model_are_added_without_python(tmp_path):
    (tmp_path / "brief.md").write_text("Keep {{ braces }} as they are.\r\n")
    experiment = resolved(tmp_path, MINE)
    assert [(c.name, c.controller, c.model) for c in experiment.conditions] == [("mine", "single", "agent")]
    assert experiment.models["agent"].model == "claude-haiku-5-5"
    prompts = load_prompts(load_task(TASK), experiment, read_experiment_file(tmp_path / "mine.toml", TASK).prompt_files)
    assert prompts["brief.md"].text == "Keep {{ braces }} as they are."


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    assert resolved(tmp_path, MINE.replace("\n", "\r\n"), encoding) == resolved(tmp_path, MINE)


def test_an_inherited_description_gives_way_when_the_method_changes(tmp_path):
    text = """
    conditions.once = { extends = "L1_direct_api", replicates = 2 }
    conditions.gated = { extends = "once", gate = true }
    conditions.told = { extends = "once", gate = true, description = "Mine." }
    """
    once, gated, told = (condition.description for condition in resolved(tmp_path, text).conditions)
    assert "no feedback" in once
    assert (gated, told) == ("Like once, with a change of gate.", "Mine.")


def test_what_a_file_says_outranks_what_it_inherits(tmp_path):
    experiment = resolved(
        tmp_path,
        'extends = "ladder"\nreplicates = 2\nlimits = { epochs = 3 }\n'
        "[conditions.L3_v_harness]\nlimits.turns = 7\n[conditions.ocr_flow]",
    )
    assert [(c.replicates, c.limits.epochs, c.limits.turns) for c in experiment.conditions] == [
        (2, 3, 40), (2, 3, 40), (2, 3, 7), (2, 3, 40),
    ]  # fmt: skip


def test_a_builtin_condition_can_be_chosen_from_any_experiment(tmp_path):
    experiment = resolved(tmp_path, 'extends = "demo"', conditions=["pinned,L1_direct_api"])
    assert [c.name for c in experiment.conditions] == ["pinned", "L1_direct_api"] and "agent" in experiment.models


def test_a_builtin_keeps_its_title_and_notes_only_over_its_own_conditions():
    demo = read_experiment_file(*find_experiment("demo", "image_to_code"))
    whole = resolve_experiment(demo, conditions=list(demo.conditions))
    other = resolve_experiment(demo, conditions=["ocr_flow", "L1_direct_api"])
    assert (whole.title, whole.notes) == (demo.title, demo.notes)
    assert (other.title, other.notes) == ("ocr_flow, L1_direct_api", "")


def test_names_that_differ_only_in_case_get_different_folders(tmp_path):
    experiment = resolved(tmp_path, '[conditions.a]\nextends = "pinned"\n[conditions.A]\nextends = "pinned"')
    assert len({condition.id.lower() for condition in experiment.conditions}) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("replicate = 2", "unknown key 'replicate'. Did you mean 'replicates'?"),
        ("[limits]\nepoch = 2", "unknown key 'epoch'. Did you mean 'epochs'?"),
        ('[conditions.x]\ncontroler = "single"', "unknown key 'controler'. Did you mean 'controller'?"),
        ("[conditions.pinned]\nlimits.turn = 1", "unknown key 'limits.turn'. Did you mean 'turns'?"),
        ('[conditions.x]\ncontroller = "singel"', "Did you mean 'single'?"),
        ('[conditions.x]\ncontroller = "single"\nmodel = "agent"', "no profile [models.agent]"),
        ('[conditions.x]\nextends = "pined"', "Did you mean 'pinned'?"),
        ('[conditions.x]\nextends = "y"\n[conditions.y]\nextends = "x"', "leads back"),
        ('[models.agent]\nmodel = "m"\nbaseurl = "x"', "Did you mean 'base_url'?"),
        ('extends = "mine.toml"', "leads back to this file"),
        ("replicates = 0", "greater than 0"),
        ("title = ", "not valid TOML"),
        ("", "has no [conditions]"),
    ],
)
def test_a_mistake_names_the_file_and_the_cause(tmp_path, text, message):
    with pytest.raises(VhsiteError) as caught:
        resolved(tmp_path, text)
    assert message in str(caught.value) and "mine.toml" in str(caught.value)


def test_a_child_and_its_parent_each_get_their_own_prompt_file(tmp_path):
    for folder, extends in (("a", ""), ("b", 'extends = "../a/e.toml"'), ("c", 'extends = "../b/e.toml"')):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "system.md").write_text(f"Text of {folder}")
        condition = f'[conditions.{folder}]\nextends = "L1_direct_api"\nprompts = ["system.md"]'
        (tmp_path / folder / "e.toml").write_text(f'{extends}\n{condition}\n[conditions.like_{folder}]\nextends = "a"')
    recipe = read_experiment_file(tmp_path / "c" / "e.toml", TASK)
    experiment = resolve_experiment(recipe, conditions=["a,b,c,like_c"])
    prompts = load_prompts(load_task(TASK), experiment, recipe.prompt_files)
    texts = [system_prompt(prompts, condition) for condition in experiment.conditions]
    assert texts == ["Text of a", "Text of b", "Text of c", "Text of a"]


def test_a_files_limits_and_replicates_apply_to_a_builtin_chosen_on_the_command_line(tmp_path):
    (tmp_path / "base.toml").write_text("limits.cost_usd = 0.5")
    text = 'extends = "base.toml"\nreplicates = 3\nlimits = { epochs = 2 }\n[conditions.ocr_flow]'
    (atomic,) = resolved(tmp_path, text, conditions=["atomic"]).conditions
    assert (atomic.replicates, atomic.limits.epochs, atomic.limits.cost_usd, atomic.limits.turns) == (3, 2, 0.5, 40)
    ladder = read_experiment_file(*find_experiment("ladder", TASK))
    assert resolve_experiment(ladder, conditions=["H0P0"]).conditions[0].limits.turns == 500


SWEEP = """
[models.agent]
model = "first"
base_url = "http://127.0.0.1:1"
price = { input = 1, output = 1 }
[models.far]
provider = "openai"
model = "gpt-4o"
[conditions.once]
extends = "L1_direct_api"
models = ["far", "/home/me/weights/small-7b"]
[conditions.gated]
extends = "once"
gate = true
[conditions.single]
extends = "once"
model = "agent"
"""


def test_a_sweep_gives_a_condition_for_each_profile_or_model(tmp_path):
    experiment = resolved(tmp_path, SWEEP, changes={"models": {"small-7b": {"concurrency": 2}}})
    assert [(c.name, c.model, c.gate) for c in experiment.conditions] == [
        ("once-far", "far", False),
        ("once-small-7b", "small-7b", False),
        ("gated-far", "far", True),
        ("gated-small-7b", "small-7b", True),
        ("single", "agent", False),
    ]
    small = experiment.models["small-7b"]
    assert (small.model, small.base_url) == ("/home/me/weights/small-7b", "http://127.0.0.1:1")
    assert (small.price, small.concurrency) == (None, 2)
    picked = resolved(tmp_path, SWEEP, conditions=["gated", "once-far"])
    assert [c.name for c in picked.conditions] == ["gated-far", "gated-small-7b", "once-far"]
    with pytest.raises(VhsiteError, match="--model would change nothing"):
        resolved(tmp_path, SWEEP, conditions=["once"], changes={"models": {"agent": {"model": "other"}}})


def test_a_swept_agent_is_offered_itself_and_the_helpers_but_no_rival(tmp_path):
    def prompts_with(models):
        text = f'[models.helper]\nmodel = "eyes"\n[conditions.H0P0]\n[conditions.H0P1]\nmodels = {models}'
        experiment = resolved(tmp_path, text)
        modules = load_prompts(load_task(TASK), experiment, {})
        return experiment, {c.name: system_prompt(modules, c) for c in experiment.conditions}

    experiment, two = prompts_with(["first", "second"])
    assert set(experiment.seen_by("first").models) == {"first", "helper"}
    assert re.findall(r"^- `(\w+)`: (?:first|second|eyes|claude)", two["H0P1-first"], re.M) == ["helper", "first"]
    assert experiment.condition("H0P1-first").prompts[:2] == ["runtime_base", "model_invocation_policy@first"]
    assert two.items() <= prompts_with(["first", "second", "third"])[1].items()
    alone = resolved(tmp_path, '[models.helper]\nmodel = "eyes"\n[conditions.H0P0]')
    assert two["H0P0"] == system_prompt(load_prompts(load_task(TASK), alone, {}), alone.conditions[0])


@pytest.mark.parametrize(
    ("listed", "message"),
    [
        ('models = ["x", "x"]', "a second condition named 'c-x'"),
        ('models = ["a/x", "b/x"]', "both be called 'x'"),
        ("models = []", "at least 1 item"),
        ('model = ["x", "y"]', r"write: models = \["),
    ],
)
def test_a_wrong_sweep_is_explained(tmp_path, listed, message):
    with pytest.raises(VhsiteError, match=message):
        resolved(tmp_path, f'[conditions.c]\nextends = "L1_direct_api"\n{listed}')


@pytest.mark.parametrize(
    ("word", "tables"),
    [
        ('options.url_map."https://a.b/c.css"=x.css', {"options": {"url_map": {"https://a.b/c.css": "x.css"}}}),
        ("options.url_map.'https://a.b/?v=1' = a=b", {"options": {"url_map": {"https://a.b/?v=1": "a=b"}}}),
        ('models."gpt-4.1".price={input=1}', {"models": {"gpt-4.1": {"price": {"input": 1}}}}),
        ('models.模型.model="7"', {"models": {"模型": {"model": "7"}}}),
    ],
)
def test_set_reads_a_key_as_toml_does(word, tables):
    assert overrides([word], {}) == tables


@pytest.mark.parametrize("depth", [100, 5000])
def test_deep_nesting_is_refused_by_name(tmp_path, depth):
    nest = "[" * depth + "]" * depth
    (tmp_path / "case.json").write_text(nest)
    with pytest.raises(VhsiteError, match=r"case\.json: .* nested"):
        read_json(tmp_path / "case.json")
    for text in (f"options.a = {nest}", f"[options{'.a' * min(depth, 900)}]"):
        with pytest.raises(VhsiteError, match=r"mine\.toml: .* nested"):
            resolved(tmp_path, text)
    with pytest.raises(VhsiteError, match="--set"):
        overrides([f"options.a={nest}"], {})


def test_a_builtins_notes_are_inherited_only_with_its_own_conditions(tmp_path):
    assert resolved(tmp_path, 'extends = "demo"').notes.startswith("No model is called")
    assert resolved(tmp_path, 'extends = "demo"\nnotes = ""').notes == ""
    assert resolved(tmp_path, 'extends = "demo"\n[conditions.L1_direct_api]').notes == ""


def test_model_changes_the_only_profile_of_a_built_in_agent():
    written = read_experiment_file(builtins_of(TASK)["agents"], TASK)
    changes = {"models": {"agent": {"model": "gpt-5.4"}}}
    assert resolve_experiment(written, conditions=["codex"], changes=changes).models["openai"].model == "gpt-5.4"
    with pytest.raises(VhsiteError, match=r"--set models\.gemini\.model"):
        resolve_experiment(written, changes=changes)
