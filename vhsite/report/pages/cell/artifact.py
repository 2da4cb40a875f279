"""A cell's code, and the frame that previews it."""

from __future__ import annotations

from typing import NamedTuple

from vhsite.report import formats
from vhsite.report.pages.cell.history import EpochHistory
from vhsite.report.privacy.artifacts import PublishedFile
from vhsite.report.site.images import PublishedImage
from vhsite.store.experiment import CaseRecord
from vhsite.store.scores import Score

_USUAL_WINDOW = (1280, 720)


class CodeVersion(NamedTuple):
    value: str
    label: str
    data: str


class ArtifactView(NamedTuple):
    name: str
    size: str
    text: PublishedFile | None
    data: str | None
    versions: list[CodeVersion]
    width: int
    height: int
    scheme: str
    risky: bool
    """It hung or crashed the scorer's browser, so its preview waits to be asked for."""


def artifact_view(
    case: CaseRecord, sources: list[PublishedImage], history: EpochHistory, score: Score | None
) -> ArtifactView | None:
    latest = history.latest
    if latest is None or latest.epoch.artifact is None:
        return None
    versions = [
        CodeVersion("" if past is latest else str(past.number), history.label(past), past.text.data)
        for past in sorted(history.epochs, key=lambda past: past is not latest)
        if past.text and past.text.data
    ]
    width, height = _window(case, sources)
    return ArtifactView(
        name=latest.epoch.artifact.main,
        size=formats.size(latest.text.size) if latest.text else "",
        text=latest.text,
        data=latest.text.data if latest.text else None,
        versions=versions if len(versions) > 1 else [],
        width=width,
        height=height,
        scheme="dark" if case.details.get("color_scheme") == "dark" else "light",
        risky=bool(latest.epoch.artifact.fault or (score and score.fault)),
    )


def _window(case: CaseRecord, sources: list[PublishedImage]) -> tuple[int, int]:
    """The size of the preview's window."""
    match case.details.get("viewport"):
        case [int(width), int(height)] if width > 0 and height > 0:
            return width, height
    return (sources[0].width, _USUAL_WINDOW[1]) if sources else _USUAL_WINDOW
