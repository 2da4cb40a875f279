"""Exports each cell's transcripts as a trajectory in ATIF, Harbor's format, in a folder that `vhsite import` reads."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from vhsite.harness.reported import TRAJECTORY
from vhsite.prose import counted
from vhsite.store.base import Files, Usage
from vhsite.store.cells import Cell
from vhsite.store.files import inside, read_stored, write_files
from vhsite.store.reader import Run
from vhsite.training import transcripts
from vhsite.training.epochs import chosen_cells, left_out_sentences
from vhsite.training.transcripts import Line, blocks_of

VERSION = "ATIF-v1.8"
_MEDIA_TYPES = {f".{kind}": f"image/{kind}" for kind in ("png", "jpeg", "gif", "webp")}

Step = dict[str, Any]


def export_trajectories(run: Run, folder: Path, conditions: Collection[str], include_private: bool) -> list[str]:
    """Write `<condition>/<case>/` for each cell, with `-r<n>` after a replicated condition. Returns what to say."""
    (cells,), left_out = chosen_cells([run], conditions, include_private)
    written = 0
    for cell in cells:
        if files := _Trajectory(run, cell).files():
            key, repeated = cell.key, run.record.experiment.condition(cell.key.condition).replicates > 1
            write_files(folder / (key.condition + f"-r{key.replicate}" * repeated) / key.case, files, durable=False)
            written += 1
    leaving = " Private transcripts are leaving the run, unscrubbed. Read them before you share them."
    return [
        f"Wrote the trajectories of {counted(written, 'cell')}.{leaving if written else ''}",
        *(["They are marked `simulated`, as no real model made them."] if written and run.record.simulated else []),
        *left_out,
        *left_out_sentences(Counter({"no transcript of a model's work": len(cells) - written}), "cell"),
    ]


class _Trajectory:
    """One cell's epochs, one after another. Each step names its epoch and its conversation in `extra`."""

    def __init__(self, run: Run, cell: Cell) -> None:
        self.run, self.cell = run, cell
        self._pictures = transcripts.pictures_of(run, cell)
        self._files: Files = {}
        self._tools: dict[str, Any] = {}

    def files(self) -> Files | None:
        """The trajectory and its pictures, `result.json`, and the cell's page and source. None with no step."""
        run, cell, steps = self.run, self.cell, list(self._steps())
        if not any(step["source"] == "agent" for step in steps):
            return None
        condition = run.record.experiment.condition(cell.key.condition)
        profile, case = run.record.experiment.models.get(condition.model or ""), run.cases[cell.key.case]
        spent = [epoch.usage for epoch in cell.epochs if epoch.usage]
        facts = {"case": case.name, "condition": condition.name, "status": cell.status, "simulated": cell.simulated}
        outside = condition.controller in ("command", "import")
        agent = {
            "name": condition.name,
            "version": "unknown" if outside else f"vhsite {run.record.environment.get('vhsite', '')}".strip(),
            "model_name": "simulated" if cell.simulated else profile and profile.model,
            "tool_definitions": list(self._tools.values()),
            "extra": {"controller": condition.controller},
        }
        trajectory = {
            "schema_version": VERSION,
            "session_id": f"{run.id}/{cell.key.case}/{cell.key.condition}/r{cell.key.replicate}",
            "agent": _given(agent),
            "steps": [{"step_id": number, **_given(step)} for number, step in enumerate(steps, 1)],
            "final_metrics": _metrics(sum(spent, Usage()), "total_") if spent else None,
            "extra": facts,
        }
        usage = cell.usage and cell.usage.model_dump(include={"cost_usd"} if cell.usage.only_cost else None)
        result = facts | _given({"epochs": len(cell.epochs), "accepted": cell.accepted, "usage": usage})
        own = {TRAJECTORY: _json(_given(trajectory)), "result.json": _json(result)}
        if case.pictures:
            own["target.png"] = read_stored(inside(run.case_dir(case.id), case.pictures[0].path))
        return self._artifact() | self._files | own

    def _artifact(self) -> Files:
        if (final := self.cell.final) is None or final.artifact is None:
            return {}
        folder = self.run.epoch_dir(self.cell.key, final.number)
        return {name: read_stored(inside(folder, name)) for name in final.artifact.files}

    def _steps(self) -> Iterator[Step]:
        for epoch in self.cell.epochs:
            path = self.run.transcript_path(self.cell.key, epoch.attempt)
            with transcripts.reading(path):
                for number, lines in enumerate(
                    transcripts.conversations_in(path, epoch.number) if path.is_file() else (), 1
                ):
                    for step in self._conversation(lines):
                        yield step | {"extra": {"epoch": epoch.number, "conversation": number}}

    def _conversation(self, lines: list[Line]) -> list[Step]:
        self._tools |= {tool["name"]: transcripts.tool_of(tool) for tool in lines[0].get("tools", [])}
        steps: list[Step] = [{"source": "system", "message": transcripts.system_of(lines[0])}]
        callers: dict[str, Step] = {}
        for line in lines[1:]:
            blocks, copied = blocks_of(line.get("content")), line.get("copied") or None
            if line["role"] == "assistant":
                steps.append(_reply(line) | {"is_copied_context": copied})
                callers |= {call["tool_call_id"]: steps[-1] for call in steps[-1]["tool_calls"] or []}
            elif line["role"] in ("user", "system"):
                said = []
                for block in blocks:
                    call_id = block.get("id") or block.get("tool_use_id")
                    if block["type"] == "tool_result" and call_id in callers:
                        result = {"source_call_id": call_id, "content": self._content([block])}
                        result["extra"] = {"is_error": bool(block.get("is_error"))}
                        callers[call_id].setdefault("observation", {"results": []})["results"].append(result)
                    else:
                        said.append(block)
                if said:
                    steps.append({"source": line["role"], "message": self._content(said), "is_copied_context": copied})
        return steps

    def _content(self, blocks: list[Line]) -> str | list[dict[str, Any]]:
        """Plain text, unless there is a picture."""
        flat = [one for block in blocks for one in (blocks_of(block["content"]) if "content" in block else [block])]
        parts = [self._part(block) for block in flat]
        return parts if any("source" in part for part in parts) else "\n".join(part["text"] for part in parts)

    def _part(self, block: Line) -> dict[str, Any]:
        digest = block.get("source", block).get("sha256", "")
        if (path := self._pictures.get(digest)) is None or path.suffix not in _MEDIA_TYPES:
            return {"type": "text", "text": block.get("text", f"[{block['type']}, not stored]")}
        name = f"trajectory-images/{digest}{path.suffix}"
        self._files[name] = self._files.get(name) or read_stored(path)
        return {"type": "image", "source": {"media_type": _MEDIA_TYPES[path.suffix], "path": name}}


def _reply(line: Line) -> Step:
    calls = [
        {"tool_call_id": block["id"], "function_name": block["name"], "arguments": transcripts.arguments_of(block)}
        for block in line["content"]
        if block["type"] == "tool_use"
    ]
    return {
        "source": "agent",
        "model_name": line.get("model"),
        "message": transcripts.words_of(line),
        "reasoning_content": "\n\n".join(filter(None, transcripts.thoughts_of(line))) or None,
        "tool_calls": calls or None,
        "metrics": _metrics(Usage(**line["usage"])) if line.get("usage") else None,
    }


def _metrics(usage: Usage, prefix: str = "") -> dict[str, Any]:
    """ATIF counts the cache within the prompt."""
    tokens = {
        f"{prefix}prompt_tokens": usage.processed_input,
        f"{prefix}completion_tokens": usage.output_tokens,
        f"{prefix}cached_tokens": usage.cache_read_tokens,
        "extra": {"cache_write_tokens": usage.cache_write_tokens, "partial": usage.partial},
    }
    return ({} if usage.only_cost else tokens) | _given({f"{prefix}cost_usd": usage.cost_usd})


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _json(value: object) -> bytes:
    return (json.dumps(value, indent=1, ensure_ascii=False) + "\n").encode(errors="replace")
