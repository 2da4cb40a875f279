"""What the live view's routes share: its runs, its tickets for paid work, its pages and its copy of the site."""

from __future__ import annotations

import os
import re
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fastapi import HTTPException
from starlette.responses import HTMLResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from vhsite.errors import VhsiteError
from vhsite.live.forms import StartForm, offered_conditions
from vhsite.live.guard import MAX_UPLOAD_BYTES
from vhsite.live.launcher import Launch, Launcher
from vhsite.live.watch import Watched, watch
from vhsite.report.build import build_site
from vhsite.report.site import SiteOptions
from vhsite.report.templating import render_page
from vhsite.resources import cache_dir
from vhsite.source.listing import list_cases
from vhsite.source.loading import devset_folder
from vhsite.store.files import sha256
from vhsite.store.reader import Run, run_folders
from vhsite.store.slugs import LIVE_ID, is_live_id

RUNS_LISTED = 10
_BODY = re.compile(rb"<body[^>]*>")


@dataclass
class Ticket:
    """Permission to start paid work whose estimate has been shown. It starts that work once."""

    start: Callable[[float | None], Launch]
    """Takes the cap."""
    launch: Launch | None = None


class LiveState:
    def __init__(self, runs_dir: Path, devset: Path | None) -> None:
        self.runs_dir, self.devset = runs_dir, devset_folder(devset)
        list_cases(self.devset)  # A devset that cannot be read is refused before anything is served.
        self.launcher = Launcher(runs_dir, self.devset)
        self.site = LiveSite(runs_dir)
        self.conditions = offered_conditions()
        self.token = secrets.token_urlsafe()
        """In every form. Another site cannot read it, and so cannot send one."""
        self._tickets: dict[str, Ticket] = {}
        self._redeeming = threading.Lock()

    def page(self, name: str, status: int = 200, **values: object) -> HTMLResponse:
        return HTMLResponse(render_page(f"live/{name}.html", root="/site/", token=self.token, **values), status)

    def start_page(self, form: StartForm, problem: str | None = None, status: int = 200) -> HTMLResponse:
        values = {"cases": list(list_cases(self.devset)), "conditions": self.conditions, "limit": MAX_UPLOAD_BYTES}
        return self.page("start", status, form=form, problem=problem, runs=self._recent_runs(), **values)

    def problem_page(self, status: int, title: str, message: str, run_id: str | None = None) -> HTMLResponse:
        return self.page("problem", status, title=title, message=message, run_id=run_id)

    def issue(self, start: Callable[[float | None], Launch]) -> str:
        code = secrets.token_urlsafe()
        self._tickets[code] = Ticket(start)
        return code

    def redeem(self, code: str, max_cost: float | None) -> Launch:
        """The ticket's launch, which only its first use starts."""
        with self._redeeming:
            if (ticket := self._tickets.get(code)) is None:
                raise HTTPException(
                    400, "This estimate is out of date, and nothing was started. Ask for the run again."
                )
            ticket.launch = ticket.launch or ticket.start(max_cost)
            return ticket.launch

    def path_of(self, run_id: str) -> Path:
        """The folder, which may not exist yet, of a run that a live view has started."""
        if run_id not in self._run_ids():
            raise HTTPException(404, "The live view has no run of that name. It may have been deleted.")
        return self.runs_dir / run_id

    def watched(self, run_id: str) -> Watched:
        return watch(self.path_of(run_id), self.launcher.launches.get(run_id))

    def _run_ids(self) -> set[str]:
        stored = (path.name for path in run_folders(self.runs_dir) if is_live_id(path.name))
        return {*stored, *self.launcher.launches}

    def _recent_runs(self) -> list[Watched]:
        runs = []
        for run_id in sorted(self._run_ids(), reverse=True)[:RUNS_LISTED]:
            with suppress(VhsiteError):  # The site's own list names a damaged run.
                runs.append(self.watched(run_id))
        return runs


class LiveSite:
    """Builds the site again when a run is not as it was at the last build, whoever has written to it.

    This site shows private cases, so it lies outside the project, in a folder that only its owner can open.
    """

    def __init__(self, runs_dir: Path) -> None:
        own = cache_dir() / "live"
        own.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._runs_dir, self.path = runs_dir, own / sha256(os.fsencode(runs_dir.resolve()))[:16]
        self._built: dict[str, object] = {}
        self._building = threading.Lock()
        self.build()

    def build(self) -> None:
        with self._building:
            build_site(self._runs_dir, self.path, SiteOptions(include_private=True))

    def include(self, run: Run) -> None:
        state = [(cell.status, cell.attempts) for cell in run.cells()], run.promotions()
        if self._built.get(run.id) != state:
            self.build()
            self._built[run.id] = state


class LinkedSite(StaticFiles):
    """Adds a link to the live view as each page is served, so that the site on disk holds nothing of it."""

    def file_response(
        self, full_path: str | os.PathLike[str], stat_result: os.stat_result, scope: Scope, status_code: int = 200
    ) -> Response:
        path = Path(full_path)
        if path.suffix != ".html":
            return super().file_response(full_path, stat_result, scope, status_code)
        run = re.search(rf"/runs/({LIVE_ID})/", scope["path"])
        link = render_page("live/way_back.html", run_id=run[1] if run else None).encode()
        return HTMLResponse(_BODY.sub(lambda tag: tag[0] + link, path.read_bytes(), count=1), status_code)
