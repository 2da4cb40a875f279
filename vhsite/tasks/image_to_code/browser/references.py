"""Reads cases with a browser at hand, so that a case's reference page can show which window its source was taken in."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from vhsite.harness.execution.jobs import scratch, unpack
from vhsite.store.base import Files
from vhsite.store.files import version_of
from vhsite.tasks.image_to_code import browser
from vhsite.tasks.image_to_code.browser.gathering import whole_page
from vhsite.tasks.image_to_code.cases.url_map import mapped_contents
from vhsite.tasks.image_to_code.options import ImageToCodeOptions
from vhsite.tasks.image_to_code.page.assets import MAIN
from vhsite.tasks.image_to_code.page.fetching import Fetcher, fetcher_for
from vhsite.tasks.image_to_code.primitives.captures import Render, Viewport


@dataclass(frozen=True)
class BrowserViewer:
    """The `ReferenceViewer` that uses the browser in which pages are scored."""

    fetcher: Fetcher | None = None
    url_map: Mapping[str, bytes] = field(default_factory=dict)

    def identity(self) -> str:
        return json.dumps([browser.environment(), version_of(self.url_map)])

    def gather(self, page: Files, beside: Path, viewport: Viewport) -> Files:
        return whole_page(page, beside, viewport, self.fetcher)

    def draw(self, page: Files, viewport: Viewport) -> Render:
        with scratch() as folder:
            return browser.render(unpack(page, folder), MAIN, viewport, url_map=self.url_map)


def viewer_for(options: ImageToCodeOptions) -> BrowserViewer:
    return BrowserViewer(fetcher_for(options), mapped_contents(options.url_map))
