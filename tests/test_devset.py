"""The bundled cases are complete, self-contained and consistent with their PDFs."""

import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from bs4 import BeautifulSoup
from PIL import Image

from vhsite.source.images import open_pdf
from vhsite.source.listing import list_cases

ROOT = Path(__file__).resolve().parent.parent
DEVSET = ROOT / "devset"
FOLDERS = sorted(path for path in DEVSET.iterdir() if path.is_dir())
each_case = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


def settings_of(folder):
    return json.loads((folder / "case.json").read_text(encoding="utf-8"))


def test_there_are_24_cases_each_with_a_pdf_a_reference_and_settings():
    cases = list_cases(DEVSET)
    assert len(cases) == len(FOLDERS) == 24
    assert [name for name, files in cases.items() if not (files.pdf and files.reference and files.settings)] == []


def test_the_hard_cases_are_h1_to_h10():
    difficulty = {folder.name: settings_of(folder)["tags"]["difficulty"] for folder in FOLDERS}
    assert set(difficulty.values()) == {"easy", "medium", "hard"}
    assert {name for name, level in difficulty.items() if level == "hard"} == {f"case-h{n}" for n in range(1, 11)}


def test_six_families_have_four_cases_each():
    families = Counter(settings_of(folder)["tags"]["family"] for folder in FOLDERS)
    assert list(families.values()) == [4] * 6


def test_the_set_is_under_15_mb():
    assert sum(path.stat().st_size for path in DEVSET.rglob("*") if path.is_file()) < 15_000_000


@each_case
def test_the_reference_is_self_contained_flow_html(folder):
    html = (folder / "src.html").read_text(encoding="utf-8")
    page = BeautifulSoup(html, "html.parser")
    assert page.html["lang"] == settings_of(folder)["tags"]["language"]
    assert not page.select("script, link, iframe")
    assert not re.findall(r"https?:|@import|position:\s*(?:absolute|fixed)", html)
    assert {folder / image["src"] for image in page.select("img")} == set(folder.glob("assets/*"))


@each_case
def test_the_pdf_is_one_page_of_text_that_lies_on_the_snapshot(folder):
    with Image.open(folder / "page_snapshot.png") as image:
        grey = np.asarray(image.convert("L"))
    height, width = grey.shape
    assert width == settings_of(folder)["viewport"]["width"]
    with open_pdf((folder / "src.pdf").read_bytes(), folder) as document:
        assert len(document) == 1
        assert [side * 96 / 72 for side in document[0].get_size()] == pytest.approx([width, height], abs=0.01)
        text = document[0].get_textpage()
        boxes = np.array([text.get_rect(index) for index in range(text.count_rects())]) * 96 / 72
    assert len(boxes) >= 15
    patches = [
        grey[int(height - top) - 1 : int(height - bottom) + 2, int(left) - 1 : int(right) + 2]
        for left, bottom, right, top in boxes
        if top - bottom > 0.5  # A run of spaces has a box with no height.
    ]
    assert min(np.ptp(patch) for patch in patches) > 30
