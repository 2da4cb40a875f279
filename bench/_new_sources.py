"""Compares groups of eight pages on sources that are new with the same groups once their sources are known.

The workers are warm, and have an empty cache folder of their own. One group is scored
at a time, so the reading of a source cannot hide behind another group's pages. Each source is 1280 x 800 px and is
given without its HTML, so it is read by OCR. Articles fill the window with text. Real sources are the screens with
the most writing among the real pages, and their pages are the models' own, repeated to make eight.

On a busy machine slow pages start spare workers, whose start is then counted. There, use `--workers 0` and read the
processor time.
"""

from __future__ import annotations

import os
import random
import re
from collections.abc import Sequence
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from pydoc_data.topics import topics
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

from bench.scoring import Cost, cost_of
from vhsite import Scorer
from vhsite.browser.chromium import launch_options
from vhsite.processes import core_count
from vhsite.source.ocr import find_writing, grey, letters_in

Group = tuple[Path, list[Path]]
TARGET = 1.5
GROUP_SIZE = 8
WIDTH, HEIGHT = 1280, 800
ARTICLE = """<!doctype html><meta charset="utf-8"><style>
body {{ margin: 0; height: 800px; overflow: hidden; font: 16px/1.5 sans-serif; color: #222 }}
nav {{ display: flex; gap: 32px; padding: 16px 40px; background: #1d3557; color: white }}
div {{ display: flex; gap: 40px; padding: 0 40px }} aside {{ flex: 0 0 260px; font-size: 14px }} {css}
</style><nav>{links}</nav><div><main><h1>{title}</h1>{text}</main><aside>{notes}</aside></div>"""
SLIPS = (
    "",
    "nav { padding: 22px 40px }",
    "body { font-family: serif }",
    "body { color: #456 }",
    "body { line-height: 1.6 }",
    "aside { flex-basis: 300px }",
    "h1 { font-size: 26px } nav { background: #345 }",
    "main p:last-child, aside p:first-child { display: none }",
)


def articles(count: int, scratch: Path) -> list[Group]:
    """Each has its own sentences from Python's manual, and each of its pages has one slip."""
    sentences = sorted(set(re.findall(r"[A-Z][a-z]+ [\w ,()-]{40,160}\.", " ".join(" ".join(topics.values()).split()))))
    chance, groups = random.Random(0), []

    def paragraphs(number: int, length: int) -> str:
        return "".join(f"<p>{' '.join(chance.sample(sentences, length))}</p>" for _ in range(number))

    with sync_playwright() as playwright, playwright.chromium.launch(**launch_options()) as browser:
        tab = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT})
        for number in range(count):
            links, title = (sentence.split()[:6] for sentence in chance.sample(sentences, 2))
            parts = {"links": "".join(f"<b>{word}</b>" for word in links), "title": " ".join(title)}
            parts |= {"text": paragraphs(6, 4), "notes": paragraphs(7, 1)}
            source, pages = scratch / f"article-{number}.png", []
            for slip, css in enumerate(SLIPS):
                pages.append(scratch / f"article-{number}-{slip}.html")
                pages[-1].write_text(ARTICLE.format(css=css, **parts), encoding="utf-8")
            tab.goto(pages[0].as_uri())
            tab.screenshot(path=source)
            groups.append((source, pages))
    return groups


def fullest_screens(groups: Sequence[Group], count: int, scratch: Path) -> list[Group]:
    screens = []
    for source, pages in groups:
        with Image.open(source) as image:
            if image.width == WIDTH and image.height >= HEIGHT:
                top = image.convert("RGB").crop((0, 0, WIDTH, HEIGHT))
                top.save(screen := scratch / f"real-{source.name}")
                letters = letters_in(find_writing(grey(np.asarray(top))))
                screens.append((-letters, screen, list(islice(cycle(pages), GROUP_SIZE))))
    return [(screen, pages) for _, screen, pages in sorted(screens)[:count]]


def trial(scorer: Scorer, name: str, groups: Sequence[Group]) -> None:
    for label, call in (("score_many", scorer.score_many), ("rewards", partial(rewards_of, scorer))):
        # The calls take different groups, since a source is new only once.
        if own := groups[label == "rewards" :: 2]:
            turns = [[cost_of(partial(call, *group)) for _ in ("new", "known")] for group in own]
            new, known = (Cost(*means) for means in np.mean(turns, axis=0))
            print(
                f"  {name}, {label}: {new.wall / known.wall:.2f}x ({new.wall:.2f} s against {known.wall:.2f} s); "
                f"processor time {new.processor / known.processor:.2f}x "
                f"({new.processor:.2f} s against {known.processor:.2f} s)"
            )


def rewards_of(scorer: Scorer, source: Path, pages: list[Path]) -> list[float | None]:
    return scorer.rewards((source, page) for page in pages)


def compare_new_and_known(count: int, real: Sequence[Group], workers: int | None) -> None:
    warming = core_count() if workers is None else max(workers, 1)
    with (
        TemporaryDirectory() as folder,
        patch.dict(os.environ, VHSITE_CACHE_DIR=f"{folder}/cache"),
        Scorer(workers=workers) as scorer,
    ):
        written = articles(warming + count, Path(folder))
        scorer.score_pairs((source, page) for source, pages in written[:warming] for page in pages[:2])
        print(f"A group of {GROUP_SIZE} pages on a new source against a known one (the target is {TARGET}x)")
        trial(scorer, "articles", written[warming:])
        trial(scorer, "real screens", fullest_screens(real, count, Path(folder)))
