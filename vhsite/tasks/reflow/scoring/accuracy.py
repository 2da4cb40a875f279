"""Scores a transcription by character edit distance."""

from __future__ import annotations

import re

from rapidfuzz.distance import Levenshtein

from vhsite.tasks.reflow.corpus.logs import clean
from vhsite.tasks.reflow.rendering.transform import MARKER, normalise

_FENCED = re.compile(r"(`{3,})[\w-]*\n(.*)\n\1", re.DOTALL)


def transcription(reply: str, source: str) -> str:
    """The reply without what is no part of the reading: its reasoning, a fence around it, markers left as they were."""
    if reply.lstrip().startswith("<think>") and not source.lstrip().startswith("<think>"):
        reply = reply.partition("</think>")[2]
    reply = clean(reply)
    fenced = _FENCED.fullmatch(reply)
    # Where the source is itself one fenced block, only a second fence is the reader's.
    if fenced and (not _FENCED.fullmatch(source) or _FENCED.fullmatch(fenced[2])):
        reply = fenced[2]
    if MARKER not in source:
        reply = re.sub(f"{MARKER}\n?", "\n", reply)
    return normalise(clean(reply))


def errors(source: str, read: str) -> int:
    """The edit distance, but at most the source's length: no reading is worse than none."""
    return min(len(source), Levenshtein.distance(source, read, score_cutoff=len(source)))
