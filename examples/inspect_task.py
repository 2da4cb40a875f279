"""vhsite's episodes as an Inspect AI task.

inspect eval examples/inspect_task.py --model openai/gpt-5 -T cases='devset/*'
python examples/inspect_task.py    # Inspect's mock model writes a page, looks at it and mends it
"""

from __future__ import annotations

import base64
import io
import sys
import tempfile
from collections.abc import Sequence
from glob import glob
from pathlib import Path
from typing import Any

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import (
    ChatMessageSystem,
    ChatMessageUser,
    Content,
    ContentImage,
    ContentText,
    ModelOutput,
    ModelUsage,
    get_model,
)
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import Tool, ToolDef, ToolError, ToolParams
from inspect_ai.util import LimitExceededError

import vhsite


def content(parts: Sequence[dict[str, Any]]) -> list[Content]:
    """vhsite's parts of a message as Inspect's."""
    return [
        ContentText(text=part["text"]) if part["type"] == "text" else ContentImage(image=data_address(part["image"]))
        for part in parts
    ]


def data_address(image: Any) -> str:
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def tool(episode: vhsite.Episode, name: str, description: str, parameters: dict[str, Any]) -> Tool:
    async def run(**kwargs: Any) -> list[Content]:
        result = await episode.acall(name, kwargs)  # A failure of vhsite's is raised, and ends the sample unscored.
        if result.is_error:
            raise ToolError(result.text)
        return content(result.content)

    return ToolDef(run, name, description, ToolParams(**described(parameters))).as_tool()


def described(parameters: dict[str, Any]) -> dict[str, Any]:
    """Inspect wants a description of every argument."""
    properties = {name: {"description": name, **schema} for name, schema in parameters["properties"].items()}
    return parameters | {"properties": properties}


@solver
def under_the_gate(environment: vhsite.Environment) -> Solver:
    """As in a run, each epoch is a new conversation, which opens with the gate's feedback on the one before."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        episode = await environment.areset(state.input_text)
        state.tools = [tool(episode, **each["function"]) for each in episode.tools]
        done = False
        while not done:
            system, user = (content(message["content"]) for message in episode.prompt)
            state.messages = [ChatMessageSystem(content=system), ChatMessageUser(content=user)]
            try:
                state = await generate(state)
            except LimitExceededError:  # The page counts as it stands.
                break
            done = (await episode.asubmit(state.output.completion)).done
        state.store.set("score", (await episode.ascore()).to_json())
        return state

    return solve


@scorer(metrics=[mean(), stderr()])
def reward() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        result = state.store.get("score")
        if result["reward"] is None:
            return Score.unscored(explanation=" ".join(result["notes"]))
        losses = " ".join(loss["message"] for loss in result["losses"])
        return Score(value=result["reward"], explanation=losses, metadata={"signature": result["signature"]})

    return score


@inspect_ai.task
def screenshots(cases: str = "devset/*") -> inspect_ai.Task:
    """`cases` is a pattern for images, PDFs or the folders of cases."""
    samples = [Sample(path, id=Path(path).name) for path in sorted(glob(cases))]  # noqa: PTH207
    return inspect_ai.Task(samples, solver=under_the_gate(vhsite.Environment()), scorer=reward(), message_limit=80)


def with_the_mock_model() -> None:
    case = Path(__file__).resolve().parents[1] / "devset" / "slide"
    page, name = (case / "src.html").read_text(encoding="utf-8"), "mockllm/model"
    spoilt = '<p style="height: 90px">Draft</p></body>'
    outputs = [
        ModelOutput.for_tool_call(name, "write", {"html": page.replace("</body>", spoilt)}),
        ModelOutput.for_tool_call(name, "render", {}),
        ModelOutput.from_content(name, "Done."),
        ModelOutput.for_tool_call(name, "write", {"edits": [{"find": spoilt, "value": "</body>"}]}),
        ModelOutput.for_tool_call(name, "diff", {}),
        ModelOutput.from_content(name, "Mended."),
    ]
    for output in outputs:
        output.usage = ModelUsage()  # Otherwise the mock downloads a tokenizer to count with.
    with tempfile.TemporaryDirectory() as logs:
        model = get_model(name, custom_outputs=outputs)
        (log,) = inspect_ai.eval(screenshots(str(case)), model, log_dir=logs, display="plain")
        if log.status != "success" or log.results.scores[0].metrics["mean"].value < 0.95:
            sys.exit("FAILED: the mended page did not get its reward")


if __name__ == "__main__":
    with_the_mock_model()
