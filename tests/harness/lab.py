"""A scratch folder in which the real command runs the toy task."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import patch

import psutil

from tests.support.command import COMMAND, in_process, vhsite
from tests.support.standin import Answer
from vhsite.store.reader import Run

TOY = Path(__file__).parent / "toy"
CALL_USD = 0.01
"""What each answer of `counts_up` costs. Its worst case is ten times that."""
_JUDGE = ("model=toy", "max_tokens=100", "retries=0", "price.input=0", "price.output=1000")
JUDGED = ("--set=evaluation.judged=true", *(f"--set=models.judge.{setting}" for setting in _JUDGE))
"""Adds a judge at the agent's price, who is asked once for each artifact."""


def counts_up(seen):
    return Answer(seen.text.split()[-1], output_tokens=10)


class Lab:
    def __init__(self, folder, **secrets):
        self.folder, self.faults, self.path = folder, folder / "faults", folder / "runs" / "r"
        self.faults.mkdir()
        (folder / "cases").mkdir()
        for name, secret in secrets.items():
            (folder / "cases" / f"{name}.txt").write_text(str(secret))
        self.env = {"PYTHONPATH": str(TOY), "TOY_FAULTS": str(self.faults)}

    def fault(self, name, times=1):
        (self.faults / name).write_text(str(times))

    def visits(self, name):
        return (self.faults / "log").read_text().split().count(name)

    def vhsite(self, *args, code=0):
        run = vhsite if "--scheduler" in args else in_process  # Dask's client would leave its threads here.
        with patch.object(sys, "path", [str(TOY), *sys.path]):
            return run(*args, cwd=self.folder, env=self.env, code=code)

    def start(self, condition="counter"):
        return ["run", "guess", "--run-id", "r", "--devset", "cases", "--condition", condition, "--workers", "1"]

    def resume(self, *args, code=0):
        return self.vhsite("run", "--run-id", "r", "--resume", "--workers", "1", *args, code=code)

    def spawn(self, *args):
        env = {**os.environ, **self.env}
        # A shell's background job ignores SIGINT, and its children would inherit that.
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            return subprocess.Popen([*COMMAND, *args], cwd=self.folder, env=env, stderr=subprocess.PIPE, text=True)
        finally:
            signal.signal(signal.SIGINT, before)

    def hanging(self):
        """The worker process, once it has reached a `hang-` fault."""
        marker = self.faults / "hanging"
        until(lambda: marker.exists() and marker.read_text())
        return psutil.Process(int(marker.read_text()))

    @property
    def run(self):
        return Run(self.path)

    def cell(self, case):
        return next(cell for cell in self.run.cells() if cell.key.case == case)

    def scores(self):
        return {key.case: score.score for key, score in self.run.evaluation().final_scores.items()}


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
