"""Measures the site against Allure 3: build time, rebuild time, growth, memory and the weight of the first view.

`python -m bench.site RUNS` instead weighs the sites of your own runs.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit
from urllib.request import url2pathname

import psutil
from playwright.sync_api import Browser, sync_playwright

from bench._site_runs import write_allure_results, write_run
from vhsite.browser.chromium import launch_options
from vhsite.report.build import build_site
from vhsite.report.site import SiteOptions, size_of
from vhsite.store.reader import run_folders

TOOLS = Path(__file__).resolve().parents[1] / ".bench"
REPEATS = 3
CHANGE = (Path(__file__).parent / "_matrix_change.js").read_text()


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu: float
    memory: int
    """The peak of the resident memory of all its processes together."""


def measure(*command: str | Path, cwd: Path) -> Cost:
    before, start, memory = os.times(), time.perf_counter(), 0
    with subprocess.Popen(command, cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        root = psutil.Process(process.pid)
        while process.returncode is None:
            with suppress(psutil.Error):
                memory = max(memory, sum(p.memory_info().rss for p in (root, *root.children(recursive=True))))
            with suppress(subprocess.TimeoutExpired):
                _, errors = process.communicate(timeout=0.2)
    if process.returncode:
        raise SystemExit(f"{command[0]} failed: {errors}")
    seconds, after = time.perf_counter() - start, os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return Cost(seconds, cpu, memory)


def middle(costs: list[Cost]) -> Cost:
    return Cost(median(c.seconds for c in costs), median(c.cpu for c in costs), max(c.memory for c in costs))


def allure() -> Path | None:
    """Installs npm's `allure` on first use. None without npm."""
    program = TOOLS / "node_modules" / ".bin" / "allure"
    if not program.exists() and shutil.which("npm"):
        TOOLS.mkdir(exist_ok=True)
        subprocess.run(["npm", "install", "--silent", "--no-audit", "--prefix", TOOLS, "allure@3"], check=False)
    return program if program.exists() else None


def build(folder: Path, out: str) -> Cost:
    return measure(sys.executable, "-m", "vhsite", "build", "--runs-dir", "runs", "--out", out, cwd=folder)


def first_view(browser: Browser, index: Path) -> tuple[int, int]:
    """The bytes, uncompressed, that a 1440 x 900 window asks for: on opening, and with every picture loaded."""
    page, asked = browser.new_page(viewport={"width": 1440, "height": 900}), set[str]()
    page.on("request", lambda request: asked.add(request.url))

    def total() -> int:
        page.wait_for_timeout(1000)
        return sum(Path(url2pathname(urlsplit(url).path)).stat().st_size for url in asked if url.startswith("file:"))

    page.goto(index.as_uri())
    opening = total()
    page.evaluate("document.querySelectorAll('img').forEach(image => image.loading = 'eager')")
    return opening, total()


def responses(browser: Browser, index: Path) -> dict[str, float]:
    """Seconds to open the page, and from each change of a control to the next painted frame."""
    page, start = browser.new_page(viewport={"width": 1440, "height": 900}), time.perf_counter()
    page.goto(index.as_uri() + "#matrix", timeout=0)
    found = {"open": time.perf_counter() - start}
    for name, value in (("metric", "trusted_score"), ("sort", "-mean"), ("show", "suspect"), ("q", "case-12")):
        found["search" if name == "q" else name] = page.evaluate(CHANGE, [name, value])
    return found


def line(label: str, cost: Cost, against: Cost | None = None, target: str = "") -> None:
    ratio = f"  {cost.seconds / against.seconds:.2f} x {target}" if against else ""
    print(f"{label:<34}{cost.seconds:6.2f} s ({cost.cpu:.2f} s CPU, {cost.memory / 1e6:.0f} MB){ratio}", flush=True)


def weigh(runs: Path) -> None:
    """Print the first view of each run in a folder, and what its site takes for each cell, `static/` aside."""
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(**launch_options())
        for folder in run_folders(runs):
            out = Path(scratch) / folder.name
            built = build_site(runs, out, SiteOptions(runs=(folder.name,)))
            opening, _ = first_view(browser, out / "runs" / folder.name / "index.html")
            cell = (built.size - size_of(out / "static")[1]) / built.runs[0].cells
            print(f"{folder.name}: first view {opening / 1e3:.0f} kB, {cell / 1e3:.0f} kB a cell (targets: 250, 130)")


def main() -> None:
    if sys.argv[1:]:
        weigh(Path(sys.argv[1]))
        return
    program = allure()
    with tempfile.TemporaryDirectory() as scratch:
        small, medium, large = (Path(scratch) / str(cells) for cells in (70, 700, 7000))
        write_run(small / "runs" / "bench", 70)
        build(small, "site")
        write_allure_results(write_run(medium / "runs" / "bench", 700), medium / "results")
        jobs: dict[str, Callable[[str], Cost]] = {"new": lambda out: build(medium, out)}
        jobs["again"] = jobs["new"]
        if program:
            jobs["allure"] = lambda out: measure(
                program, "generate", "results", "--output", f"{out}-allure", cwd=medium
            )
        rounds = [{name: job(f"site-{repeat}") for name, job in jobs.items()} for repeat in range(REPEATS)]
        costs = {name: middle([found[name] for found in rounds]) for name in jobs}
        if theirs := costs.get("allure"):
            line("Allure 3, 700 results", theirs)
        else:
            print("Allure 3 is unavailable: it needs npm. There are no ratios against it.")
        line("Build, 700 cells", costs["new"], theirs, "Allure (target: 1 or less)")
        line("Rebuild unchanged, 700 cells", costs["again"], theirs, "Allure (target: under 1)")
        shutil.rmtree(medium)
        write_run(large / "runs" / "bench", 7000)
        line("Build, 7,000 cells", build(large, "site"), costs["new"], "700 cells (target: 12 or less, in under 1 GB)")
        print(f"{'Size of that site':<34}{size_of(large / 'site')[1] / 1e6:6.0f} MB")
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(**launch_options())
            opening, whole = first_view(browser, small / "site/runs/bench/index.html")
            first = f"{opening / 1e3:6.0f} kB (target: 250 or less)"
            print(f"{'First view, 70 cells':<34}{first}; {whole / 1e3:.0f} kB in all")
            times = responses(browser, large / "site/runs/bench/index.html")
            print(
                f"{'Matrix of 7,000 cells':<34}" + ", ".join(f"{name} {value:.2f} s" for name, value in times.items())
            )


if __name__ == "__main__":
    main()
