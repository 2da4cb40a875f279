"""`Environment` and its episodes. An episode is only files and a gate's report, so it holds no browser or process."""

from __future__ import annotations

import asyncio
import io
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, TypeVar

import PIL.Image
from pydantic import JsonValue, TypeAdapter, ValidationError

from vhsite.errors import InfrastructureError, UsageError
from vhsite.harness.prompts import load_prompts, system_prompt
from vhsite.harness.protocols import ToolOutput
from vhsite.harness.task import load_task
from vhsite.models.messages import Image, Text, ToolSpec
from vhsite.resources import DEFAULT_TASK
from vhsite.score.page_score import PageScore, unavailable
from vhsite.score.scorer import (
    Closable,
    GivenSource,
    PageLike,
    PendingScore,
    Recent,
    Reference,
    Scorer,
    SourceLike,
    agathered,
    gathered,
    our_failure,
)
from vhsite.store.base import Files
from vhsite.store.experiment import Experiment, NewCase
from vhsite.tasks.image_to_code.environment import steps
from vhsite.tasks.image_to_code.environment.steps import Progress, Rules
from vhsite.tasks.image_to_code.tools import expand
from vhsite.validation import validate

T = TypeVar("T")
Part = dict[str, Any]
"""A part of a chat message: `{"type": "text", "text": str}`, or `{"type": "image", "image": a Pillow image}`."""

_ARGUMENTS = TypeAdapter(dict[str, Any])
_NOT_AN_OBJECT = "The arguments were not a valid JSON object, so the tool was not run. Call it again."


@dataclass(frozen=True)
class ToolResult:
    """What a tool tells the policy."""

    text: str
    images: Sequence[bytes] = field(default=(), repr=False)
    """PNG."""
    is_error: bool = False

    @property
    def content(self) -> list[Part]:
        return _parts([Text(self.text), *map(Image, self.images)])


@dataclass(frozen=True)
class Submission:
    """The gate's answer. It holds no score."""

    accepted: bool | None
    """None without a gate."""
    feedback: str
    done: bool
    """A run's cell would end here: there is no gate, or it has accepted, or the work is stuck or out of epochs."""
    images: Sequence[bytes] = field(default=(), repr=False)
    """The pictures of the differences that the feedback numbers, as PNG."""

    @property
    def content(self) -> list[Part]:
        return _parts([Text(self.feedback), *map(Image, self.images)])


class Environment(Closable):
    """Episodes of rebuilding or mending a page, on one pool of browsers. Any thread may call it; close it when done.

    with vhsite.Environment() as environment:
        episode = environment.reset("shot.png")
        episode.call("write", {"html": "<h1>Shop</h1>"})
        print(episode.submit().feedback, episode.score().reward)
    """

    def __init__(
        self,
        *,
        gate: bool | Mapping[str, JsonValue] = True,
        tools: str | Sequence[str] | None = "atomic",
        epochs: int = 6,
        framework: Literal["html", "react", "vue"] = "html",
        prompts: Sequence[str] | None = None,
        **settings: Any,
    ) -> None:
        """The defaults are the condition `atomic`. `settings` are the arguments of `Scorer`.

        `gate` may be a table of the gate's options. `tools` names tools and sets of them; if none can write, the page
        is taken from the reply. `prompts` names the built-in modules of the system prompt.
        """
        names = expand(tools.replace(",", " ").split() if isinstance(tools, str) else tools or ())
        if "invoke_model" in names:
            raise UsageError("An Environment calls no model, so it cannot offer the tool 'invoke_model'.")
        self._scorer = Scorer(**settings)
        condition = {
            "id": "environment",
            "name": "environment",
            "controller": "tool_loop" if names else "single",
            "prompts": ["runtime_base" if names else "direct_reply", "task_profile"] if prompts is None else prompts,
            "tools": names,
            "gate": isinstance(gate, Mapping) or gate,
            "limits": {"epochs": epochs},
        }
        options = self._scorer.options.model_dump(mode="json", exclude_defaults=True)
        options |= {"framework": framework, "gate": dict(gate) if isinstance(gate, Mapping) else {}}
        fields = {"name": "environment", "task": DEFAULT_TASK, "conditions": [condition], "options": options}
        experiment, task = validate(Experiment, fields, "Environment"), load_task(DEFAULT_TASK)
        task.check(experiment)
        self.condition = experiment.conditions[0]
        self.system = system_prompt(load_prompts(task, experiment, {}), self.condition)
        """The system prompt."""
        self._rules = Rules(experiment, self._scorer.settings.timeout)
        self._specs = Recent[list[ToolSpec]](1)
        self._beginnings = Recent[tuple[NewCase, Progress]](self._scorer.settings.cached_sources)
        self._gate_banks = Recent[Files](self._scorer.settings.cached_sources)

    def close(self) -> None:
        """End the workers and their browsers. A step that is under way raises `VhsiteError`."""
        self._scorer.close()

    @property
    def tools(self) -> list[dict[str, Any]]:
        """The tools as functions with JSON schemas, as chat templates and OpenAI's API take them."""
        return [
            {
                "type": "function",
                "function": {"name": spec.name, "description": spec.description, "parameters": spec.schema},
            }
            for spec in _result(self._tool_specs())
        ]

    def reset(self, source: SourceLike, start: PageLike | None = None, *, reference: Reference = None) -> Episode:
        """A new episode. `start` is a page to mend, in place of the `start.html` that a case's folder may have."""
        return Episode(self, *_result(self._begin(source, start, reference)))

    async def areset(
        self, source: SourceLike, start: PageLike | None = None, *, reference: Reference = None
    ) -> Episode:
        """`reset`, for async code."""
        beginning = self._begin(source, start, reference)
        await _aresult(self._tool_specs())
        return Episode(self, *await _aresult(beginning))

    def _tool_specs(self) -> Future[list[ToolSpec]]:
        return self._specs.get("", partial(self._scorer.queue_call, steps.tool_specs, self._rules))

    def _begin(
        self, source: SourceLike, start: PageLike | None, reference: Reference
    ) -> Future[tuple[NewCase, Progress]]:
        """The source's text is not read until a step needs it."""
        given, scorer = GivenSource.of(source, reference, start), self._scorer
        scorer.require_open()
        return self._beginnings.get(
            given.key(), lambda: scorer.queue_call(steps.begin, self._rules, scorer.queue_case(given))
        )

    def _gate_bank(self, case: NewCase) -> Future[Files] | None:
        draw = partial(self._scorer.queue_call, steps.gate_bank, self._rules, case)
        return self._gate_banks.get(case.record.sha256, draw) if self.condition.gate else None


class Episode:
    """One attempt at one source. Its steps run in the order in which they were asked for, from any thread.

    A step that vhsite fails at, after three tries, raises `InfrastructureError` and changes nothing. Until that same
    step has succeeded, the episode has no score.
    """

    def __init__(self, environment: Environment, case: NewCase, progress: Progress) -> None:
        self._environment, self._case, self._now = environment, case, progress
        self._lock = threading.Lock()
        self._latest: Future[Progress] = _done(progress)
        """The progress after the steps that have been asked for."""
        self._versions: list[Files | None] = []
        self._failures: dict[str, str] = {}
        """By step, why vhsite failed at it."""

    @property
    def prompt(self) -> list[dict[str, Any]]:
        """The system's and the user's message. After a rejection they are those that open a run's next epoch."""
        system = [{"role": "system", "content": _parts([Text(self._environment.system)])}]
        return [*system * bool(self._environment.system), {"role": "user", "content": _parts(self._now.briefing)}]

    @property
    def tools(self) -> list[dict[str, Any]]:
        """`Environment.tools`."""
        return self._environment.tools

    def call(self, name: str, arguments: Mapping[str, Any] | str | None = None) -> ToolResult:
        """Run a tool. `arguments` may be JSON. A mistake of the policy's is a result with `is_error`."""
        return _result(self._call(name, arguments))

    def submit(self, reply: str | None = None) -> Submission:
        """Hand in the page, and ask the gate. `reply` is the policy's closing reply, which may hold the page."""
        return _result(self._submit(reply))

    def score(self) -> PageScore:
        """The score of the page as it stands. The policy is never told it."""
        self._latest.result()
        return self.pending_score().result()

    def scores(self) -> list[PageScore]:
        """The score of each version that was submitted, in order."""
        self._latest.result()
        return gathered(self._pending_scores())

    async def acall(self, name: str, arguments: Mapping[str, Any] | str | None = None) -> ToolResult:
        """`call`, for async code."""
        return await _aresult(self._call(name, arguments))

    async def asubmit(self, reply: str | None = None) -> Submission:
        """`submit`, for async code."""
        return await _aresult(self._submit(reply))

    async def ascore(self) -> PageScore:
        """`score`, for async code."""
        await _aresult(self._latest)
        return (await agathered([self.pending_score()]))[0]

    async def ascores(self) -> list[PageScore]:
        """`scores`, for async code."""
        await _aresult(self._latest)
        return await agathered(self._pending_scores())

    def pending_score(self, reply: str = "", *, bare: bool = False) -> PendingScore:
        """Queue the page as a closing reply would leave it. This is for the reward functions, and not public."""
        environment = self._environment
        if self._failures:
            reason = f"A step of the episode failed. {next(iter(self._failures.values()))}"
            return PendingScore(Future(), _done(unavailable(None, reason)))
        page = partial(steps.present_page, environment._rules, self._case, self._now, reply)
        return environment._scorer.queue_pages(self._case, [page], bare=bare)[0]

    def _pending_scores(self) -> list[PendingScore]:
        if self._failures:
            return [self.pending_score() for _ in self._versions]
        pages = [partial(steps.page_of, files) for files in self._versions]
        return self._environment._scorer.queue_pages(self._case, pages)

    def _call(self, name: str, arguments: Mapping[str, Any] | str | None) -> Future[ToolResult]:
        read = _ARGUMENTS.validate_json if arguments and isinstance(arguments, str) else _ARGUMENTS.validate_python
        try:
            given = read(arguments or {})  # type: ignore[arg-type]
        except ValidationError:
            return _done(ToolResult(_NOT_AN_OBJECT, is_error=True))

        def answer(result: tuple[ToolOutput, bool]) -> ToolResult:
            output, failed = result
            return ToolResult(output.text.encode(errors="replace").decode(), list(output.images), failed)

        return self._step(repr((name, given)), answer, steps.call, str(name), given)

    def _submit(self, reply: str | None) -> Future[Submission]:
        if not isinstance(reply, str | None):
            raise UsageError(f"`reply` is the text of the policy's reply, not {type(reply).__name__}.")

        def answer(files: Files | None) -> Submission:
            now = self._now
            held = {data: data for data in now.workspace.values()}
            self._versions.append(files and {name: held.get(data, data) for name, data in files.items()})
            if (report := now.report) is None:
                return Submission(None, "", done=True)
            done = report.accepted or bool(report.stuck) or now.epoch > self._environment.condition.limits.epochs
            pictures = [block.data for block in now.briefing if isinstance(block, Image)][1:]
            return Submission(report.accepted, report.feedback, done, [] if report.accepted else pictures)

        bank = self._environment._gate_bank(self._case)
        return self._step(repr(reply), answer, steps.submit, reply or "", bank)

    def _step(
        self, key: str, answer: Callable[[Any], T], step: Callable[..., tuple[Progress, Any]], *arguments: object
    ) -> Future[T]:
        """Queue a step behind the one before. It is taken even if its caller stops waiting."""
        environment, after, result = self._environment, Future[Progress](), Future[T]()
        for future in (after, result):
            future.set_running_or_notify_cancel()  # From now on no caller can cancel it.
        with self._lock:
            before = self._latest
            job = environment._scorer.queue_call(
                step, environment._rules, self._case, before, *arguments, near=id(self._case)
            )
            self._latest = after

        def settle(job: Future[tuple[Progress, Any]]) -> None:
            if error := job.exception():
                self._failures[key] = str(error) or type(error).__name__
                result.set_exception(error)
            else:
                self._failures.pop(key, None)
                progress, outcome = job.result()
                self._now = self._shared(progress)
                result.set_result(answer(outcome))
            after.set_result(self._now)

        job.add_done_callback(settle)
        return result

    def _shared(self, progress: Progress) -> Progress:
        """A worker returns copies. Each that equals a file which is already held gives way to that, to save memory."""
        now = self._now
        held = {data: data for files in (now.state, now.workspace, self._case.files) for data in files.values()}
        workspace, state = (
            {name: held.setdefault(data, data) for name, data in files.items()}
            for files in (progress.workspace, progress.state)
        )
        briefing = [
            replace(block, data=held.get(block.data, block.data)) if isinstance(block, Image) else block
            for block in progress.briefing
        ]
        return replace(progress, workspace=workspace, state=state, briefing=briefing)


def _done(value: T) -> Future[T]:
    future = Future[T]()
    future.set_result(value)
    return future


def _parts(blocks: Sequence[Text | Image]) -> list[Part]:
    return [
        {"type": "text", "text": block.text}
        if isinstance(block, Text)
        else {"type": "image", "image": PIL.Image.open(io.BytesIO(block.data))}
        for block in blocks
    ]


def _result(future: Future[T]) -> T:
    """Wait. Whatever went wrong on our side is raised as one kind of error."""
    if error := future.exception():
        raise InfrastructureError(our_failure(error)) from error
    return future.result()


async def _aresult(future: Future[T]) -> T:
    """Others may wait for the same future, so it is not cancelled with the caller."""
    await asyncio.shield(asyncio.gather(asyncio.wrap_future(future), return_exceptions=True))
    return _result(future)
