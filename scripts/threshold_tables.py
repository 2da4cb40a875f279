"""Writes docs/thresholds.md from the code. With --check, fails when that page is stale or missing."""

from __future__ import annotations

import sys
from pathlib import Path

from vhsite.thresholds import THRESHOLDS

PAGE = Path(__file__).resolve().parents[1] / "docs" / "thresholds.md"
OPENING = """# Thresholds

These numbers decide a [score](scores.md), and a contract's id changes with any of them. They are not settings.
`make docs` writes this page from `vhsite/thresholds`.
"""


def text() -> str:
    lines = [OPENING]
    for name, section in THRESHOLDS:
        lines += [f"## {name.title()}", "", str(type(section).__doc__), ""]
        lines += ["| Threshold | Value | Meaning |", "| --- | ---: | --- |"]
        for field, value in section:
            meaning = " ".join(type(section).model_fields[field].description.split())
            lines.append(f"| `{field}` | {value:g} | {meaning} |")
        lines.append("")
    return "\n".join(lines)


def is_current(page: Path) -> bool:
    return page.exists() and page.read_text(encoding="utf-8") == text()


if __name__ == "__main__":
    if "--check" not in sys.argv:
        PAGE.write_text(text(), encoding="utf-8")
    elif not is_current(PAGE):
        sys.exit("docs/thresholds.md is stale. Run: make docs")
