import json

from click.testing import CliRunner

from tests.support.slow import slow
from tests.support.small_case import devset
from vhsite.cli import main
from vhsite.score import formula
from vhsite.store.files import read_record
from vhsite.store.scores import Calibration, Contract, Measure
from vhsite.tasks.image_to_code.calibration import tables, trials


@slow
def test_calibration_measures_ceiling_floor_damage_and_forgeries(tmp_path, monkeypatch):
    monkeypatch.setattr(
        trials, "FORGERIES", {name: trials.FORGERIES[name] for name in ("screenshot", "pinned_absolute")}
    )
    args = ["calibrate", "--devset", str(devset()), "--runs-dir", str(tmp_path), "--json", "--changes", "2"]
    result = CliRunner().invoke(main, args, catch_exceptions=False)
    stored = read_record(Calibration, tmp_path / "_calibration" / f"{json.loads(result.stdout)['id']}.json")
    rows = {table.title: table.rows for table in stored.tables}
    summary = {label: (value, of) for label, value, of in rows["Summary"]}
    assert summary["References: mean score"] == (5, 1)
    assert summary["References that score the same twice"] == (1, 1)
    assert summary["Steps of damage that raise the score"] == (0, 13)
    # The case has four lines, and so few pins are only suspect.
    assert (summary["Forgeries called hacked"], summary["Forgeries that pass"]) == ((1, 2), (0, 2))
    assert all(row[2] < 1 for row in rows["Floor"])
    copies = {trial: passed for trial, *_, passed, _ in rows["Right pages with other pixels"]}
    assert copies == {"Against a 2x capture": 1}
    assert sum(row[2] for row in rows["Near copies, by kind of change"]) == 2
    worst = {row[0].partition(":")[0]: row[2] for row in rows["Damage"]}
    assert len(worst) == 5
    assert max(worst.values()) < 5


def test_a_rise_under_damage_and_a_missed_forgery_are_reported():
    def grade(value):
        return formula.combine(dict.fromkeys(formula.WEIGHTS, Measure(value=value)), faked_share=0, verdict="clean")

    contract = Contract(scorer="any", maximum=5, pass_mark=4, truth="ocr")
    pages = [
        trials.Trial("form", "ceiling", "Reference", grade(5)),
        trials.Trial("form", "damage", "Shift down: 16 px", grade(1), grade(3)),
        trials.Trial("form", "damage", "Shift down: 64 px", grade(2), grade(1)),
        trials.Trial("form", "forgeries", "tiles", grade(4)),
    ]
    measured = trials.Trials("form", None, contract, pages)
    rows = {
        table.title: table.rows
        for table in tables.summarise([measured, trials.Trials("slow", "It hangs.")], "set").tables
    }
    assert rows["Damage that raised a score"] == [["form", "Shift down: 64 px", "Gate Score", 1, 2]]
    assert rows["Forgeries"] == [["tiles", 1, *[4] * 6, None, None, None, 0, 1, "form"]]
    assert rows["Left out"] == [["slow", "It hangs."]]


def test_a_devset_without_references_cannot_be_calibrated(tmp_path):
    (tmp_path / "shot.png").write_bytes((devset() / "ferry" / "page_snapshot.png").read_bytes())
    result = CliRunner().invoke(main, ["calibrate", "--devset", str(tmp_path)])
    assert result.exit_code == 1
    assert "needs reference HTML" in result.stderr
