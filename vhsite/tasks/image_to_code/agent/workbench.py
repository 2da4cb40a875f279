"""One cell's workspace: what the agent is shown, and what is taken from it as the artifact."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from vhsite import browser
from vhsite.harness.prompts import load_prompts, system_prompt
from vhsite.harness.protocols import Case, CellContext, Snapshot
from vhsite.harness.task import load_task
from vhsite.models.messages import Block, Image, Request, Text
from vhsite.page.outside import Outside, fetcher_for
from vhsite.page.page import MAIN, TOO_LARGE, Page, PageTooLarge, collect, main_file, page_in
from vhsite.primitives.captures import Render
from vhsite.resources import DEFAULT_TASK
from vhsite.source.source import Original
from vhsite.store.base import Files
from vhsite.store.experiment import Condition, Experiment
from vhsite.store.files import sha256, write_atomic, write_files
from vhsite.store.pictures import store_picture
from vhsite.tasks.image_to_code import tools
from vhsite.tasks.image_to_code.agent.simulated import SimulatedAgent
from vhsite.tasks.image_to_code.differences.patches import PICTURE
from vhsite.tasks.image_to_code.messages import message
from vhsite.tasks.image_to_code.options import task_options

TARGET = "target.png"
RENDER = "render.png"
MAIN_OF = {"html": MAIN, "react": "App.jsx", "vue": "App.vue"}
"""The file that an agent is asked to write, by the experiment's framework."""
_SHOWN_LETTERS = 200_000
_GATE_FILES = ("gate.json", "feedback.md")

_SINGLE_CALL = Condition(id="single", name="single", controller="single", prompts=["direct_reply", "task_profile"])


class PageWorkbench:
    def __init__(self, context: CellContext, original: Original, outside: Outside) -> None:
        self.context, self.original, self.outside, self.folder = context, original, outside, context.workspace
        self.stand_in = SimulatedAgent(context, original)
        self.last: Snapshot | None = None
        offered = {*tools.expand(context.condition.tools), *context.condition.native_tools}
        self.by_reply = offered.isdisjoint({"write", "Write", "Edit", "Bash"}) and not context.condition.command
        """Nothing that the agent has can write the page, so its closing reply must hold it."""
        # Pages made elsewhere must find only the files that they came with.
        if context.condition.controller not in ("import", "reference") and not (self.folder / TARGET).exists():
            if original.start and main_file(self.folder) is None:
                write_files(self.folder, original.start.files, durable=False)
            (self.folder / TARGET).write_bytes(original.png)

    def briefing(self, epoch: int, feedback: str | None) -> Sequence[Text | Image]:
        """The first is the same with and without a gate."""
        condition = self.context.condition
        page = main_file(self.folder) if epoch > 1 or self.original.start else None
        framework = task_options(self.context.experiment.options).framework
        # An agent with no way to read the page that it left behind is handed it.
        shown = not ({"Read", "Bash"} & set(condition.native_tools) or condition.command)
        self.stand_in.begin(epoch)
        kept = self.context.state / PICTURE
        patches = kept.read_bytes() if feedback and kept.exists() else b""
        if patches:
            write_atomic(self.folder / PICTURE, patches)
        text = message(
            "briefing",
            original=self.original,
            outside=self.outside,
            by_reply=self.by_reply,
            feedback=feedback,
            pictured=bool(patches),
            exists=page is not None,
            main=page.relative_to(self.folder).as_posix() if page else MAIN_OF[framework],
            html=_shortened(_head(page)) if page and shown else None,
        )
        return [Image(self.original.png, "target"), *([Image(patches, "differences")] if patches else []), Text(text)]

    def take_reply(self, text: str) -> None:
        if not (page := page_in(text)).is_empty:
            write_files(self.folder, page.files)

    def snapshot(self) -> Snapshot | None:
        draw = partial(browser.picture, viewport=self.original.viewport, outside=self.outside)
        try:
            if (found := collect(self.folder)) is None:
                return None
            page = _without_gate_files(found)
            if self.context.models.simulated and self.last and self.last.files == page.files:
                return self.last
            render = draw(page, beside=self.folder)
            page = _without_gate_files(page.with_files(self.folder, render.used))
        except PageTooLarge as error:
            self.context.event("page_refused", {"reason": str(error).rpartition(": ")[2]})
            return Snapshot(MAIN, TOO_LARGE.files, fault="page_too_large")
        if set(render.used) - set(page.files):
            render = draw(page)  # The picture must show the artifact as it is stored.
        self.last = _pictured(page.files | render.frozen, render)
        return self.last

    def draft(self) -> Files | None:
        try:
            return page.files if (page := collect(self.folder)) else None
        except (PageTooLarge, OSError):  # The agent's shell may be changing the files at this moment.
            return None

    def picture(self, draft: Files) -> bytes | None:
        return browser.picture(Page(draft), self.original.viewport, self.outside).png

    def simulate(self, request: Request) -> Sequence[Block]:
        return self.stand_in.reply(request)


def _without_gate_files(page: Page) -> Page:
    """An epoch's folder keeps these names for the gate, so that no page can forge its verdict."""
    return Page({name: data for name, data in page.files.items() if name.lower() not in _GATE_FILES})


def _pictured(files: Files, render: Render) -> Snapshot:
    main = Page(files).main
    if render.png is None:
        return Snapshot(main, files, fault=render.fault)
    taken = any(name.lower() in (RENDER, "render.thumb.webp", "render.exact.webp") for name in files)
    picture, stored = store_picture(f"render-{sha256(render.png)[:8]}.png" if taken else RENDER, render.png, "Render")
    return Snapshot(main, files, [picture], stored)


def _head(page: Path) -> bytes:
    with page.open("rb") as stream:
        return stream.read(4 * _SHOWN_LETTERS + 1)


def _shortened(page: bytes) -> str:
    html = page.decode(errors="replace")
    return (
        html if len(html) <= _SHOWN_LETTERS else html[:_SHOWN_LETTERS] + "\n<!-- The rest of the file is not shown. -->"
    )


def single_call_prompt(experiment: Experiment, case: Case) -> tuple[str, str]:
    """The system prompt, and the words that follow the picture, under the experiment's options."""
    modules = load_prompts(load_task(DEFAULT_TASK), experiment.replace(conditions=[_SINGLE_CALL]), {})
    original = Original.stored(case.record, case.folder)
    outside = original.outside(fetcher_for(task_options(experiment.options)))
    values: dict[str, object] = {"by_reply": True, "feedback": None, "exists": False, "html": None}
    if start := original.start:
        values |= {"exists": True, "main": start.main, "html": _shortened(start.files[start.main])}
    briefing = message("briefing", original=original, outside=outside, **values)
    return system_prompt(modules, _SINGLE_CALL), briefing
