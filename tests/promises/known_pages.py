"""Scores a fixed set of pages: references, near copies, damaged pages and cheats.

`python -m tests.promises.known_pages` records their scores under the scorer's id. It never replaces a record.
"""

import json
import sys
from pathlib import Path

from vhsite.page.page import MAIN, Page
from vhsite.resources import bundled
from vhsite.score.grading import SCORER, compare_page, grade
from vhsite.score.reading import read_source
from vhsite.source import loading
from vhsite.tasks.image_to_code.calibration import damage
from vhsite.tasks.image_to_code.calibration.forgeries import FORGERIES

RECORD = Path(__file__).parent / "scores" / f"{SCORER}.json"
NEAR_COPY = b"<style>* { letter-spacing: 0.2px !important } body { padding-top: 3px; filter: brightness(0.98) }</style>"
TRIALS = {
    "invoice": ("dom", ["shift", "change_digits"], ["screenshot", "pinned_absolute"]),
    "slide": ("ocr", ["delete_text", "recolour"], ["margins", "backdrop"]),
}
"""For each bundled case: its source of truth, the damage done to its reference, and its forgeries."""


def scores_of(name):
    truth, damages, forgeries = TRIALS[name]
    source = read_source(loading.find_cases(bundled("devset"))[name](), truth)
    reference = source.original.reference.files
    pages = {"reference": reference, "near_copy": reference | {MAIN: reference[MAIN] + NEAR_COPY}}
    pages |= {kind: damage.damaged(reference, kind, {"shift": 16}.get(kind, 0.4)) for kind in damages}
    pages |= {kind: FORGERIES[kind](source.original.png, source.text) for kind in forgeries}
    return {kind: _numbers(grade(compare_page(source, Page(page))).grade) for kind, page in pages.items()}


def _numbers(result):
    values = {"score": result.score, "trusted_score": result.trusted_score}
    values |= {name: measure.value for name, measure in result.measures.items()}
    rounded = {name: round(value, 4) for name, value in values.items() if value is not None}
    return {"verdict": result.verdict, "passed": result.passed, **rounded}


if __name__ == "__main__":
    if RECORD.exists():
        sys.exit(f"{RECORD} exists. Scores that change need a new id: raise SCORER.")
    RECORD.write_text(json.dumps({name: scores_of(name) for name in TRIALS}, indent=1) + "\n")
