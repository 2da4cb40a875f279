"""Builds repeat, skip what is unchanged, survive damage, and never harm what was there."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import vhsite as package
from tests.report.sample import KEY, contents, edit, plain_run, vhsite
from tests.support import factory
from vhsite.errors import UsageError, VhsiteError
from vhsite.report import build, run_pages
from vhsite.report.build import build_site
from vhsite.report.pages import cell as cell_page
from vhsite.report.site import SiteOptions, SiteWriter
from vhsite.resources import bundled


@pytest.fixture
def run(tmp_path):
    return plain_run(tmp_path / "runs")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "site"


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_another_process_with_workers_builds_the_same_bytes_from_a_copy_and_then_skips_it(runs, site, tmp_path, start):
    shutil.copytree(runs, tmp_path / "runs", copy_function=shutil.copyfile)
    script = (
        "from pathlib import Path; from vhsite import processes; from vhsite.report import build, run_pages;"
        f"processes.FORKS &= {start == 'fork'};"
        "run_pages.CELLS_PER_WORKER = 20; build.build_site(Path('runs'), Path('site'), workers=2)"
    )
    environment = {**os.environ, "PYTHONHASHSEED": "7", "TZ": "Asia/Tokyo"}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    assert contents(tmp_path / "site") == contents(site)
    script = (
        "import sys; from pathlib import Path; from vhsite.report.build import build_site;"
        "assert build_site(Path('runs'), Path('site')).rebuilt == []; assert not {'pandas', 'PIL'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_only_what_changed_is_built_again_and_the_result_equals_a_fresh_build(run, out, tmp_path):
    runs = run.path.parent
    other = factory.write_run(runs, "other", cases=1)
    plain_run(runs, "gone", cases=["elsewhere"])
    build_site(runs, out)
    dates = {path: path.stat().st_mtime_ns for path in out.rglob("*") if path.is_file()}
    assert build_site(runs, out).rebuilt == []
    assert {path: path.stat().st_mtime_ns for path in dates} == dates
    other.evaluate()
    shutil.rmtree(runs / "gone")
    assert build_site(runs, out).rebuilt == ["other"]
    (out / KEY.link("plain")).unlink()
    assert build_site(runs, out).rebuilt == ["plain"]
    shutil.rmtree(out / "images")
    build_site(runs, out)
    build_site(runs, tmp_path / "fresh")
    assert contents(out) == contents(tmp_path / "fresh")


def test_an_image_is_stored_once_however_many_runs_use_it(run, out):
    shutil.copytree(run.path, run.path.with_name("a copy #2"))
    build_site(run.path.parent, out)
    assert len(list(out.rglob("*.png"))) == 3
    assert 'href="runs/a%20copy%20%232/index.html"' in (out / "index.html").read_text()


def test_without_epoch_images_only_the_final_render_is_full_size(tmp_path, out):
    plain_run(tmp_path / "runs", story=lambda *_: factory.Story([1.0, 2.0, 3.0]))
    build_site(tmp_path / "runs", out)
    assert (len(list(out.rglob("*.png"))), len(list(out.rglob("*.webp")))) == (7, 7)
    build_site(tmp_path / "runs", out, SiteOptions(epoch_images=False))
    assert (len(list(out.rglob("*.png"))), len(list(out.rglob("*.webp")))) == (3, 7)


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_build_leaves_the_old_site(run, out, monkeypatch, failure):
    build_site(run.path.parent, out)
    before, write = contents(out), SiteWriter.write
    plain_run(run.path.parent, "second", cases=["new"])

    def fail_at_the_last_page(self, name, content):
        if name == "index.html":
            raise failure
        write(self, name, content)

    monkeypatch.setattr(SiteWriter, "write", fail_at_the_last_page)
    for folder in (out, out.with_name("new")):
        with pytest.raises(VhsiteError if isinstance(failure, OSError) else KeyboardInterrupt):
            build_site(run.path.parent, folder)
    assert contents(out) == before and not out.with_name("new").exists()


def test_a_folder_that_vhsite_did_not_make_is_refused_and_a_users_own_files_stay(run, out):
    out.mkdir()
    (out / "thesis.tex").write_text("mine")
    with pytest.raises(VhsiteError, match="did not make"):
        build_site(run.path.parent, out)
    assert contents(out) == {"thesis.tex": b"mine"}
    for overlapping in (run.path / "site", run.path.parent, run.path.parent.parent):
        with pytest.raises(VhsiteError, match="may not contain each other"):
            build_site(run.path.parent, overlapping)
    (out / "thesis.tex").unlink()
    build_site(run.path.parent, out)
    (out / "CNAME").write_text("example.org")
    build_site(run.path.parent, out, SiteOptions(epoch_images=False))
    assert (out / "CNAME").read_text() == "example.org"


@pytest.mark.parametrize(
    "name",
    [
        "run.json",
        "cases/page/case.json",
        "cells/page/A/r1/cell.json",
        "promotions.jsonl",
        "evaluations/e1/evaluation.json",
        "evaluations/e1/scores.jsonl",
        "evaluations/e1/cells/page/A/r1/e1/evidence.json",
    ],
)
def test_a_damaged_file_is_named_and_the_rest_still_builds(run, out, name):
    (run.path / name).write_text('{"cut\n')
    built = build_site(run.path.parent, out)
    assert built.runs[0].problems[0].startswith(f"{name}: damaged")
    assert f"{name}: damaged" in (out / "runs/plain/index.html").read_text()
    assert (out / KEY._replace(condition="B").link("plain")).exists() == (name != "run.json")
    assert not any(str(run.path.parent).encode() in data for data in contents(out).values())


@pytest.mark.parametrize("error", [KeyError("ours"), ZeroDivisionError("ours"), UsageError("ours")])
def test_an_error_in_our_page_code_fails_the_build_and_leaves_the_site_as_it_was(run, out, monkeypatch, error):
    def fail(*_):
        raise error

    build_site(run.path.parent, out)
    before = contents(out)
    plain_run(run.path.parent, "second")
    monkeypatch.setattr(run_pages, "write_cell", fail)
    with pytest.raises(type(error), match="ours"):
        build_site(run.path.parent, out)
    assert contents(out) == before


def test_a_missing_picture_or_artifact_is_shown_as_damage(run, out):
    shutil.rmtree(run.epoch_dir(KEY, 1))
    problems = build_site(run.path.parent, out).runs[0].problems
    assert sorted(problem.split(":")[0] for problem in problems) == [
        "cells/page/A/r1/epochs/1/code.html",
        "cells/page/A/r1/epochs/1/render.png",
    ]
    assert "The render is unavailable" in (out / KEY.link("plain")).read_text()


def test_a_file_behind_a_link_is_not_published(run, out, tmp_path):
    (tmp_path / "diary.html").write_text("Dear diary")
    (run.epoch_dir(KEY, 1) / "code.html").unlink()
    (run.epoch_dir(KEY, 1) / "code.html").symlink_to(tmp_path / "diary.html")
    assert "code.html: the file is missing" in build_site(run.path.parent, out).runs[0].problems[0]
    assert not any(b"Dear diary" in data for data in contents(out).values())


def test_a_newer_format_and_ids_that_are_paths_are_not_opened(run, out):
    edit(run.path / "run.json", lambda record: record.update(format_version=99))
    edit(plain_run(run.path.parent, "edited").path / "run.json", lambda record: record["cases"].append("../../x"))
    problems = {card.id: card.problems[0] for card in build_site(run.path.parent, out).runs}
    assert "Upgrade vhsite" in problems["plain"] and "not a valid id" in problems["edited"]


def test_a_cell_that_finishes_during_the_build_is_running_in_this_one_and_finished_in_the_next(run, out, monkeypatch):
    finished, pending = run.path / "cells" / KEY.path, run.path / "pending/cells" / KEY.path
    pending.parent.mkdir(parents=True)
    finished.rename(pending)

    def finish_first(context, key):
        if pending.exists():
            pending.rename(finished)
        cell_page.write_cell(context, key)

    monkeypatch.setattr(run_pages, "write_cell", finish_first)
    card = build_site(run.path.parent, out).runs[0]
    assert "1 cell unfinished" in card.markup and card.problems == []
    assert "unfinished" not in build_site(run.path.parent, out).runs[0].markup


def test_the_command_prints_the_page_and_the_size_and_warns_near_the_limit(run, out, monkeypatch):
    result = vhsite("build", "--runs-dir", run.path.parent, "--out", out)
    assert result.stdout == f"{out / 'index.html'}\n" and "MB." in result.stderr and "Warning" not in result.stderr
    monkeypatch.setattr(build, "PAGES_LIMIT", 1.1 * sum(map(len, contents(out).values())))
    assert "--no-epoch-images" in vhsite("build", "--runs-dir", run.path.parent, "--out", out).stderr


def test_a_mistyped_runs_folder_does_not_empty_the_site(run, out):
    build_site(run.path.parent, out)
    result = vhsite("build", "--runs-dir", run.path.parent.with_name("rnus"), "--out", out)
    assert result.exit_code == 1 and "rnus" in result.stderr and (out / KEY.link("plain")).exists()


def test_a_change_to_any_module_builds_every_run_again(run, tmp_path):
    copy = shutil.copytree(Path(package.__file__).parent, tmp_path / "copy/vhsite")
    shutil.copytree(bundled("templates"), copy / "templates", dirs_exist_ok=True)
    script = "from vhsite.report.build import *; print(build_site(Path('../runs'), Path('../site')).rebuilt)"

    def rebuilt():
        return subprocess.check_output([sys.executable, "-c", script], cwd=copy.parent, text=True).strip()

    assert rebuilt() == "['plain']" and rebuilt() == "[]"
    with (copy / "redaction.py").open("a") as module:
        module.write("WITHHELD = '[gone]'\n")
    assert rebuilt() == "['plain']"
