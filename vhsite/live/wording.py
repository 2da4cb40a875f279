"""Rewords the command line's messages for a page, whose reader has buttons and fields in place of its options."""

from __future__ import annotations

import re

_REWORDINGS = (
    (r", or try --dry-run, which needs none\.", " where the server is started, and start the server again."),
    (r"To finish the run: vhsite .*", ""),
    (r"--max-cost (\d[\d.]*\d|\d)", r"the cap of $\1"),
    (r"--max-cost", "the cap"),
    (r"use --(scale|crop|viewport) ", r"set the \1 to "),
    (r"use --color-scheme ", "set the colour scheme to "),
    (r"^(Error|Warning): ", ""),
)


def for_the_page(message: str) -> str:
    for pattern, words in _REWORDINGS:
        message = re.sub(pattern, words, message)
    return message.strip()
