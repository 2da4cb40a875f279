"""Writes a benchmark's folders as a Parquet file and a JSON Lines file, and checks that both import alike.

    python scripts/check_tables.py FOLDER OUT [--score [CASE ...]]

FOLDER holds cases/ and predictions/<condition>/. Every case and every page must be stored the same from the tables as
from the folders. With --score, both are also imported, on those cases or on all, and every score must be the same.
"""

from __future__ import annotations

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet

from vhsite.store.reader import Run
from vhsite.tasks.image_to_code.controllers.importing import plan_import


def write_tables(folder: Path, out: Path, only: list[str]) -> None:
    """Also copies the chosen pages of the folders. The files that pages name go beside the tables."""
    shutil.rmtree(out, ignore_errors=True)
    shutil.copytree(folder / "predictions", out / "predictions", copy_function=shutil.copyfile)
    cases = [
        {
            "id": int(path.stem) if path.stem.isdecimal() else path.stem,
            "image": {"bytes": path.read_bytes(), "path": path.name},
            "html": path.with_suffix(".html").read_text(),
        }
        for path in sorted((folder / "cases").glob("*.png"))
    ]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(cases), out / "cases.parquet")
    for shared in (folder / "cases").glob("*/"):
        shutil.copytree(shared, out / shared.name, copy_function=shutil.copyfile)
    with (out / "replies.jsonl").open("w") as stream:
        for page in sorted((out / "predictions").glob("*/*.html")):
            if only and page.stem not in only:
                page.unlink()
            else:
                print(
                    json.dumps({"id": page.stem, "model": page.parent.name, "response": page.read_text()}), file=stream
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--score", nargs="*", metavar="CASE")
    given = parser.parse_args()
    out = given.out
    write_tables(given.folder, out, given.score or [])
    ways = {"folders": (out / "predictions", given.folder / "cases")}
    ways["tables"] = out / "replies.jsonl", out / "cases.parquet"
    if given.score is None:
        one, other = (plan_import(pages, devset, "", {}, print) for pages, devset in ways.values())
        same = {f"case {name}": load() == other.loaders[name]() for name, load in one.loaders.items()}
        same |= {key.path: read() == other.seeds[key]() for key, read in one.seeds.items()}
        same["the plan"] = (one.experiment, one.cells) == (other.experiment, other.cells)
    else:
        for name, (pages, devset) in ways.items():
            options = ["--devset", devset, "--run-id", name, "--runs-dir", out / "runs"]
            subprocess.run([sys.executable, "-m", "vhsite", "import", pages, *options], check=True)
        first, second = (Run(out / "runs" / name).evaluation().final_scores for name in ways)
        same = {key.path: first.get(key) == second.get(key) for key in first | second}
    unlike = [name for name, alike in same.items() if not alike]
    print(f"{len(same) - len(unlike)} of {len(same)} are the same.", *unlike)
    sys.exit(bool(unlike))


if __name__ == "__main__":
    main()
