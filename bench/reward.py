"""Compares a warm `score_many` with loading and screenshotting the same pages one after another.

    python -m bench.reward [--data FOLDER] [--groups 8] [--memory-pages 2000]

FOLDER holds `cases/<case>.png` and `predictions/<model>/<case>.html`: each case is a group. The default is the real
pages in `../shared/data/modern`; where those are absent, altered copies of the bundled references. The bare side is
plain Playwright with the same Chromium and launch options. The sides take turns, so all meet the same load.
The last trial, on sources that are new, is described in `_new_sources`.
"""

from __future__ import annotations

import contextlib
import json
import subprocess
import sys
from collections import defaultdict
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import click
import psutil
from playwright.sync_api import Page, sync_playwright

from bench._new_sources import compare_new_and_known
from bench.scoring import Cost, bare_screenshot, cost_of
from vhsite import PageScore, Scorer
from vhsite.browser.chromium import launch_options
from vhsite.page.page import MAIN, read_page
from vhsite.primitives.viewport import Viewport
from vhsite.resources import bundled
from vhsite.store.files import write_files

REAL_PAGES = Path(__file__).resolve().parents[2] / "shared" / "data" / "modern"
ALTERATIONS = (
    "",
    "body { padding-top: 12px }",
    "* { font-family: serif }",
    "* { color: #456 }",
    "img, svg { display: none }",
)
OWN_CONTEXT, ONE_TAB = "a fresh context for each page", "one tab for all pages"


class Group(NamedTuple):
    source: Path
    pages: list[Path]


def real_groups(folder: Path) -> list[Group]:
    sources = sorted((folder / "cases").glob("*.png"))
    groups = [Group(source, sorted(folder.glob(f"predictions/*/{source.stem}.html"))) for source in sources]
    return [group for group in groups if group.pages]


def altered_groups(scratch: Path) -> list[Group]:
    groups = []
    for reference in sorted(bundled("devset").glob("*/src.html")):
        files, folder = read_page(reference).files, scratch / reference.parent.name
        pages = {f"{n}.html": files[MAIN] + f"<style>{css}</style>".encode() for n, css in enumerate(ALTERATIONS)}
        write_files(folder, files | pages, durable=False)
        groups.append(Group(reference.with_name("page_snapshot.png"), [folder / name for name in pages]))
    return groups


def window_of(result: PageScore) -> Viewport:
    size = next(choice["value"] for choice in result.choices if choice["setting"] == "viewport")
    width, height = map(int, size.split("x"))
    return Viewport(width, height)


def in_one_tab(tab: Page, pages: list[Path]) -> None:
    for page in pages:
        tab.goto(page.as_uri(), timeout=0)
        tab.screenshot(full_page=True, timeout=0)


def compare_speed(scorer: Scorer, groups: list[Group]) -> None:
    scorer.score_pairs((group.source, "") for group in groups)
    scorer.score_many(*groups[0])
    costs: dict[str, list[Cost]] = defaultdict(list)
    with sync_playwright() as playwright, playwright.chromium.launch(**launch_options()) as browser:
        tab = browser.new_page()
        in_one_tab(tab, groups[0].pages)

        def in_own_contexts(pages: list[Path], window: Viewport) -> None:
            for page in pages:
                bare_screenshot(browser, page, window)

        for source, pages in groups:
            window = window_of(scorer.score(source, ""))
            tab.set_viewport_size({"width": window.width, "height": window.height})
            costs["score_many"].append(cost_of(partial(scorer.score_many, source, pages)))
            costs[OWN_CONTEXT].append(cost_of(partial(in_own_contexts, pages, window)))
            costs["rewards"].append(cost_of(partial(scorer.rewards, [(source, page) for page in pages])))
            costs[ONE_TAB].append(cost_of(partial(in_one_tab, tab, pages)))
    count = sum(len(group.pages) for group in groups)
    means = {name: Cost(*(sum(side) / count for side in zip(*found, strict=True))) for name, found in costs.items()}
    print(f"Scoring against a bare load and screenshot, {count} pages in {len(groups)} groups")
    for call in ("score_many", "rewards"):
        for way in (OWN_CONTEXT, ONE_TAB):
            ours, bare = means[call], means[way]
            print(
                f"  {call}, against {way}: {ours.wall / bare.wall:.2f}x ({ours.wall:.2f} s against {bare.wall:.2f} s); "
                f"processor time {ours.processor / bare.processor:.2f}x"
            )


def compare_values(scorer: Scorer, group: Group) -> None:
    """Each page is scored by a command of its own, and so in a browser that has drawn nothing else."""
    equal = 0
    for page, result in zip(group.pages, scorer.score_many(*group), strict=True):
        command = [sys.executable, "-m", "vhsite", "score", str(group.source), str(page), "--json"]
        equal += json.loads(subprocess.run(command, capture_output=True, check=True).stdout) == result.to_json()
    print(f"Every field equals that of `vhsite score` on {equal} of {len(group.pages)} pages")


def memory_mib() -> float:
    """Of this process and all that it has started, with shared pages counted once where the system can tell."""
    total, me = 0, psutil.Process()
    for process in [me, *me.children(recursive=True)]:
        with contextlib.suppress(psutil.Error):
            used = process.memory_full_info()
            total += getattr(used, "pss", used.uss)
    return total / 2**20


def watch_memory(scorer: Scorer, groups: list[Group], pages: int) -> None:
    samples, scored = [], 0
    for group in cycle(groups):
        scored += len(scorer.score_many(*group))
        samples.append(memory_mib())
        if scored >= pages:
            break
    quarter = max(1, len(samples) // 4)
    levels = [median(samples[start : start + quarter]) for start in range(0, len(samples) - quarter + 1, quarter)][:4]
    shown = ", ".join(f"{level:,.0f}" for level in levels)
    print(f"Memory over {scored:,} pages, last quarter against first: {levels[-1] / levels[0]:.2f}x ({shown} MiB)")


def left_behind(processes: list[psutil.Process]) -> int:
    _, remaining = psutil.wait_procs(processes, timeout=5)
    return sum(process.status() != psutil.STATUS_ZOMBIE for process in remaining)


@click.command()
@click.option("--data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--groups", "count", type=click.IntRange(min=1), default=8)
@click.option("--memory-pages", type=click.IntRange(min=0), default=2000)
@click.option("--speed/--no-speed", default=True)
@click.option("--new-sources/--no-new-sources", default=True)
@click.option("--workers", type=click.IntRange(min=0), help="For the trial of new sources.")
def main(data: Path | None, count: int, memory_pages: int, speed: bool, new_sources: bool, workers: int | None) -> None:
    data = data or (REAL_PAGES if REAL_PAGES.is_dir() else None)
    print(f"Real pages, from {data.name}" if data else "Altered copies of the bundled references")
    with TemporaryDirectory() as scratch, Scorer() as scorer:
        found = real_groups(data.resolve()) if data else altered_groups(Path(scratch))
        groups = found[:: max(1, len(found) // count)][:count]
        if speed:
            compare_speed(scorer, groups)
            compare_values(scorer, groups[-1])
        if memory_pages:
            watch_memory(scorer, groups, memory_pages)
        started = psutil.Process().children(recursive=True)
    print(f"Processes left after closing: {left_behind(started)} of {len(started)}")
    if new_sources:
        compare_new_and_known(count, found if data else [], workers)


if __name__ == "__main__":
    main()
