import shutil

import pytest
from click.testing import CliRunner

import vhsite
from tests.support.command import in_process, rows
from tests.support.slow import slow
from tests.support.small_case import PAGE, devset
from vhsite.cli import main
from vhsite.errors import VhsiteError
from vhsite.score.repair import repair_reward
from vhsite.source.listing import list_cases

HALF_MENDED = PAGE.replace("12.50", "99.00")
START = HALF_MENDED.replace("Harbour ferry times", "Harbour")
HARMED = START.replace("free of charge", "")


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """`ferry` as it is, and `mend` with a start."""
    folder = shutil.copytree(devset(), tmp_path_factory.mktemp("repair") / "devset")
    (shutil.copytree(folder / "ferry", folder / "mend") / "start.html").write_text(START)
    return folder


@pytest.fixture(scope="module")
def scorer():
    with vhsite.Scorer(workers=0) as made:
        yield made


def test_repair_is_the_share_of_the_distance_that_was_closed(scorer, cases):
    pages = [PAGE, HALF_MENDED, START, "No change is needed.", HARMED, "<p>Lunch</p>"]
    whole, half, same, said, harmed, wrecked = results = scorer.score_many(cases / "mend", pages)
    assert whole.repair > 0.95 > half.repair > same.repair == said.repair == 0 > harmed.repair > wrecked.repair == -1
    assert half.repair == half.reward == pytest.approx((half.fidelity - same.fidelity) / (1 - same.fidelity), abs=1e-4)
    assert half.start_fidelity == same.fidelity
    assert said.reward == 0 > harmed.reward > wrecked.reward > -1
    assert scorer.rewards([(cases / "mend", HARMED)]) == [results[4].reward]


def test_a_start_that_is_already_right_earns_nothing_and_harm_to_it_costs(scorer, cases):
    kept, harmed = scorer.score_many(cases / "ferry", [PAGE, HALF_MENDED], start=PAGE)
    assert kept.repair is None and "already right" in kept.reasons["repair"]
    assert kept.reward == 0 > harmed.reward


def test_a_worse_page_always_earns_less():
    for before in (0.0, 0.5, 0.995, 1.0):
        rewards = [repair_reward(before, after / 20) for after in range(21)]
        assert rewards == sorted(set(rewards)) and rewards[0] > -1 and rewards[-1] <= 1


def test_a_start_without_html_is_refused_by_name(scorer, cases, tmp_path):
    (shutil.copytree(cases / "ferry", tmp_path / "case") / "start.html").write_text("")
    with pytest.raises(VhsiteError, match=r"start\.html: the starting page holds no HTML"):
        scorer.score(tmp_path / "case", PAGE)


def test_a_flat_devset_has_starts_whose_pictures_are_no_cases(cases, tmp_path):
    for name in ("one.png", "logo.png"):
        shutil.copy(cases / "ferry" / "page_snapshot.png", tmp_path / name)
    (tmp_path / "one.start.html").write_text('<img src="logo.png">')
    assert {name: files.start.name for name, files in list_cases(tmp_path).items()} == {"one": "one.start.html"}


def test_a_run_measures_repair_on_the_cases_that_have_a_start(cases, tmp_path):
    (tmp_path / "study.toml").write_text(
        '[conditions.idle]\ncontroller = "command"\ncommand = ["true"]\n[conditions.reference]\n'
    )
    words = ["run", tmp_path / "study.toml", "--devset", cases, "--runs-dir", tmp_path, "--run-id", "r", "--confirm"]
    in_process(*words, "--workers", 1)
    run = vhsite.load_run(tmp_path / "r")
    repair = run.cells.set_index(["case", "condition"])["repair"]
    assert repair["mend", "idle"] == 0 and repair["mend", "reference"] > 0.95 and repair["ferry"].isna().all()
    start = run.run.cases["mend"].start
    assert (run.run.case_dir("mend") / start.main).read_text() == START
    assert (run.run.case_dir("mend") / start.pictures[0].path).is_file()


def test_a_saved_reply_without_a_page_leaves_the_start_when_it_is_scored_or_imported(scorer, cases, tmp_path):
    (tmp_path / "model").mkdir()
    (saved := tmp_path / "model/mend.html").write_text("No change is needed.")
    assert scorer.score(cases / "mend", saved).repair == 0
    in_process("import", "model", "--devset", cases, "--run-id", "r", "--workers", 1, cwd=tmp_path)
    assert [row["repair"] for row in rows(tmp_path / "runs", "r")] == [0]


def add(devset_folder, *words):
    return CliRunner().invoke(main, ["case", "add", "--devset", str(devset_folder), *map(str, words)])


def test_damage_makes_a_start_with_something_to_repair_and_no_mark_of_it(scorer, cases, tmp_path):
    added = add(tmp_path, cases / "ferry/src.html", "--viewport", "480x300", "--damage", 3, "--name", "hurt")
    assert added.exit_code == 0, added.output
    start = (tmp_path / "hurt/start.html").read_text()
    mended = scorer.score(tmp_path / "hurt", PAGE)
    assert mended.start_fidelity < 0.99 and mended.repair > 0.95
    assert start.count('style="') < 3


@slow
def test_the_seed_decides_the_damage(cases, tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        add(tmp_path, cases / "ferry/src.html", "--viewport", "480x300", "--damage", 2, "--name", name, "--seed", seed)
    first, again, other = ((tmp_path / name / "start.html").read_text() for name in "abc")
    assert first == again != other


def test_a_picture_takes_a_start_but_cannot_be_damaged(cases, tmp_path):
    picture = cases / "ferry/page_snapshot.png"
    assert "--damage needs the source's own HTML" in add(tmp_path / "set", picture, "--damage", 1).stderr
    assert not (tmp_path / "set").exists()
    add(tmp_path / "set", picture, "--start", cases / "mend/start.html", "--name", "given")
    assert (tmp_path / "set/given/start.html").read_text() == START
