import json
import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from tests.harness import drafts
from tests.harness.lab import Lab, counts_up, until
from tests.support.command import vhsite
from tests.support.slow import slow
from tests.support.standin import StandIn
from vhsite.processes import kill_tree
from vhsite.store.reader import Run
from vhsite.store.seals import verify

DASK = str(Path(sys.executable).with_name("dask"))


@contextmanager
def cluster(folder, env):
    """A scheduler and two worker processes on loopback. Each worker has its own folder, and only they get `env`."""
    processes = []

    def start(name, *args, env):
        (folder / name).mkdir()
        with (folder / name / "log").open("w") as log:
            command = [DASK, *args, "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            processes.append(
                subprocess.Popen(command, cwd=folder / name, env={**os.environ, **env}, stdout=log, stderr=log)
            )

    try:
        file = folder / "scheduler.json"
        start("scheduler", "scheduler", "--port", "0", "--scheduler-file", str(file), env={})
        until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        address = json.loads(file.read_text())["address"]
        for name in ("one", "two"):
            start(name, "worker", address, "--nthreads", "1", "--no-nanny", env=env)
        until(lambda: all("Registered to" in (folder / name / "log").read_text() for name in ("one", "two")))
        yield address, processes[1:]
    finally:
        for process in reversed(processes):
            if process.poll() is None:
                kill_tree(psutil.Process(process.pid))
            process.wait()


def caller(server, workers):
    """A worker that has a connection open to the stand-in."""
    port = int(server.url.rpartition(":")[2])
    return next(
        w for w in workers if any(c.raddr and c.raddr.port == port for c in psutil.Process(w.pid).net_connections())
    )


@slow
def test_a_cluster_that_loses_a_worker_gives_the_local_scores(tmp_path):
    with StandIn(drafts.redraft) as server:
        vhsite(*drafts.command(tmp_path, "local"), "--workers", "1", cwd=tmp_path, env=server.environment())
        with cluster(tmp_path, server.environment()) as (address, workers):
            once = threading.Lock()

            def kill_midway(seen):
                if drafts.epoch_of(seen)[1] == 2 and once.acquire(blocking=False):
                    caller(server, workers).kill()
                return drafts.redraft(seen)

            server.responder = kill_midway
            vhsite(*drafts.command(tmp_path, "dask"), "--scheduler", address, cwd=tmp_path)
            assert sum(worker.poll() is not None for worker in workers) == 1
    run = Run(tmp_path / "runs/dask")
    assert drafts.results(run) == drafts.results(Run(tmp_path / "runs/local"))
    assert "Its worker was lost." in [attempt.reason for cell in run.cells() for attempt in cell.abandoned]
    assert verify(run.path) == []


def test_the_cost_cap_holds_across_a_clusters_workers(tmp_path):
    lab = Lab(tmp_path, a=3, b=3, c=3, d=3)
    with StandIn(counts_up) as server, cluster(tmp_path, lab.env | server.environment()) as (address, _):
        lab.vhsite(*lab.start("asker"), "--confirm", "--max-cost", "0.145", "--scheduler", address, code=1)
    assert len(server.requests) == 5 and lab.run.spent().cost_usd == pytest.approx(0.05)
