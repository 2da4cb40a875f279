"""A real Dask cluster on loopback."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil

from tests.harness.lab import until
from vhsite.processes import kill_tree

DASK = str(Path(sys.executable).with_name("dask"))


@contextmanager
def cluster(folder, env):
    """A scheduler and two worker processes on loopback. Yields its address, and the three processes.

    Each has its own folder, with its log and its temporary files. Only the workers get `env`.
    """
    processes = []

    def start(name, *args, env):
        (folder / name / "tmp").mkdir(parents=True)
        env = {**env, "TMPDIR": str(folder / name / "tmp")}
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
        yield address, processes
    finally:
        for process in reversed(processes):
            if process.poll() is None:
                kill_tree(psutil.Process(process.pid))
            process.wait()
