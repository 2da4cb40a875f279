"""`kill -9` at seeded random moments. `make test-crashes` does it 50 times."""

import os
import random
import subprocess
import time

import psutil

from tests.harness import drafts
from tests.harness.lab import gone, until
from tests.support.command import COMMAND, vhsite
from tests.support.slow import slow
from tests.support.standin import StandIn
from vhsite.store.reader import Run
from vhsite.store.seals import verify

KILLS = int(os.environ.get("VHSITE_TEST_KILLS", "2"))


@slow
def test_a_killed_run_resumes_to_the_same_scores_and_pays_for_no_epoch_twice(tmp_path):
    with StandIn(drafts.redraft, delay=0.1) as server:
        env = server.environment()
        vhsite(
            "score",
            drafts.small_case.devset() / "ferry",
            drafts.small_case.devset() / "ferry/src.html",
            "--truth",
            "ocr",
        )
        started = time.monotonic()
        vhsite(*drafts.command(tmp_path, "whole"), cwd=tmp_path, env=env)
        duration = time.monotonic() - started
        whole = Run(tmp_path / "runs/whole")
        assert [len(cell.epochs) for cell in whole.cells()] == [3, 3, 1]

        moments, kills = random.Random(7), 0
        for number in range(10 * KILLS):
            path, args = tmp_path / f"runs/killed-{number}", drafts.command(tmp_path, f"killed-{number}")
            process = subprocess.Popen(
                [*COMMAND, *args],
                cwd=tmp_path,
                env={**os.environ, **env},
                stderr=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
            )
            time.sleep(duration * moments.uniform(0.05, 0.95))
            family = psutil.Process(process.pid).children(recursive=True)
            process.kill()
            if process.wait() == 0:
                continue  # it was quicker than the unbroken run
            until(lambda family=family: all(map(gone, family)))
            stored = (
                {(c.key.condition, e.number) for c in Run(path).cells() for e in c.epochs} if path.exists() else set()
            )
            before = len(server.requests)

            vhsite(*args, "--resume", cwd=tmp_path, env=env)
            assert not stored & {drafts.epoch_of(seen) for seen in server.requests[before:]}
            assert verify(path) == [] and drafts.results(Run(path)) == drafts.results(whole)
            print(f"kill {kills + 1}: {len(stored)} epochs were stored, {len(server.requests) - before} calls followed")
            if (kills := kills + 1) == KILLS:
                break
        assert kills == KILLS
