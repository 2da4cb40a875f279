"""Runs the real `vhsite` command in a process of its own or in this one."""

import json
import os
import subprocess
import sys
from contextlib import chdir
from unittest.mock import patch

from click.testing import CliRunner

from vhsite.cli import main
from vhsite.processes import OwnProcess

COMMAND = [sys.executable, "-P", "-m", "vhsite"]


def vhsite(*args, cwd=None, env=None, code=0):
    """`env` is laid over the scrubbed environment. `code` is the exit code to insist on; None accepts any."""
    done = subprocess.run(
        [*COMMAND, *map(str, args)], cwd=cwd, env={**os.environ, **(env or {})}, capture_output=True, text=True
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert code is None or done.returncode == code, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def in_process(*args, cwd=".", env=None, code=0):
    """As `vhsite`, with threads for workers. It saves the seconds that processes, OCR and browsers take to start."""
    with chdir(cwd), patch("vhsite.executor.Worker", OwnProcess):
        done = CliRunner().invoke(main, list(map(str, args)), env=env, catch_exceptions=False)
    assert done.exit_code == code, f"exit {done.exit_code}\n{done.output}"
    return done


def rows(runs_dir, run_id, *args):
    """The run's exported rows."""
    return json.loads(in_process("export", "--run", run_id, "--runs-dir", runs_dir, *args).stdout)
