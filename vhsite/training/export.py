"""Exports runs as training data: writes the samples beside their pictures, and says what was left out."""

from __future__ import annotations

import json
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from vhsite.errors import UsageError, suggestion
from vhsite.prose import counted
from vhsite.resources import DEFAULT_TASK
from vhsite.store.files import read_stored, replacing, sha256, write_atomic
from vhsite.store.reader import Evaluation, Run
from vhsite.training.epochs import METRICS, TrainingFilters, chosen_cells, left_out_sentences, scored_epochs
from vhsite.training.samples import Sample, message_samples, preference_samples

_SAMPLERS = {"messages": message_samples, "preferences": preference_samples}
_LEAVING = {
    "messages": "Private transcripts are leaving the run: whole conversations, reasoning and pictures, unscrubbed.",
    "preferences": "Pages and their sources are leaving the run, unscrubbed; no transcript is.",
}
_MARKS = {"simulated": "no real model made or scored them", "private": "they show private cases"}
_PICTURE_NAME = re.compile(r"[0-9a-f]{64}\.\w+")
# Some readers end a line at these, and JSON lets them stand unescaped.
_LINE_BREAKS = {ord(character): f"\\u{ord(character):04x}" for character in "\x85\u2028\u2029"}


def export_training_data(
    sources: Sequence[tuple[Run, Evaluation]],
    path: Path,
    conditions: Collection[str],
    include_private: bool,
    metric: str | None,
    **given: Any,
) -> list[str]:
    """Write `messages.jsonl` or `preferences.jsonl`, given the other `TrainingFilters`. Returns what to say."""
    form, headlines = path.stem, sorted({evaluation.record.headline for _, evaluation in sources})
    filters = TrainingFilters(metric=metric or headlines[0], **given)
    if metric is None and headlines[1:] and (form == "preferences" or filters.helpful_repairs):
        raise UsageError(
            f"These runs have different headlines. Choose one: --metric {' or --metric '.join(headlines)}."
        )
    if filters.metric not in (known := {*METRICS, *headlines}):
        raise UsageError(f"Training data cannot be ranked by '{metric}'. {suggestion(filters.metric, known)}")
    for name, value in (("--min-fidelity", filters.min_fidelity), ("--margin", filters.margin)):
        if value is not None and not math.isfinite(value):
            raise UsageError(f"{name} {value} is not a number.")
    for run, _ in sources:
        if form == "preferences" and run.record.experiment.task != DEFAULT_TASK:
            raise UsageError(f"Run '{run.id}' holds no pages: preferences are for the task {DEFAULT_TASK}.")
    chosen, cells_left_out = chosen_cells([run for run, _ in sources], conditions, include_private)
    cells = ((*source, cell) for source, own in zip(sources, chosen, strict=True) for cell in own)
    left_out = Counter[str]()
    said = _write(path, _SAMPLERS[form]((epoch for cell in cells for epoch in scored_epochs(*cell)), filters, left_out))
    return [*said, *left_out_sentences(left_out, "epoch"), *cells_left_out]


def _write(path: Path, samples: Iterable[Sample]) -> list[str]:
    """The file appears whole or not at all. Pictures that only an earlier export of the same name used are removed."""
    pictures = path.with_name(f"{path.stem}-images")
    names: dict[Path, str] = {}
    written, marked, lacking = 0, Counter[str](), Counter[str]()
    with replacing(path) as stream:
        for sample in samples:
            names |= {picture: _copy(picture, pictures) for picture in sample["images"] if picture not in names}
            images = [f"{pictures.name}/{names[picture]}" for picture in sample["images"]]
            line = json.dumps(sample | {"images": images}, ensure_ascii=False)
            stream.write(f"{line.translate(_LINE_BREAKS)}\n".encode(errors="replace"))
            written += 1
            marked.update(mark for mark in _MARKS if sample[mark])
            lacking.update(sample["lacks"])
    used = set(names.values())
    for picture in pictures.glob("*"):
        if _PICTURE_NAME.fullmatch(picture.name) and picture.name not in used:
            picture.unlink()
    return [
        f"Wrote {counted(written, 'sample')} and {counted(len(used), 'picture')}.",
        *([f"{_LEAVING[path.stem]} Read them before you share them."] if written else []),
        *(f"Marked `{mark}`, as {_MARKS[mark]}: {counted(count, 'sample')}." for mark, count in marked.items()),
        *(f"Marked under `lacks`, {counted(count, 'sample')}: {lack}." for lack, count in lacking.most_common()),
    ]


def _copy(picture: Path, folder: Path) -> str:
    data = read_stored(picture)
    name = sha256(data) + picture.suffix
    if not (folder / name).exists():
        write_atomic(folder / name, data)
    return name
