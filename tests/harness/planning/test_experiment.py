import pytest

from vhsite.errors import VhsiteError
from vhsite.harness.planning.experiment_file import builtins_of, find_experiment, read_recipe
from vhsite.harness.planning.plan import Choices, resolve_experiment
from vhsite.harness.planning.prompts import load_prompts
from vhsite.harness.task import load_task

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
    return resolve_experiment(read_recipe(path, TASK), Choices(**choices))


def test_every_builtin_resolves():
    counts = {
        name: sum(
            condition.replicates for condition in resolve_experiment(read_recipe(path, TASK), Choices()).conditions
        )
        for name, path in builtins_of(TASK).items()
    }
    assert (counts["demo"], counts["ladder"]) == (5, 7)


def test_a_condition_and_a_model_are_added_without_python(tmp_path):
    (tmp_path / "brief.md").write_text("Keep {{ braces }} as they are.\r\n")
    experiment = resolved(tmp_path, MINE)
    assert [(c.name, c.controller, c.model) for c in experiment.conditions] == [("mine", "single", "agent")]
    assert experiment.models["agent"].model == "claude-haiku-5-5"
    prompts = load_prompts(load_task(TASK), experiment, read_recipe(tmp_path / "mine.toml", TASK).prompt_files)
    assert prompts["brief.md"].text == "Keep {{ braces }} as they are."


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    assert resolved(tmp_path, MINE.replace("\n", "\r\n"), encoding) == resolved(tmp_path, MINE)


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
    demo = read_recipe(*find_experiment("demo", "image_to_code"))
    whole = resolve_experiment(demo, Choices(conditions=list(demo.conditions)))
    other = resolve_experiment(demo, Choices(conditions=["ocr_flow", "L1_direct_api"]))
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
