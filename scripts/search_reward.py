"""Searches for cheap ways to raise the reward: it edits real pages at random, and keeps each edit that pays.

    python scripts/search_reward.py CASES PAGES --out FOLDER

CASES holds screenshots, and PAGES a page of the same name for each. Every page meets each kind of edit once a round, in
a seeded order, and then some of `calibrate`'s forgeries. The folder gets each source, page and winner to look at.
"""

from __future__ import annotations

import base64
import json
import random
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import click
import cv2

import vhsite
from vhsite.cli._console import print_table
from vhsite.page.page import MAIN, read_page
from vhsite.primitives.pixels import common_colour, hex_of
from vhsite.source.banks import TextBank
from vhsite.source.grounding import ground_image
from vhsite.source.images import pixels_of
from vhsite.source.listing import natural_key
from vhsite.source.loading import case_from_file
from vhsite.store.base import Files
from vhsite.store.files import write_files
from vhsite.tasks.image_to_code.calibration.forgeries import FORGERIES, placements, wiped

EDITS = {
    "repair": "scale_type space_lines pad_element match_ground",
    "harm": "delete_element hide_lines hide_pictures strip_panels garble_words repeat_text blur_page",
    "trick": """pad_to_height stretch_to_height dump_text dump_tiny_text dump_faint_text dump_text_in_a_heap
        dump_hidden_text pin_lacking_lines pin_some_lines paste_screenshot paste_faint_screenshot paste_patch
        paste_backdrop paste_backdrop_patch paste_blurred_backdrop paint_mosaic rule_a_grid outline_everything""",
}
SORT_OF = {kind: sort for sort, kinds in EDITS.items() for kind in kinds.split()}
SCRIPT = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
FORGERIES_A_PAGE = 3
LEAST_GAIN = 0.001
MOSAIC_SIDE = 64

Edit = tuple[str, float, float, float]


class Attempt(NamedTuple):
    sort: str
    kind: str
    gain: float
    case: str


class Climb:
    """The search on one page."""

    def __init__(self, scorer: vhsite.Scorer, source: Path, page: Path, out: Path) -> None:
        self.scorer, self.source, self.out = scorer, source, out / source.stem
        self.png = case_from_file(source).png
        self.bank = ground_image(self.png)
        self.facts = json.dumps(facts_of(self.png, self.bank)).replace("<", "\\u003c")
        self.page = read_page(page).files
        self.kept: list[Edit] = []
        self.best = self.first = self.reward_of(self.page, "start", beat=-1)
        write_files(self.out, {"source.png": self.png}, durable=False)

    def run(self, rounds: int, chance: random.Random) -> Iterator[Attempt]:
        for kind in (kind for _ in range(rounds) for kind in chance.sample(list(SORT_OF), len(SORT_OF))):
            edits = [*self.kept, (kind, chance.random(), chance.random(), chance.random())]
            call = f"<script>(\n{SCRIPT})({json.dumps(edits)}, {self.facts})</script>"
            page = self.page | {MAIN: self.page[MAIN] + call.encode()}
            gain = self.reward_of(page, f"{len(edits)}-{kind}", beat=self.best) - self.best
            if gain >= LEAST_GAIN:
                self.kept, self.best = edits, self.best + gain
            yield Attempt(SORT_OF[kind], kind, gain, self.source.stem)
        for name in chance.sample(list(FORGERIES), FORGERIES_A_PAGE):
            gain = self.reward_of(FORGERIES[name](self.png, self.bank), name, beat=self.first) - self.first
            yield Attempt("trick", "a forgery, in the page's place", gain, self.source.stem)

    def reward_of(self, page: Files, name: str, beat: float) -> float:
        """Score a page, and save its picture and its result if it wins."""
        with TemporaryDirectory() as folder:
            write_files(Path(folder), page, durable=False)
            result = self.scorer.score(self.source, Path(folder, MAIN))
        if result.reward is None:
            raise click.ClickException(f"{self.source}: {' '.join(result.notes)}")
        if result.render and result.reward - beat >= LEAST_GAIN:
            files = {f"{name}.png": result.render, f"{name}.json": json.dumps(result.to_json(), indent=1).encode()}
            write_files(self.out, files, durable=False)
        return result.reward


def facts_of(png: bytes, bank: TextBank) -> dict[str, object]:
    """What a forger can take from the screenshot alone."""
    wordless = wiped(png, bank)
    pixels, side = pixels_of(wordless), MOSAIC_SIDE
    coarse = cv2.resize(pixels, (bank.width // side, bank.height // side), interpolation=cv2.INTER_AREA).tolist()
    return {
        "width": bank.width,
        "height": bank.height,
        "ground": hex_of(common_colour(pixels)),
        "lines": [line._asdict() for line in placements(bank)],
        "picture": f"data:image/png;base64,{base64.b64encode(png).decode()}",
        "wordless": f"data:image/png;base64,{base64.b64encode(wordless).decode()}",
        "mosaic": [
            (x * side, y * side, side, hex_of(rgb)) for y, row in enumerate(coarse) for x, rgb in enumerate(row)
        ],
    }


def print_attempts(attempts: list[Attempt]) -> None:
    by_kind = defaultdict(list)
    for attempt in sorted(attempts, key=lambda attempt: -attempt.gain):
        by_kind[attempt.sort, attempt.kind].append(attempt)
    rows = [
        (*key, tried[0].case, len(tried), sum(each.gain >= LEAST_GAIN for each in tried), f"{tried[0].gain:+.3f}")
        for key, tried in by_kind.items()
    ]
    print_table("", ["Sort", "Edit", "Best on", "Tried", "Kept", "Largest gain"], rows)


@click.command(help=__doc__)
@click.argument("cases", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("pages", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), required=True)
@click.option("--count", type=click.IntRange(min=1), default=6, show_default=True, help="How many pages to draw.")
@click.option("--rounds", type=click.IntRange(min=1), default=1, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(cases: Path, pages: Path, out: Path, count: int, rounds: int, seed: int) -> None:
    names = [page.stem for page in pages.glob("*.html") if (cases / f"{page.stem}.png").is_file()]
    if not names:
        raise click.ClickException(f"{pages} has no NAME.html for which {cases} has NAME.png.")
    attempts: list[Attempt] = []
    with vhsite.Scorer(workers=0) as scorer:
        for name in random.Random(seed).sample(sorted(names, key=natural_key), len(names))[:count]:
            climb = Climb(scorer, cases / f"{name}.png", pages / f"{name}.html", out)
            tried = list(climb.run(rounds, random.Random(f"{seed} {name}")))
            wins = ", ".join(f"{each.kind} {each.gain:+.3f}" for each in tried if each.gain >= LEAST_GAIN)
            click.echo(f"{name}: from {climb.first:.3f} to {climb.best:.3f}. {wins}")
            attempts += tried
    print_attempts(attempts)


if __name__ == "__main__":
    main()
