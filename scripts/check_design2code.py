"""Compares our Design2Code metrics with a study's own values, page by page, without scoring anything else.

    python scripts/check_design2code.py FOLDER RESULTS.jsonl [--seconds N] [--case NAME ...]

FOLDER holds cases/<case>.html, predictions/<condition>/<case>.html and design2code.csv. Each page's values are added
to RESULTS.jsonl, so the same command carries on where it stopped.

The paper's code gives difflib the candidate first. The study's values turn out to have the reference first, which
changes the similarity of long texts. So each page is also matched that way round, from the same blocks.
"""

from __future__ import annotations

import argparse
import json
import time
from pathlib import Path

import pandas as pd
import psutil

from vhsite.page.outside import OFFLINE
from vhsite.page.page import read_page
from vhsite.score import design2code

METRICS = {"block": "d2c_block", "text": "d2c_text", "position": "d2c_position", "color": "d2c_colour"}


def processor_seconds() -> float:
    """Of this process and of the browser."""
    own = psutil.Process()
    return sum(sum(process.cpu_times()[:4]) for process in (own, *own.children(recursive=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--seconds", type=float, default=float("inf"), help="Begin no case after this long.")
    parser.add_argument("--case", nargs="*")
    parser.add_argument("--condition", nargs="*")
    given = parser.parse_args()
    theirs = pd.read_csv(given.folder / "design2code.csv", dtype={"case": str})
    theirs = theirs[theirs["case"].isin(given.case or theirs["case"])]
    theirs = theirs[theirs["condition"].isin(given.condition or theirs["condition"])]
    given.results.touch()
    done = {(row["case"], row["condition"]) for row in map(json.loads, given.results.read_text().splitlines())}
    end = time.monotonic() + given.seconds
    for case, rows in theirs.groupby("case"):
        reference = read_page(given.folder / "cases" / f"{case}.html")
        for condition in rows["condition"]:
            if (case, condition) in done or time.monotonic() > end:
                continue
            page, start = read_page(given.folder / "predictions" / condition / f"{case}.html"), processor_seconds()
            actual, expected = design2code.draw_both(page, reference, OFFLINE)
            values = design2code.block_metrics(actual.blocks, expected.blocks)
            row = {"case": case, "condition": condition, **values, "seconds": processor_seconds() - start}
            row |= {
                f"{name}_swapped": value
                for name, value in design2code.block_metrics(expected.blocks, actual.blocks).items()
            }
            with given.results.open("a") as stream:
                stream.write(json.dumps(row) + "\n")
    both = theirs.merge(pd.read_json(given.results, lines=True, dtype={"case": str}))
    print(f"{len(both)} of {len(theirs)} pages, {both['seconds'].mean():.2f} s of processor time each.")
    report(both, "", "As vhsite gives them")
    report(both, "_swapped", "With the reference first")


def report(both: pd.DataFrame, suffix: str, title: str) -> None:
    gaps = pd.DataFrame({name: both[ours + suffix] - both[name] for name, ours in METRICS.items()})
    print(f"\n{title}. Our mean less the study's:", gaps.groupby(both["condition"]).mean().round(4), sep="\n")
    sizes = gaps.abs()
    summary = {"median": sizes.median(), "90th": sizes.quantile(0.9), "largest": sizes.max()}
    print("Page by page:", pd.DataFrame(summary | {"within 0.02": (sizes <= 0.02).mean()}).round(4), sep="\n")


if __name__ == "__main__":
    main()
