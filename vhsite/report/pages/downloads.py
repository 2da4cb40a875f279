"""The files that readers can take away."""

from __future__ import annotations

import json
from dataclasses import dataclass

from vhsite.analysis.frames import RunFrames
from vhsite.analysis.tables import exports, markup
from vhsite.report.pages.context import RunContext
from vhsite.report.privacy.artifacts import read_text
from vhsite.store.rows import to_csv, to_json
from vhsite.store.slugs import slug

_INERT = (".csv", ".json", ".md", ".tex", ".txt")
_FORMATS = {"matrix": "The matrix", "markdown": "A report in Markdown", "latex": "The ranking in LaTeX"}


@dataclass(frozen=True)
class Download:
    name: str
    description: str
    size: int


def write_downloads(context: RunContext, frames: RunFrames) -> list[Download]:
    files = {
        "final-scores.csv": ("One row for each cell", to_csv(frames.rows)),
        "final-scores.json": ("The same rows in JSON", to_json(frames.rows)),
    }
    if context.evaluation:
        files |= {exports.FILE_NAMES[name]: (about, exports.render(frames, name)) for name, about in _FORMATS.items()}
        # A task's own reports may quote its cases.
        for stored in [] if context.run.withheld else context.evaluation.record.summary.downloads:
            if text := read_text(context.evaluation.path, stored, context.run.scrub):
                name = slug(stored.replace("/", "-") + ("" if stored.endswith(_INERT) else ".txt"))
                files[f"task-{name}" if name in files else name] = ("From the task", _scrubbed(context, text.text))
    # A local model is often named by its folder.
    if (judge := context.contract and context.contract.judge) and (shown := context.run.scrub.text(judge)) != judge:
        files = {name: (about, _renamed(content, judge, shown)) for name, (about, content) in files.items()}
    for name, (_, content) in files.items():
        context.output.write(f"runs/{context.run.id}/downloads/{name}", content)
    return [Download(name, about, len(content.encode())) for name, (about, content) in files.items()]


def _renamed(content: str, old: str, new: str) -> str:
    for written in (str, json.dumps, markup.markdown, markup.latex):
        content = content.replace(written(old), written(new))
    return content


def _scrubbed(context: RunContext, text: str) -> str:
    try:
        return json.dumps(context.run.scrub.value(json.loads(text)), indent=1, ensure_ascii=False) + "\n"
    except ValueError:
        return context.run.scrub.text(text)
