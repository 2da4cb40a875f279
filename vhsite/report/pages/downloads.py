"""The files that readers can take away. They are made from the scrubbed run, as the pages are."""

from __future__ import annotations

import json
from typing import NamedTuple

from vhsite.analysis.frames import RunFrames
from vhsite.analysis.tables import exports
from vhsite.report import formats
from vhsite.report.pages.context import RunContext
from vhsite.report.privacy.artifacts import read_text
from vhsite.store.rows import to_csv, to_json
from vhsite.store.slugs import slug

_INERT = (".csv", ".json", ".md", ".tex", ".txt")
_FORMATS = {"matrix": "The matrix", "markdown": "A report in Markdown", "latex": "The ranking in LaTeX"}


class Download(NamedTuple):
    name: str
    saved_as: str
    description: str
    size: str


def write_downloads(context: RunContext, frames: RunFrames) -> list[Download]:
    files = {
        "final-scores.csv": ("One row for each cell", to_csv(frames.rows)),
        "final-scores.json": ("The same rows in JSON", to_json(frames.rows)),
    }
    if context.evaluation:
        for form, about in _FORMATS.items():
            files[exports.FILE_NAMES[form]] = (about, exports.render(frames, form))
    for name, content in _task_reports(context).items():
        files[f"task-{name}" if name in files else name] = ("From the task", content)
    prefix = f"{context.run.id}-simulated-" if context.simulated else f"{context.run.id}-"
    downloads = []
    for name, (about, content) in files.items():
        context.output.write(f"runs/{context.run.id}/downloads/{name}", content)
        downloads.append(Download(name, prefix + name, about, formats.size(len(content.encode(errors="replace")))))
    return downloads


def _task_reports(context: RunContext) -> dict[str, str]:
    """A task's own reports, by name. They may quote its cases, so a run with a private case publishes none."""
    if context.evaluation is None or context.run.withheld:
        return {}
    reports = {}
    for stored in context.evaluation.record.summary.downloads:
        if found := read_text(context.evaluation.path, stored, context.run.scrub):
            name = slug(stored.replace("/", "-") + ("" if stored.endswith(_INERT) else ".txt"))
            reports[name] = _scrubbed(context, found.text)
    return reports


def _scrubbed(context: RunContext, text: str) -> str:
    try:
        return json.dumps(context.run.scrub.value(json.loads(text)), indent=1, ensure_ascii=False) + "\n"
    except ValueError:
        return context.run.scrub.text(text)
