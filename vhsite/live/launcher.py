"""Runs `vhsite run` for the live view, and rebuilds the site when it ends."""

from __future__ import annotations

import secrets
import subprocess
import sys
import threading
from dataclasses import dataclass, field
from pathlib import Path

from vhsite.errors import UsageError, VhsiteError
from vhsite.live.orders import Order
from vhsite.report.build import build_site
from vhsite.store.base import now

MOST_AT_ONCE = 2


@dataclass
class Launch:
    run_id: str
    order: Order
    process: subprocess.Popen[str]
    log: list[str] = field(default_factory=list)
    """What the command has said on standard error."""
    ended: bool = False
    """The command is over, and the site has been rebuilt."""
    built: bool = False


class Launcher:
    def __init__(self, runs_dir: Path, site: Path) -> None:
        self.runs_dir, self.site = runs_dir, site
        self.launches: dict[str, Launch] = {}
        self._starting = threading.Lock()

    def start(self, order: Order, max_cost: float | None = None, *, confirmed: bool = False) -> Launch:
        run_id = f"live-{now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
        spending = [*(["--confirm"] if confirmed else []), *([] if max_cost is None else [f"--max-cost={max_cost}"])]
        arguments = ["run", *order.arguments(), f"--run-id={run_id}", f"--runs-dir={self.runs_dir}", *spending]
        with self._starting:
            if sum(not launch.ended for launch in self.launches.values()) >= MOST_AT_ONCE:
                raise UsageError(f"{MOST_AT_ONCE} runs are under way. Wait for one to end, or stop it.")
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "vhsite", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                text=True,
                errors="replace",
            )
            launch = self.launches[run_id] = Launch(run_id, order, process)
        threading.Thread(target=self._follow, args=(launch,), daemon=True).start()
        return launch

    def _follow(self, launch: Launch) -> None:
        try:
            with launch.process as process:
                for line in process.stderr or ():
                    launch.log.append(line.rstrip())
            launch.log.append("Building the site")
            build_site(self.runs_dir, self.site)
            launch.built = True
            launch.log.pop()
        except (VhsiteError, OSError) as error:
            launch.log.append(f"Error: the site could not be built: {error}")
        finally:
            launch.ended = True

    def close(self) -> None:
        """Stop the runs that are under way. Each can be resumed from the command line."""
        for launch in self.launches.values():
            launch.process.terminate()
        for launch in self.launches.values():
            launch.process.wait()
