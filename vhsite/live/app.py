"""The live view's routes, and its server."""

from __future__ import annotations

import math
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated

import click
import uvicorn
from fastapi import APIRouter, Depends, FastAPI, Form, HTTPException, Request, Response, UploadFile
from fastapi.responses import FileResponse, HTMLResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles

from vhsite.errors import UsageError, VhsiteError
from vhsite.harness.spending.estimate import total
from vhsite.live.guard import MAX_UPLOAD_BYTES, guard
from vhsite.live.launcher import Launch, Launcher
from vhsite.live.orders import Order, keep_upload, offered_conditions
from vhsite.live.watch import render_of, watch
from vhsite.report.build import build_site
from vhsite.report.hosting.serve import HOST
from vhsite.report.site.environment import environment
from vhsite.resources import bundled
from vhsite.store.reader import Run
from vhsite.tasks.image_to_code.cases.loading import SOURCE, devset_folder, list_cases


class LiveState:
    """What the routes share."""

    def __init__(self, runs_dir: Path, devset: Path | None, site: Path) -> None:
        self.runs_dir, self.devset = runs_dir, devset_folder(devset)
        self.launcher = Launcher(runs_dir, site)
        self.conditions = offered_conditions()
        self.token = secrets.token_urlsafe()
        """In every form. Another site cannot read it, and so cannot send one."""
        self.awaiting: dict[str, Order] = {}
        """Paid orders whose estimate has been shown, by a ticket that works once."""

    def page(self, name: str, status: int = 200, **values: object) -> HTMLResponse:
        template = environment().get_template(f"live/{name}.html")
        return HTMLResponse(template.render(root="/site/", token=self.token, **values), status)

    def launch(self, run_id: str) -> Launch:
        if run_id not in self.launcher.launches:
            raise HTTPException(404, "This server did not start that run.")
        return self.launcher.launches[run_id]


def _desk(request: Request) -> LiveState:
    desk: LiveState = request.app.state.desk
    return desk


Shared = Annotated[LiveState, Depends(_desk)]


def _own_form(desk: Shared, token: Annotated[str, Form()] = "") -> None:
    if not secrets.compare_digest(token.encode(), desk.token.encode()):
        raise HTTPException(403, "This form is not from this server. Reload the page.")


pages = APIRouter()
actions = APIRouter(dependencies=[Depends(_own_form)])


@pages.get("/")
def start(desk: Shared) -> Response:
    launches = list(desk.launcher.launches.values())[::-1]
    cases = list(list_cases(desk.devset))
    return desk.page("start", cases=cases, conditions=desk.conditions, launches=launches, limit=MAX_UPLOAD_BYTES)


@pages.get("/live.{kind}")
def asset(kind: str) -> Response:
    if kind not in ("css", "js"):
        raise HTTPException(404)
    return FileResponse(bundled("templates") / "live" / f"live.{kind}")


@actions.post("/runs")
def order_run(
    desk: Shared,
    case: Annotated[str, Form()] = "",
    upload: UploadFile | None = None,
    condition: Annotated[list[str] | None, Form()] = None,
    simulated: Annotated[bool, Form()] = False,
) -> Response:
    source = desk.devset
    if upload and upload.filename:
        source = keep_upload(desk.runs_dir, upload.filename, upload.file.read())
        case = next(iter(list_cases(source)))
    elif case not in list_cases(source):
        raise UsageError("Choose a case, or upload one.")
    order = Order(source, case, condition or [], simulated)
    lines = order.forecast()
    if simulated or not total(lines).profiles:
        return RedirectResponse(f"/runs/{desk.launcher.start(order).run_id}", 303)
    ticket = secrets.token_urlsafe()
    desk.awaiting[ticket] = order
    return desk.page(
        "confirm", order=order, lines=[line for line in lines if line.cells], total=total(lines), ticket=ticket
    )


@actions.post("/confirm")
def confirm(desk: Shared, ticket: Annotated[str, Form()], max_cost: Annotated[float | None, Form()] = None) -> Response:
    if max_cost is not None and not (math.isfinite(max_cost) and max_cost >= 0):
        raise UsageError("The most to spend must be a number of dollars, zero or more.")
    if (order := desk.awaiting.pop(ticket, None)) is None:
        raise UsageError("This estimate has already been used. Ask for the run again.")
    return RedirectResponse(f"/runs/{desk.launcher.start(order, max_cost, confirmed=True).run_id}", 303)


@actions.post("/runs/{run_id}/stop")
def stop(desk: Shared, run_id: str) -> Response:
    desk.launch(run_id).process.terminate()
    return RedirectResponse(f"/runs/{run_id}", 303)


@pages.get("/runs/{run_id}")
def watch_run(desk: Shared, run_id: str) -> Response:
    launch = desk.launch(run_id)
    return desk.page("watch", launch=launch, watched=watch(launch, desk.runs_dir))


@pages.get("/runs/{run_id}/source.png")
def source_picture(desk: Shared, run_id: str) -> Response:
    run = Run(desk.runs_dir / desk.launch(run_id).run_id)
    return FileResponse(run.case_dir(run.record.cases[0]) / SOURCE)


@pages.get("/runs/{run_id}/cells/{cell}/epochs/{epoch}/render.png")
def render(desk: Shared, run_id: str, cell: int, epoch: int) -> Response:
    run = Run(desk.runs_dir / desk.launch(run_id).run_id)
    for _ in range(2):  # a cell that finishes meanwhile moves, once
        try:
            if path := render_of(run, cell, epoch):
                return Response(path.read_bytes(), media_type="image/png")
        except FileNotFoundError:
            continue
    raise HTTPException(404)


def create_app(runs_dir: Path, devset: Path | None, site: Path) -> FastAPI:
    desk = LiveState(runs_dir, devset, site)
    list_cases(desk.devset)
    build_site(runs_dir, site)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        desk.launcher.close()

    app = FastAPI(lifespan=lifespan, openapi_url=None)
    app.state.desk = desk
    app.middleware("http")(guard)
    app.add_exception_handler(VhsiteError, lambda request, error: desk.page("refused", 400, message=str(error)))
    app.include_router(pages)
    app.include_router(actions)
    app.mount("/site", StaticFiles(directory=site, html=True))
    return app


def serve(*, runs_dir: Path, devset: Path | None, site: Path, port: int) -> None:
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise VhsiteError(f"Port {port} cannot be used: {error.strerror}. Choose another with --port.") from error
    with listener:
        app = create_app(runs_dir, devset, site)
        click.echo(f"http://{HOST}:{listener.getsockname()[1]}/")
        uvicorn.Server(uvicorn.Config(app, log_level="warning", proxy_headers=False)).run([listener])
