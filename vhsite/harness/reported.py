"""Reads what another harness reported of its agent: the steps in `trajectory.json` (ATIF), and what it spent."""

from __future__ import annotations

import base64
import json
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, JsonValue

from vhsite.errors import VhsiteError
from vhsite.harness.protocols import CellContext, EpochRequest, ToolOutput
from vhsite.harness.tool_calls import CallLog
from vhsite.models.images import pixels_of
from vhsite.store.base import Record, Usage
from vhsite.store.cells import ToolCall
from vhsite.store.files import file_in, sha256
from vhsite.textio import read_json
from vhsite.validation import validate

TRAJECTORY = "trajectory.json"
_MOST_PICTURE_BYTES = 32 << 20
_TABLES = ("usage", "agent_result", "token_usage", "tokens", "metrics", "final_metrics", "stats")
"""Where a `result.json` may keep its counts, if not at its top."""
# Anthropic's names, and ours, count the cache apart from the input. All others count it within.
_APART = {
    "cache_read": ("cache_read_tokens", "cache_read_input_tokens"),
    "cache_write": ("cache_write_tokens", "cache_creation_input_tokens"),
}
_NAMES = {
    "input": ("input_tokens", "prompt_tokens", "n_input_tokens", "total_prompt_tokens", "total_input_tokens"),
    "cached": ("cached_tokens", "cached_input_tokens", "n_cache_tokens", "total_cached_tokens"),
    "output": (
        *("output_tokens", "completion_tokens", "n_output_tokens"),
        *("total_completion_tokens", "total_output_tokens"),
    ),
    "cost": ("cost_usd", "total_cost_usd", "cost", "total_cost"),
    **_APART,
}
COUNT_NAMES = {name for names in _NAMES.values() for name in names}


class ReportedCall(Record):
    name: str
    arguments: dict[str, JsonValue]
    result: str = ""
    pictures: list[str] = []
    """By SHA-256."""
    is_error: bool = False


class ReportedSteps(Record):
    """One epoch's share of a trajectory."""

    turns: int = 0
    calls: list[ReportedCall] = []
    transcript: list[dict[str, JsonValue]] = []
    pictures: dict[str, str] = {}
    """In base64, by SHA-256."""

    def replay(self, context: CellContext, turn: EpochRequest) -> list[ToolCall]:
        """Store the steps as a controller stores its own. Returns the tool calls, made fit to publish."""
        pictures = {name: base64.b64decode(data) for name, data in self.pictures.items()}
        for line in self.transcript:
            turn.transcript(line)
        for picture in pictures.values():
            turn.keep_picture(picture)
        log = CallLog(context.workspace, context.event, context.forbidden, turn.keep_step)
        for call in self.calls:
            output = ToolOutput(call.result, [pictures[name] for name in call.pictures])
            log.add(call.name, call.arguments, output, call.is_error, None)
        return log.calls


class Reported(Record):
    """What is known of one epoch's work."""

    steps: ReportedSteps | None = None
    usage: Usage | None = None
    usage_is_total: bool = False
    """`usage` covers the earlier epochs too."""


class _Source(BaseModel):
    path: str


class _Part(BaseModel):
    type: str
    text: str | None = None
    source: _Source | None = None


class _Call(BaseModel):
    tool_call_id: str
    function_name: str
    arguments: dict[str, Any] = {}


class _Result(BaseModel):
    source_call_id: str | None = None
    content: str | list[_Part] | None = None
    extra: dict[str, Any] | None = None


class _Observation(BaseModel):
    results: list[_Result] = []


class _Step(BaseModel):
    source: Literal["system", "user", "agent"]
    message: str | list[_Part] | None = None
    model_name: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[_Call] | None = None
    observation: _Observation | None = None
    metrics: dict[str, Any] | None = None
    is_copied_context: bool | None = None
    llm_call_count: int | None = None
    extra: dict[str, Any] | None = None

    @property
    def model_calls(self) -> int:
        if self.source != "agent" or self.is_copied_context:
            return 0
        return 1 if self.llm_call_count is None else self.llm_call_count


class _Trajectory(BaseModel):
    """The part of ATIF that is read. Other keys are ignored, so that later versions open."""

    steps: list[_Step]
    final_metrics: dict[str, Any] | None = None


def read_reported(folder: Path, epochs: int, warn: Callable[[str], None]) -> list[Reported]:
    """For each of a result folder's epochs, what its `trajectory.json` and `result.json` say.

    Steps belong to the last epoch unless they name one in `extra.epoch`. A trajectory that cannot be read is left out
    with a warning, since the page can be scored without it.
    """
    path = next((path for path in (folder / TRAJECTORY, folder / "agent" / TRAJECTORY) if path.is_file()), None)
    trajectory = _Trajectory(steps=[])
    try:
        trajectory = _read_trajectory(path) if path else trajectory
    except VhsiteError as error:
        warn(f"{error} Its steps are left out.")
    shares: list[list[_Step]] = [[] for _ in range(epochs)]
    for step in trajectory.steps:
        number = (step.extra or {}).get("epoch")
        shares[number - 1 if isinstance(number, int) and 0 < number <= epochs else -1].append(step)
    steps = [_StepReader(path.parent).read(share) if share and path else None for share in shares]

    summary = read_json(folder / "result.json") if (folder / "result.json").is_file() else {}
    stated = _counts(trajectory.final_metrics) | _counts(summary)
    total, parts = _usage(trajectory.steps, stated), [_usage(share, {}) for share in shares]
    if total and all(parts) and _alike(total, sum(filter(None, parts), Usage())):
        return [Reported(steps=own, usage=usage) for own, usage in zip(steps, parts, strict=True)]
    last = Reported(steps=steps[-1], usage=total, usage_is_total=total is not None and epochs > 1)
    return [*(Reported(steps=own) for own in steps[:-1]), last]


def _read_trajectory(path: Path) -> _Trajectory:
    """Cut text may hold half a surrogate pair, and arguments a NaN. No record can hold either."""
    text = json.dumps(read_json(path), ensure_ascii=False).encode(errors="replace")
    return validate(_Trajectory, json.loads(text, parse_constant=str), f"{path}: not ATIF")


def _counts(report: object) -> dict[str, float]:
    """A report's amounts, under the keys of `_NAMES`, and `partial` if it says so. `input` includes the cache."""
    if not isinstance(report, dict):
        return {}
    found: dict[str, float] = {}
    for table in (report, report.get("extra"), *map(report.get, _TABLES)):
        if not isinstance(table, dict):
            continue
        details = table.get("prompt_tokens_details") or table.get("input_tokens_details")
        fields = (details if isinstance(details, dict) else {}) | table
        own = {key: fields[name] for key, names in _NAMES.items() for name in names if _is_amount(fields.get(name))}
        if "input" in own and "input_tokens" in fields:
            own["input"] += sum(own.get(key, 0) for key, names in _APART.items() if table.keys() & names)
        if "cache_read" in own:
            own["cached"] = own.pop("cache_read")
        if table.get("partial") is True:
            own["partial"] = True
        found = own | found
    return found


def usage_in(report: Mapping[str, object]) -> Usage | None:
    """What a record of one reply says that it spent, under any of the usual names."""
    return _usage((), _counts(report))


def _is_amount(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 1e15


def _usage(steps: Sequence[_Step], stated: Mapping[str, float]) -> Usage | None:
    """The `stated` totals, and for the rest the sum of the steps. None if neither gives any."""
    each = [_counts(step.metrics) for step in steps if step.model_calls]
    summed = {key: sum(own.get(key, 0) for own in each) for key in _NAMES if any(key in own for own in each)}
    if not (counts := summed | dict(stated)):
        return None
    gaps = [key for key in ("input", "output", "cost") if key not in stated and any(key not in own for own in each)]
    half_counted = ("input" in counts) != ("output" in counts)
    read, written = round(counts.get("cached", 0)), round(counts.get("cache_write", 0))
    return Usage(
        calls=sum(step.model_calls for step in steps),
        input_tokens=max(0, round(counts.get("input", 0)) - read - written),
        cache_read_tokens=read,
        cache_write_tokens=written,
        output_tokens=round(counts.get("output", 0)),
        cost_usd=counts.get("cost"),
        partial=any(key in counts for key in gaps) or half_counted or any("partial" in own for own in (stated, *each)),
    )


def _alike(one: Usage, other: Usage) -> bool:
    same_cost = math.isclose(one.cost_usd or 0, other.cost_usd or 0)
    return same_cost and one.replace(cost_usd=0) == other.replace(cost_usd=0)


class _StepReader:
    """Turns steps into the lines of a transcript and a list of tool calls."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lines: list[dict[str, Any]] = []
        self._calls: list[ReportedCall] = []
        self._pictures: dict[str, str] = {}

    def read(self, steps: Sequence[_Step]) -> ReportedSteps:
        if steps[0].source != "system":
            self._lines.append({"role": "system", "content": ""})
        for step in steps:
            if step.source == "agent":
                self._add_reply(step)
            else:
                self._lines.append({"role": step.source, "content": self._blocks(step.message)})
            self._add_results(step)
        turns = sum(step.model_calls for step in steps)
        return ReportedSteps(turns=turns, calls=self._calls, transcript=self._lines, pictures=self._pictures)

    def _add_reply(self, step: _Step) -> None:
        thought = {"type": "opaque", "block": {"type": "reasoning", "text": step.reasoning_content}}
        content = [*([thought] if step.reasoning_content else []), *self._blocks(step.message)]
        for call in step.tool_calls or []:
            content.append({"type": "tool_use", "id": call.tool_call_id, "name": call.function_name})
            content[-1]["input"] = call.arguments
        usage = _usage([step], {})
        facts = {"model": step.model_name, "usage": usage and usage.model_dump(), "copied": step.is_copied_context}
        self._lines.append({"role": "assistant", "content": content, **facts})

    def _add_results(self, step: _Step) -> None:
        """A result that names no call is taken for that of a step's only call."""
        calls, results = step.tool_calls or [], step.observation.results if step.observation else []
        only = calls[0].tool_call_id if len(calls) == 1 else None
        by_call: dict[str | None, list[_Result]] = {call.tool_call_id: [] for call in calls}
        for result in results:
            by_call.setdefault(result.source_call_id or only, []).append(result)
        said: list[dict[str, Any]] = []
        for call in calls:
            own = by_call.pop(call.tool_call_id, [])
            blocks = [block for result in own for block in self._blocks(result.content)]
            failed = any((result.extra or {}).get("is_error") is True for result in own)
            if own:
                said.append({"type": "tool_result", "id": call.tool_call_id, "is_error": failed, "content": blocks})
            if not step.is_copied_context:
                self._calls.append(
                    ReportedCall(
                        name=call.function_name,
                        arguments=call.arguments,
                        result="\n".join(block["text"] for block in blocks if "text" in block),
                        pictures=[block["sha256"] for block in blocks if "sha256" in block],
                        is_error=failed,
                    )
                )
        said += [block for others in by_call.values() for result in others for block in self._blocks(result.content)]
        if said:
            self._lines.append({"role": "user", "content": said})

    def _blocks(self, content: str | list[_Part] | None) -> list[dict[str, Any]]:
        """Only pictures in the trajectory's own folder are read."""
        blocks: list[dict[str, Any]] = []
        for part in [_Part(type="text", text=content)] if isinstance(content, str) else content or []:
            path = file_in(self._folder, part.source.path) if part.source else None
            data = path.read_bytes() if path and path.stat().st_size <= _MOST_PICTURE_BYTES else b""
            if pixels_of(data, whole=True):
                self._pictures[sha256(data)] = base64.b64encode(data).decode()
                blocks.append({"type": "image", "sha256": sha256(data)})
            elif part.text or part.type != "text":
                blocks.append({"type": "text", "text": part.text or f"[{part.type}, not supplied]"})
        return blocks
