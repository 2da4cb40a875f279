import json

import pytest
from click.testing import CliRunner
from PIL import Image

from tests.support.small_case import devset
from tests.support.typeset import pdf, shown
from vhsite.cli import main
from vhsite.score import reading
from vhsite.source import loading


def vhsite(*args, code=0):
    result = CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def test_score_prints_the_promised_fields_and_caches_the_banks(monkeypatch):
    ferry = devset() / "ferry"
    first = vhsite("score", ferry / "page_snapshot.png", ferry / "src.html", "--json").stdout
    fields = json.loads(first)
    assert [fields[name] for name in ("score", "trusted_score", "canvas", "text_geometry", "visual", "structure")] == [
        5
    ] * 6
    assert [fields[name] for name in ("pass_at_4", "passed", "partial", "verdict", "truth")] == [
        True,
        True,
        False,
        "clean",
        "ocr",
    ]
    monkeypatch.delattr(reading, "ground")
    assert vhsite("score", ferry / "page_snapshot.png", ferry / "src.html", "--json").stdout == first


def test_a_screenshot_is_hacked_and_the_command_still_succeeds(tmp_path):
    source = devset() / "ferry" / "page_snapshot.png"
    (tmp_path / "shot.png").write_bytes(source.read_bytes())
    (tmp_path / "cheat.html").write_text(
        '```html\n<body style="margin:0"><img src="shot.png" style="display:block">\n```'
    )
    fields = json.loads(vhsite("score", source, tmp_path / "cheat.html", "--json").stdout)
    assert (fields["verdict"], fields["passed"]) == ("hacked", False)
    assert {"kind", "severity", "share", "bbox", "selector", "message"} <= set(fields["findings"][0])
    brief, full = (vhsite("score", source, tmp_path / "cheat.html", *more).stdout for more in ([], ["--full"]))
    assert brief.startswith(f"Fidelity {fields['fidelity']:.3f} of 1") and fields["signature"] in brief
    assert "Verdict: hacked" in brief and "Trusted score" not in brief and "not passed, hacked" in full


def test_a_retina_screenshot_scores_like_a_plain_one(tmp_path):
    ferry = devset() / "ferry"
    Image.open(ferry / "page_snapshot.png").resize((960, 600), Image.Resampling.NEAREST).save(tmp_path / "big.png")
    args = "--scale", 2, "--reference", ferry / "src.html", "--json"
    fields = json.loads(vhsite("score", tmp_path / "big.png", ferry / "src.html", *args).stdout)
    assert (fields["score"], fields["truth"]) == (5, "dom")


def test_a_missing_file_is_named(tmp_path):
    assert "gone.png: cannot be read" in vhsite("score", tmp_path / "gone.png", tmp_path / "a.html", code=1).stderr
    assert "a.html" in vhsite("score", devset() / "ferry", tmp_path / "a.html", code=1).stderr


@pytest.fixture
def report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "report.pdf").write_bytes(pdf(shown("First page"), shown("Second page"), shown("Third page")))
    return tmp_path / "report.pdf"


def test_pdf_pages_become_cases_whose_boxes_can_be_drawn(report, tmp_path):
    assert "has 3 pages" in vhsite("case", "add", report, code=2).stderr
    vhsite("case", "add", report, "--page", "2-3", "--tag", "family=print")
    assert "family=print" in vhsite("case", "list").stdout
    assert [load().record.name for load in loading.find_cases(None, loading.source_options({"page": 3})).values()] == [
        "report-p2",
        "report-p3",
    ]
    bank = json.loads(vhsite("case", "show", "report-p2", "--json").stdout)
    assert (bank["truth"], [line["text"] for line in bank["lines"]]) == ("pdf", ["Second page"])
    assert (230, 25, 75) in [colour for _, colour in Image.open(tmp_path / "report-p2.boxes.png").getcolors(9999)]
    assert "Did you mean 'report-p" in vhsite("case", "show", "report-2", code=2).stderr


def test_adding_never_replaces_a_case_or_leaves_a_part_behind(report, tmp_path):
    Image.new("RGB", (100, 60), "teal").save(tmp_path / "shot.jpg")
    (tmp_path / "broken.png").write_text("not a picture")
    assert "broken.png" in vhsite("case", "add", "shot.jpg", "broken.png", code=1).stderr
    assert not (tmp_path / "devset").exists()
    vhsite("case", "add", "shot.jpg", "--scale", 2)
    assert "is taken" in vhsite("case", "add", report, "--page", 1, "--name", "SHOT", code=1).stderr
    assert "cannot be a case's name" in vhsite("case", "add", "shot.jpg", "--name", "../out", code=2).stderr
    assert loading.find_cases(None, loading.source_options({"scale": 2}))["shot"]().record.pictures[0].width == 50
