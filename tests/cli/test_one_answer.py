"""Every output follows the run's headline, and says what was done."""

import csv
import io
import json

import pytest

import vhsite as package
from tests.report.graded import graded_run
from tests.report.sample import edit, vhsite
from tests.support.factory import Story, condition, scored_run
from vhsite.analysis import comparisons, conditions, tables, trajectories
from vhsite.cli._running import print_summary
from vhsite.errors import UsageError
from vhsite.harness.experiment_file import find_experiment, read_experiment_file
from vhsite.report import charts
from vhsite.report.build import build_site
from vhsite.report.figures import FigureChoices, write_figures
from vhsite.store.files import to_lines
from vhsite.tasks.image_to_code.evaluator import EvaluationSettings

BY_FIDELITY = ["careful", "quick", "weak"]


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    return graded_run(tmp_path_factory.mktemp("runs"))


def ask(run, command, *options):
    return vhsite(command, "--run", run.id, "--runs-dir", run.path.parent, *options)


def test_compare_and_the_matrix_use_the_headline(graded):
    found = json.loads(ask(graded, "compare", "--json").stdout)
    assert (found["metric"], [one["condition"] for one in found["conditions"]]) == ("fidelity", BY_FIDELITY)
    first = next(csv.DictReader(io.StringIO(ask(graded, "export", "--format", "matrix").stdout)))
    assert (first["metric"], first["careful"]) == ("fidelity", "0.8")


def test_python_uses_the_headline(graded):
    run = package.load_run(graded.path)
    assert [summary.condition.name for summary in conditions.summaries(run)] == BY_FIDELITY
    assert comparisons.pairs(run)[0].label == "careful - quick"
    assert trajectories.summaries(run)[0].first.mean == pytest.approx(0.1)
    assert tables.sections(run)["conditions"][0].columns[2] == "Fidelity"


def test_training_pairs_are_ordered_by_the_headline(tmp_path):
    run = scored_run(tmp_path, {"A": [4], "B": [1]}, size=(64, 48))
    assert ask(run, "export", "--format", "preferences", "--out", tmp_path / "out").exit_code == 0
    pair = json.loads((tmp_path / "out/preferences.jsonl").read_text())
    assert (pair["metric"], pair["difference"]) == ("trusted_score", 3)


def test_a_mark_is_held_on_the_headline(graded):
    assert ask(graded, "compare", "--fail-under", 0.2).exit_code == 0
    failed = ask(graded, "compare", "--fail-under", 0.5)
    assert failed.exit_code == 1 and "in fidelity" in failed.stderr and "weak (0.253)" in failed.stderr


def test_a_mark_for_another_scale_is_refused(graded, tmp_path):
    refused = ask(graded, "compare", "--fail-under", 1.5)
    assert refused.exit_code == 2 and "--metric trusted_score" in refused.stderr
    assert ask(graded, "compare", "--fail-under", 1.5, "--metric", "trusted_score").exit_code == 0
    assert ask(graded, "compare", "--fail-under", 80, "--metric", "trusted_score").exit_code == 2
    run = package.load_run(graded.path)
    run.headline = "trusted_score"
    with pytest.raises(UsageError, match="--metric fidelity or --metric trusted_score"):
        conditions.check_mark(run, None, 0.8)
    conditions.check_mark(run, "trusted_score", 0.8)


def test_a_study_ranks_by_fidelity_and_the_built_in_experiments_declare_the_trusted_score(tmp_path):
    def headline(name):
        recipe = read_experiment_file(*find_experiment(name, "image_to_code", tmp_path))
        return EvaluationSettings(**recipe.evaluation).headline

    assert vhsite("init", tmp_path / "study").exit_code == 0
    assert headline(str(tmp_path / "study/experiment.toml")) == EvaluationSettings().headline == "fidelity"
    built_in = ("ablation", "atomic", "baselines", "ladder", "pdf", "verification")
    assert set(map(headline, built_in)) == {"trusted_score"}


def test_under_six_cases_nothing_names_the_t_test_or_promises_an_interval(tmp_path):
    run = scored_run(tmp_path / "runs", {"A": [4, 3, 5], "B": [1, 2, 2.5]}, "r")
    build_site(tmp_path / "runs", tmp_path / "site")
    frames = package.load_run(run.path)
    texts = [(tmp_path / "site/runs/r" / name).read_text() for name in ("index.html", "analysis.html", "method.html")]
    texts += [ask(run, "export", "--format", form).stdout for form in ("latex", "markdown")]
    texts += [ask(run, "compare").stdout, charts.few_pairs(frames, "trusted_score").caption]
    for text in texts:
        assert "by the sign-flip test" in text and "There are no intervals" in text
        assert not any(words in text for words in ("t test", "Student", "and 95% interval", "with its 95%"))


def test_each_test_is_named_where_pairs_differ_in_their_cases(tmp_path):
    scores = {"A": [4, 3, 5, 4, 3, 5], "B": [1, 2, 2.5, 1, 1, 1], "C": [1, 2, 2, None, None, None]}
    text = ask(scored_run(tmp_path, scores), "compare").stdout
    assert "by the paired t test and by the sign-flip test under 6 cases" in text
    assert "A mean of fewer than 6 cases has none" in text


def test_the_closing_summary_gives_the_gates_verdict_beside_the_pass(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    rejected = Story([4.5] * 4, accepted=[False] * 4)
    run = scored_run(tmp_path, {"A": [rejected]}, conditions=[condition("A", gate=True)])
    print_summary(run, run.evaluation())
    shown = " ".join(capsys.readouterr().out.split())
    assert "Not clean Scored Passed Accepted" in shown and "0/1 1/1 1/1 0/1" in shown


def with_fidelity(folder, scores, fidelity, run_id="r", maximum=1):
    """A run that ranks by fidelity, which is `fidelity(trusted score)`."""
    run = scored_run(folder, scores, run_id)
    evaluation, metric = (
        run.evaluation(),
        {"id": "fidelity", "label": "Fidelity", "kind": "headline", "maximum": maximum},
    )
    edit(evaluation.path / "evaluation.json", lambda record: record.update(headline="fidelity", metrics=[metric]))
    lines = [one.replace(measures={"fidelity": {"value": fidelity(one.trusted_score)}}) for one in evaluation.scores]
    (evaluation.path / "scores.jsonl").write_bytes(to_lines(lines))
    return run


STEADY = {"A": [4, 4.2, 4.1, 4.4, 4.3, 4], "B": [1, 1.1, 1.4, 1.2, 1, 1.3]}


@pytest.mark.parametrize("agrees", [True, False])
def test_the_terminal_leads_with_one_figure_and_adds_a_second_only_if_it_disagrees(tmp_path, capsys, agrees):
    run = with_fidelity(tmp_path, STEADY, lambda score: score / 5 if agrees else 1 - score / 5)
    print_summary(run, run.evaluation())
    for text in (capsys.readouterr().out, ask(run, "compare").stdout):
        assert f"Signature: {run.evaluation().record.contract.id}" in text.splitlines()[0] and "Not clean" in text
        assert ("0.833 (0.799 to 0.868)" in text) == agrees and "Passed" not in text
        assert ("rusted score" in text) == ("Trusted score says otherwise. A scores higher" in text) != agrees


def test_two_runs_show_a_second_figure_only_if_it_finds_another_change(tmp_path):
    with_fidelity(tmp_path, {"m": STEADY["B"]}, lambda score: score / 5, "old")
    with_fidelity(tmp_path, {"m": STEADY["A"]}, lambda score: score / 5, "closer")
    with_fidelity(tmp_path, {"m": STEADY["A"]}, lambda score: score / 50, "further")
    closer, further = (vhsite("compare", "old", new, "--runs-dir", tmp_path).stdout for new in ("closer", "further"))
    assert "Trusted score" in further and "Trusted score" not in closer and "0/6 to 0/6" in closer


def test_a_metric_with_no_scale_is_refused_a_test_without_a_traceback(tmp_path):
    run = with_fidelity(tmp_path, STEADY, lambda score: score, maximum=None)
    for words in (["compare"], ["export", "--format", "markdown"]):
        refused = ask(run, *words)
        assert refused.exit_code == 2 and "has no fixed scale" in refused.stderr


def test_a_figure_of_an_earlier_export_does_not_outlive_it(tmp_path):
    frames = package.load_run(scored_run(tmp_path, {"A": [4], "B": [1]}, size=(64, 48), private=True).path)
    for shown in (True, False):
        choices = FigureChoices("trusted_score", include_private=shown)
        write_figures(frames, choices, tmp_path / "out", lambda _, figures: [(b"svg", b"pdf")] * len(figures))
        assert len(list((tmp_path / "out").glob("cases.*"))) == 2 * shown
