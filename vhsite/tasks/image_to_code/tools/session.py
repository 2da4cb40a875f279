"""What the tools of one cell share: the workspace's files, and an up-to-date view of the page."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from vhsite import browser
from vhsite.harness.protocols import ToolFailure
from vhsite.models.client import Models
from vhsite.page.outside import OFFLINE, Outside
from vhsite.page.page import MAIN, MAX_ASSETS, Page, collect
from vhsite.primitives.captures import Capture, Render
from vhsite.primitives.viewport import Viewport
from vhsite.store.files import is_plain, version_of, walk, within
from vhsite.tasks.image_to_code.tools import PERCEPTION
from vhsite.tasks.image_to_code.tools.arguments import Side
from vhsite.tasks.image_to_code.tools.views import View

RENDER = "render.png"
REDRAWS = 3


@dataclass(eq=False)
class ToolSession:
    target: View
    workspace: Path
    state: Path
    """The folder of the checkpoints."""
    viewport: Viewport
    models: Models | None
    outside: Outside = OFFLINE
    own_profile: str | None = None
    """The agent's, which `invoke_model` calls by default if there is no `perception` profile."""
    protected: Path | None = None
    """A file that no tool may overwrite."""
    _drawn: View | None = field(default=None, init=False)
    _drawn_among: list[str] = field(default_factory=list, init=False)

    @property
    def perceiver(self) -> Models | None:
        """The models, if one of them is for perception."""
        return self.models if self.models and self.models.has(PERCEPTION) else None

    @property
    def calls_out(self) -> bool:
        return self.models is not None and not self.models.simulated

    @property
    def needs_words(self) -> bool:
        """Whether the browser's words answer for the render: with no model, and behind a simulated one."""
        return self.perceiver is None or not self.calls_out

    def view(self, on: Side, *, words: bool = False) -> View:
        """The target, or the page as it is now; with `words`, its painted words too."""
        if on == "target":
            return self.target
        drawn = self._drawn
        current = drawn and drawn.version == version_of(self.page().files) and self._drawn_among == self._listing()
        if drawn and drawn.capture and current and (drawn.capture.pixels is not None or not words):
            return drawn
        return self.draw(words=words)

    def draw(self, *, words: bool = False) -> View:
        """Render the page afresh."""
        for _ in range(REDRAWS):
            self._drawn = None
            page, among = self.page(), self._listing()
            if words:
                capture = browser.draw(page, self.viewport, self.outside, beside=self.workspace)
            else:
                capture = Capture(browser.picture(page, self.viewport, self.outside, beside=self.workspace))
            if capture.render.png is None:
                raise ToolFailure(
                    f"{page.main} could not be drawn. {' '.join(capture.render.notes) or capture.render.fault}"
                )
            if self.page() == page:
                version = version_of(self.page(capture.render).files)
                self._drawn, self._drawn_among = View("render", capture.render.png, version, capture), among
                return self._drawn
        raise ToolFailure(f"{MAIN} kept changing while it was being drawn. Try again once your edits have ended.")

    def page(self, render: Render | None = None) -> Page:
        """The page, with the files that it used in this render or else in the last."""
        render = render or (self._drawn.capture.render if self._drawn and self._drawn.capture else Render(None))
        page = collect(self.workspace)
        if page is None:
            raise ToolFailure(f"There is no {MAIN} in the workspace yet. Write it first.")
        return Page(page.with_files(self.workspace, render.used).files | render.frozen)

    def _listing(self) -> list[str]:
        """A script may ask for a file that did not exist at the last render, so any new name calls for another."""
        names = (name for name in walk(self.workspace) if name != RENDER and not name.startswith("."))
        return list(islice(names, MAX_ASSETS))

    def protects(self, path: Path) -> bool:
        return self.protected is not None and path.resolve() == self.protected.resolve()

    def writable(self, relative: str) -> Path:
        path = confined(self.workspace, relative)
        if self.protects(path):
            raise ToolFailure(f"{relative} is the target itself, which no tool may overwrite.")
        if path.is_dir():
            raise ToolFailure(f"{relative} is a folder.")
        return path


def confined(folder: Path, relative: str) -> Path:
    """`folder/relative`, unless the name or a symbolic link on the way leads out of the folder."""
    if not is_plain(relative):
        raise ToolFailure(f"{relative!r} is not a plain path inside the workspace.")
    if within(folder, relative) is None:
        raise ToolFailure(f"{relative!r} leads out of the workspace.")
    return folder / relative
