"""An import's peak memory before any page is scored: 10,000 rows against 1,000, in each kind of table.

    python -m bench.tables [KIND ...]

Predictions are taken through the real import, up to where its first page would be drawn. A table of cases is unpacked
and planned with a prediction for each. Every row is unlike the others: a page has 20 kB, and a picture 30 kB.
"""

from __future__ import annotations

import csv
import io
import json
import os
import random
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

KINDS = ("jsonl", "csv", "parquet", "cases")
SIZES = (1000, 10_000)
CASES = 10


def write(folder: Path, kind: str, count: int) -> None:
    import pyarrow.parquet
    from PIL import Image

    rng = random.Random(0)

    def picture() -> dict[str, bytes]:
        data = io.BytesIO()
        Image.frombytes("RGB", (100, 100), rng.randbytes(30_000)).save(data, "PNG", compress_level=0)
        return {"bytes": data.getvalue()}

    cases = count if kind == "cases" else CASES
    table = pyarrow.Table.from_pylist([{"id": case, "image": picture()} for case in range(cases)])
    pyarrow.parquet.write_table(table, folder / "cases.parquet")
    rows = [
        {"id": row % cases, "model": f"m{row // cases % 10}", "response": f"<p>{rng.randbytes(10_000).hex(' ', 64)}"}
        for row in range(count)
    ]
    if kind == "parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), folder / "replies.parquet")
    elif kind == "csv":
        with (folder / "replies.csv").open("w", newline="") as stream:
            csv.writer(stream).writerows([rows[0], *(row.values() for row in rows)])
    else:
        (folder / "replies.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def carry_out(folder: Path, kind: str) -> None:
    from vhsite.harness import runner
    from vhsite.tasks.image_to_code.controllers.importing import plan_import

    def stop(stage: str, done: int, total: int) -> None:
        if stage == "Generating":
            raise KeyboardInterrupt

    plan = plan_import(next(folder.glob("replies.*")), folder / "cases.parquet", "", {}, print)
    if kind != "cases":
        with suppress(KeyboardInterrupt):
            runner.start(folder / "run", plan, runner.RunSettings(workers=1, progress=stop))
    status = Path("/proc/self/status").read_text()
    print(status.partition("VmHWM:")[2].split()[0])


def peak_mib(kind: str, count: int) -> float:
    """Of the command's own process, which alone reads the tables. Linux only."""
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), kind, count)
        command = [sys.executable, "-m", "bench.tables", "--import", folder, kind]
        environment = {**os.environ, "VHSITE_CACHE_DIR": f"{folder}/cache"}
        return int(subprocess.check_output(command, env=environment).split()[-1]) / 1024


def main() -> None:
    if sys.argv[1:2] == ["--import"]:
        return carry_out(Path(sys.argv[2]), sys.argv[3])
    for kind in sys.argv[1:] or KINDS:
        small, large = (peak_mib(kind, count) for count in SIZES)
        print(f"{kind}: {small:.0f} MiB, then {large:.0f} MiB: {large / small:.2f}x (target: at most 2)", flush=True)
    return None


if __name__ == "__main__":
    main()
