"""Reads predictions from a table: a row holds one model's reply to one case."""

from __future__ import annotations

import json
import os
import re
import tempfile
import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from vhsite.errors import VhsiteError
from vhsite.harness.checkpoints import Checkpoint
from vhsite.harness.reported import COUNT_NAMES, Reported, usage_in
from vhsite.page.page import Page, page_beside
from vhsite.source.listing import clean_name
from vhsite.store.cells import Ending
from vhsite.tabular import ID, BadRow, Role, Row, TableFile, name_in, number_in, stem_of
from vhsite.tasks.image_to_code.controllers.imported_pages import ForeignCell, ForeignEpoch

OPTION = "--column"
ROLES = {
    "id": ID._replace(required=True),
    "model": Role("model model_name model_id condition", "system method checkpoint"),
    "response": Role(
        "response prediction completion output generation reply pred model_output model_response generated_html "
        "predicted_html pred_html responses predictions completions outputs generations",
        "html code text answer content generated_text messages choices",
        required=True,
    ),
    "step": Role("step global_step train_step training_step checkpoint_step"),
}
_SECONDS = dict.fromkeys(("seconds", "latency_s", "latency_seconds", "duration_s", "duration_seconds"), 1.0)
_SECONDS |= {"latency_ms": 0.001, "duration_ms": 0.001}
"""The columns that give a reply's time, with their unit in seconds."""
_WITHIN = ("body", "choices", "message", "content", "text")
"""The keys under which a provider's answer holds its text."""
_PAGE = re.compile(r"</(?:html|body|div|p)>", re.IGNORECASE)
_NOT_REPLIES = ("prompt", "input", "instruction", "reference", "reference_html", "ground_truth", "target", "label")
_CUT_OFF = ("length", "max_tokens", "max_output_tokens")

Predictions = dict[Checkpoint, dict[str, list[ForeignCell]]]
"""For each model at each step, the replicates of each case."""


def read_predictions(tables: Sequence[Path], columns: Sequence[str], warn: Callable[[str], None]) -> Predictions:
    """Rows without a model are named after their file. The replies wait on disk, so a large table takes no memory."""
    reader = _Reader()
    for path in tables:
        table = TableFile(path, ROLES, columns, OPTION)
        table.read(partial(reader.take, table), warn)
    if not reader.found:
        raise VhsiteError(f"{tables[0]}: no row holds a prediction.")
    return reader.found


class _Reader:
    def __init__(self) -> None:
        self.found: Predictions = {}
        self._replies = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as any page that may be read)
        weakref.finalize(self, self._replies.close)

    def take(self, table: TableFile, row: Row) -> None:
        case = name_in(table.value(row, "id"))
        model = name_in(table.value(row, "model")) if "model" in table.columns else clean_name(stem_of(table.path))
        if case is None or model is None:
            raise BadRow(f"it has no {'model' if case else 'id'}, so it is left out.")
        try:
            step = number_in(table.value(row, "step"), whole=True)
        except ValueError as error:
            raise BadRow(f"its step cannot be read, so it is left out: {error}.") from error
        _refuse_second_page(table, row)
        cells = self.found.setdefault(Checkpoint(model, None if step is None else int(step)), {}).setdefault(case, [])
        response = table.value(row, "response")
        replies = _replies_in(response)
        # A provider's whole answer has its usage beside its text.
        answer = response.get("body", response) if isinstance(response, dict) else {}
        spent, unread = _spent({**(answer if isinstance(answer, dict) else {}), **row.values})
        for reply, cut_off in replies or [(None, False)]:
            known = spent if len(replies) < 2 else {}  # What several replies cost together says nothing of each.
            if reply is None:
                epoch = ForeignEpoch(None, unavailable=f"The table has no response in {row.place}.", **known)
            else:
                ended: Ending = "cut_off" if cut_off or _was_cut_off(row.values) else "unknown"
                epoch = ForeignEpoch(self._keep(reply, table.path.parent), ended=ended, **known)
            cells.append(ForeignCell([epoch], place=f"{table.path}, {row.place}"))
        if not replies or any(reply is None for reply, _ in replies):
            raise BadRow(f"its '{table.columns['response']}' holds no text, so the page is missing and scores 0.")
        if unread:
            raise BadRow(f"its page is kept, but not its {unread}.")

    def _keep(self, reply: str, folder: Path) -> Callable[[], Page]:
        start = self._replies.tell()
        size = self._replies.write(reply.encode(errors="replace"))
        return partial(self._page, start, size, folder)

    def _page(self, start: int, size: int, folder: Path) -> Page:
        self._replies.flush()
        return page_beside(os.pread(self._replies.fileno(), size, start).decode(), folder)


def _refuse_second_page(table: TableFile, row: Row) -> None:
    """A column such as `html` or `text` may be the benchmark's reference, beside replies under a name of their own."""
    taken = table.columns["response"]
    if taken in ROLES["response"].lesser.split() and "response" not in table.given:
        pages = [name for name, value in row.values.items() if isinstance(value, str) and _PAGE.search(value)]
        if others := [name for name in pages if name != taken and name not in _NOT_REPLIES]:
            raise table.ambiguous("response", [others[0], taken])


def _replies_in(value: object) -> list[tuple[str | None, bool]]:
    """The texts of a cell that is a text, several, a chat or a provider's answer; each with whether it was cut off."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str):
        return [(value, False)]
    if isinstance(value, dict):
        inner = next((value[key] for key in _WITHIN if value.get(key) is not None), None)
        # Any other record may be a structured reply, in which a page is looked for as in any JSON.
        structured = "<" in (text := json.dumps(value, default=str)) and not value.get("error")
        found = _replies_in(text if inner is None and structured else inner)
        return [(text, cut_off or _was_cut_off(value)) for text, cut_off in found]
    if not isinstance(value, list):
        return [(None, False)]
    records = [each for each in value if isinstance(each, dict)]
    if any("role" in record for record in records):
        return _replies_in(records[-1] if records[-1].get("role") in ("assistant", "model") else None)
    if any("type" in record for record in records):
        return [("".join(part["text"] for part in records if isinstance(part.get("text"), str)), False)]
    return [reply for each in value for reply in _replies_in(each)]


def _was_cut_off(record: Mapping[str, Any]) -> bool:
    return str(record.get("finish_reason") or record.get("stop_reason")).strip().lower() in _CUT_OFF


def _spent(values: Mapping[str, Any]) -> tuple[dict[str, Any], str]:
    """The usage and the seconds that a row gives, as fields of a `Step`, and which number could not be read, if any."""
    numbers, unread = dict(values), ""
    for column, value in values.items():
        name = re.sub(r"^(usage_)?((prompt|input)_tokens_details_)?", "", column)
        if name in COUNT_NAMES or name in _SECONDS:
            try:
                numbers[name] = number_in(value, whole="tokens" in name)
            except ValueError as error:
                numbers[name], unread = None, f"'{column}': {error}"
    times = (numbers[name] * unit for name, unit in _SECONDS.items() if numbers.get(name) is not None)
    return {"reported": Reported(usage=usage_in(numbers)), "seconds": next(times, None)}, unread
