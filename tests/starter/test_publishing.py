"""A study with secrets, a private case and a live upload, published and committed as the tutorial says."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.starter.study import PRIVATE_WORDS, SECRETS, git, leaks, run_study, start_project, upload_to_live_view
from tests.support.command import in_process as vhsite
from tests.support.command import rows
from tests.support.slow import EVERYTHING, slow
from vhsite.store.files import read_files
from vhsite.store.reader import Run

RELEASE_2 = Path(__file__).parents[1] / "store" / "formats" / "v2-with-secrets"
"""The same study without its private case, and the same upload, as release 2 stored them."""


def kinds(found):
    return {kind for kind, _ in found}


def checked_out(project, branch, folder):
    git(project, "clone", "--branch", branch, project.parent / "remote.git", folder)
    return folder


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The upload takes as long as all the rest, so it is made only when the slow tests run."""
    project = start_project(tmp_path_factory.mktemp("tutorial"))
    run_study(project)
    live_id, live_page = upload_to_live_view(project) if EVERYTHING else (None, None)
    vhsite("publish", cwd=project)
    git(project, "add", ".")
    git(project, "commit", "-m", "Add the study")
    git(project, "push", "-u", "origin", "main")
    return SimpleNamespace(project=project, live_id=live_id, live_page=live_page)


@pytest.fixture
def clone(study, tmp_path):
    return checked_out(study.project, "main", tmp_path / "clone")


def test_every_secret_and_private_pixel_of_the_runs_is_in_a_private_folder(study):
    found = leaks(study.project / "runs")
    assert kinds(found) == {*SECRETS, *PRIVATE_WORDS, "pixels"}
    assert [name for _, name in found if "/private/" not in name and not name.startswith("_uploads/")] == []
    assert "No route [withheld] for" in "".join(cell.model_dump_json() for cell in Run(week_1(study)).cells())


def week_1(study):
    return study.project / "runs" / "week-1"


def test_only_the_experiment_file_and_its_program_hold_anything_private_in_the_commit(clone):
    assert {name for _, name in leaks(clone)} == {"experiment.toml", "generate.py"}
    assert sorted(path.name for path in (clone / "runs").iterdir()) == [".gitattributes", "week-1"]


def test_the_published_branch_is_clean_and_has_no_live_run(study, tmp_path):
    site = checked_out(study.project, "gh-pages", tmp_path / "site")
    assert leaks(site) == set() and [path.name for path in (site / "runs").iterdir()] == ["week-1"]
    assert "7351" in (site / "runs/week-1/method.html").read_text()


@slow
def test_a_live_run_is_published_clean_when_it_is_named(study, tmp_path):
    vhsite("publish", "--run", study.live_id, "--branch", "named", "--out", tmp_path / "built", cwd=study.project)
    site = checked_out(study.project, "named", tmp_path / "named")
    assert leaks(site) == set() and (site / "runs" / study.live_id / "cases/mine/index.html").is_file()


@slow
def test_the_live_view_shows_an_upload_to_its_owner_and_without_the_demos_notes(study):
    assert "images/" in study.live_page and "withheld" not in study.live_page
    assert Run(study.project / "runs" / study.live_id).record.experiment.notes == ""


def test_a_project_with_an_older_gitignore_stages_nothing_private_either(study, tmp_path):
    shutil.copytree(study.project / "runs", tmp_path / "old/runs")
    (tmp_path / "old/.gitignore").write_text("!/runs/**\n")
    for words in (["init"], ["add", "."], ["checkout-index", "--all", "--prefix=../staged/"]):
        git(tmp_path / "old", *words)
    assert leaks(tmp_path / "staged") == set() and (tmp_path / "staged/runs/week-1/run.json").is_file()


def test_a_clone_verifies_and_builds_the_same_pages_with_the_same_scores(study, clone, tmp_path):
    vhsite("verify", "--run", "week-1", cwd=clone)
    assert "Warning" not in vhsite("build", cwd=clone).stderr
    site = checked_out(study.project, "gh-pages", tmp_path / "site")
    assert read_files(clone / "site/runs") == read_files(site / "runs")
    assert "Warning" not in vhsite("build", "--include-private", cwd=clone).stderr
    theirs, ours = ([row["fidelity"] for row in rows(folder / "runs", "week-1")] for folder in (clone, study.project))
    assert theirs == ours and None not in ours
    identities = {
        Run(folder).record.experiment.models["agent"].identity_id for folder in (week_1(study), clone / "runs/week-1")
    }
    assert len(identities) == 1


@pytest.mark.parametrize(
    "command",
    [
        "reevaluate --run week-1",
        "run --run-id week-1 --resume --confirm",
        "run experiment.toml --reuse week-1 --confirm",
        "export --run week-1 --format preferences --out data --include-private",
    ],
)
def test_a_clone_says_what_it_lacks_for_work_on_a_private_case(clone, command):
    assert "lacks its private/ folders" in vhsite(*command.split(), cwd=clone, code=1).stderr


def test_the_owner_can_show_a_private_case_and_a_merged_run_keeps_it_private(study, tmp_path):
    runs = shutil.copytree(week_1(study), tmp_path / "runs/week-1").parent
    vhsite("merge", "week-1", "--run-id", "all", "--workers", "1", cwd=tmp_path)
    shutil.rmtree(runs / "week-1")
    assert [name for _, name in leaks(runs) if "/private/" not in name] == []
    assert "Warning" not in vhsite("build", "--include-private", cwd=tmp_path).stderr
    assert kinds(leaks(tmp_path / "site")) == {*PRIVATE_WORDS, "pixels"}


def test_a_site_built_from_such_runs_of_release_2_is_clean_and_has_no_false_note(tmp_path):
    runs = shutil.copytree(RELEASE_2, tmp_path / "runs")
    [live] = runs.glob("live-*")
    assert kinds(leaks(runs)) == {*SECRETS, "zanzibar", "pixels"}
    assert "No model is called" in json.loads((live / "run.json").read_text())["experiment"]["notes"]
    assert "Warning" not in vhsite("build", cwd=tmp_path).stderr
    assert leaks(tmp_path / "site") == set()
    assert "No model is called" not in (tmp_path / "site/runs" / live.name / "index.html").read_text()


def test_merging_runs_of_release_2_gives_one_that_is_safe_to_commit(tmp_path):
    runs = shutil.copytree(RELEASE_2, tmp_path / "runs")
    vhsite("merge", *(path.name for path in runs.iterdir()), "--run-id", "all", "--workers", "1", cwd=tmp_path)
    found = leaks(runs / "all")
    assert "pixels" in kinds(found) and [name for _, name in found if "private/" not in name] == []
