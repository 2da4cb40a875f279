import json
import shutil

import pytest

from tests.support import small_case
from tests.support.command import in_process as vhsite
from tests.support.command import rows
from tests.support.slow import slow
from vhsite.errors import VhsiteError
from vhsite.store.files import write_files
from vhsite.store.reader import Run
from vhsite.tasks.image_to_code.controllers.imported_pages import find_conditions, match_names

PAGE = small_case.PAGE.encode()
SVG = small_case.FIGURE.replace("<svg", '<svg xmlns="http://www.w3.org/2000/svg"').encode()
WITH_ASSET = small_case.PAGE.replace(small_case.FIGURE, '<img src="assets/boat.svg" width="80" height="80">').encode()


def test_every_condition_and_covered_case_gets_a_cell(tmp_path):
    png = (small_case.devset() / "ferry/page_snapshot.png").read_bytes()
    write_files(tmp_path / "shots", {"ferry.png": png, "渡轮 #2.PNG": png, "uncovered.png": png})
    pages = {
        "model a/ferry.html": WITH_ASSET,
        "model a/assets/boat.svg": SVG,
        "model a/unused.txt": b"not part of the page",
        "model a/渡轮 #2.HTML": f"Here it is:\r\n```html\r\n{small_case.PAGE}\r\n```".encode("utf-16"),
        "=b/ferry.html": b"",
        "=b/stray.html": PAGE,
        ".DS_Store": b"",
    }
    write_files(tmp_path / "pages", pages)
    done = vhsite("import", "pages", "--devset", "shots", "--run-id", "r", "--workers", "1", cwd=tmp_path)
    assert "'stray' in '=b' is left out" in done.stderr

    table = {(row["case"], row["condition"]): row for row in rows(tmp_path / "runs", "r")}
    assert {key: (row["status"], row["passed"]) for key, row in table.items()} == {
        ("ferry", "model a"): ("ok", True),
        ("渡轮 #2", "model a"): ("ok", True),
        ("ferry", "=b"): ("empty", False),
        ("渡轮 #2", "=b"): ("missing", False),
    }
    missing = table["渡轮 #2", "=b"]
    assert (missing["score"], missing["verdict"], missing["cost_usd"], missing["seconds"]) == (0, None, None, None)
    [cell] = [cell for cell in Run(tmp_path / "runs/r").cells() if cell.final and len(cell.final.artifact.files) > 1]
    assert cell.final.artifact.files == ["assets/boat.svg", "code.html"]


@slow
def test_another_harnesss_output_keeps_its_epochs_and_marks_what_is_absent(tmp_path):
    result = tmp_path / "output/ferry"
    files = {
        "code.html": PAGE,
        "assets/boat.svg": SVG,
        "render.png": b"a forged render is never read",
        "epochs/epoch_2/code.html": WITH_ASSET,
        "epochs/epoch_2/gate.json": json.dumps({"accepted": False, "feedback": "Move it."}).encode(),
        "result.json": json.dumps({"case": "ferry", "accepted": True, "epochs": 3}).encode("utf-8-sig"),
    }
    write_files(result, files)
    shutil.copy(small_case.devset() / "ferry/page_snapshot.png", result / "target.png")
    vhsite("import", "output", "--run-id", "r", "--workers", "1", cwd=tmp_path)

    run = Run(tmp_path / "runs/r")
    [cell] = run.cells()
    assert [(e.artifact and e.artifact.files, e.gate and e.gate.verdict) for e in cell.epochs] == [
        (None, None),
        (["assets/boat.svg", "code.html"], "rejected"),
        (["code.html"], "accepted"),
    ]
    assert run.gate_report(cell.key, 2).feedback == "Move it."
    first, _, last = run.evaluation().scores
    assert (first.score, last.passed) == (None, True) and "kept no snapshot" in first.unavailable


def test_pages_that_match_no_case_say_how_to_name_the_devset(tmp_path):
    write_files(tmp_path, {"pages/a/fery.html": PAGE})
    error = vhsite("import", "pages", "--devset", small_case.devset(), "--run-id", "r", cwd=tmp_path, code=1).stderr
    assert "Did you mean 'ferry'?" in error and not (tmp_path / "runs/r").exists()


def test_two_pages_for_one_case_are_refused(tmp_path):
    write_files(tmp_path, {"a/x.html": PAGE, "a/x.htm": PAGE})
    with pytest.raises(VhsiteError, match="second result for case 'x'"):
        find_conditions(tmp_path)


@pytest.mark.parametrize(
    ("pages", "cases", "matched"),
    [
        (["12_pred", "pred-13", "14"], ["12", "13", "14"], {"12_pred": "12", "pred-13": "13", "14": "14"}),
        (["Home_Page.png"], ["home page"], {"Home_Page.png": "home page"}),
        (["Shot 9.41\u202fAM"], ["Shot 9.41 AM"], {"Shot 9.41\u202fAM": "Shot 9.41 AM"}),
        (["1_big", "2_big"], ["1", "2"], {"1_big": "1", "2_big": "2"}),
        (["1_2", "3_2"], ["1", "3"], {}),
        (["12", "12_pred"], ["12"], {"12": "12"}),
        (["12_pred", "12_out"], ["12"], {}),
        (["HOME"], ["Home", "home"], {}),
        (["12_old"], ["12"], {}),
    ],
)
def test_a_page_finds_its_case_under_another_spelling_where_only_one_fits(pages, cases, matched):
    assert match_names(pages, cases) == matched
