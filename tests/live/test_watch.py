"""What the watch page says of a stored run."""

from tests.support.factory import scored_run
from vhsite.live.watch import watch


def test_a_page_that_could_not_be_drawn_is_not_called_ok(tmp_path):
    evaluation = scored_run(tmp_path, {"A": [0], "B": [3]}).evaluation()
    broken, sound = evaluation.scores
    lines = (score.model_dump_json() + "\n" for score in (broken.replace(fault="compile_error"), sound))
    (evaluation.path / "scores.jsonl").write_text("".join(lines))
    assert [cell.status for cell in watch(evaluation.path.parents[1], None).cells] == ["compile error", "ok"]
