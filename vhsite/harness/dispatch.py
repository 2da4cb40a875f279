"""The coordinator's loop: hands jobs to workers, answers their messages and redoes what was lost."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping
from queue import SimpleQueue
from typing import Any, Generic

from vhsite.errors import Halt
from vhsite.executor import TRIES, Call, Executor
from vhsite.harness.jobs import Failed, Job, R, Reserve, Settle, Write, perform
from vhsite.models.meter import Ledger
from vhsite.processes import ClusterLost
from vhsite.redaction import without_paths
from vhsite.store.experiment import ModelProfile
from vhsite.store.history.events import Event

Progress = Callable[[str, int, int], None]
"""Told the stage, how much of it is done, and its total."""


class Assignment(ABC, Generic[R]):
    """The coordinator's side of one job."""

    writer: Any
    """Takes the job's events through its `log`, and all that the job has written."""
    call: Call[R | Failed]
    """The try that is under way."""

    def __init__(self, profiles: Mapping[str, ModelProfile], condition_id: str | None = None) -> None:
        """`profiles` are those that the job may call."""
        self.profiles, self.condition_id, self.tries = profiles, condition_id, 0
        self.servers: dict[str, int] = {}
        """Those that it calls, each with the number of jobs that it allows at once."""
        for _, profile in sorted(profiles.items()):
            name = f"{profile.provider} {profile.base_url or profile.env_url or ''}"
            self.servers[name] = min(profile.concurrency, self.servers.get(name, profile.concurrency))

    @abstractmethod
    def start(self) -> Job[R] | None:
        """Gather the inputs, as late as possible so that memory stays flat. None when nothing is left to do."""

    @abstractmethod
    def succeed(self, result: R) -> None: ...

    @abstractmethod
    def fail(self, failure: Failed) -> None: ...

    def hold_back(self, failure: Failed) -> None:
        """It will not be started, since it would fail as another has."""
        self.fail(failure)


class Dispatcher:
    def __init__(self, executor: Executor, ledger: Ledger, progress: Progress) -> None:
        self.executor, self.ledger, self.progress = executor, ledger, progress
        self.halt: Halt | None = None
        """Once set, no job that calls a model is started."""
        self.refusals: list[tuple[Failed, str | None]] = []
        """The failures that a provider has blamed on the user's settings, each with its job's condition."""
        self._ids = itertools.count(1)
        self._running: dict[int, Assignment[Any]] = {}
        self._inbox: SimpleQueue[tuple[int, object]] = SimpleQueue()
        self._queues: dict[tuple[str, ...], deque[Assignment[Any]]] = {}
        """By the servers that they call."""
        self._asking: deque[tuple[int, Reserve]] = deque()

    def run(self, stage: str, assignments: Iterable[Assignment[R]], done: int = 0) -> None:
        """Return when every assignment has ended or been held back by a halt. `done` were finished earlier."""
        self._queues = {}
        for assignment in assignments:
            self._queues.setdefault(tuple(assignment.servers), deque()).append(assignment)
        total = done + sum(map(len, self._queues.values()))
        while self._queues:
            self._fill()
            self.progress(stage, total - len(self._running) - sum(map(len, self._queues.values())), total)
            if not self._running:
                return
            self._take(*self._inbox.get())
            self._answer_reservations()

    def _fill(self) -> None:
        for queue in self._queues.values():
            while queue and self._may_start(queue[0].servers):
                assignment = queue.popleft()
                if refusal := self._refusal_for(assignment):
                    assignment.hold_back(refusal)
                elif job := assignment.start():
                    self._submit(job, assignment, next(self._ids))

    def _submit(self, job: Job[R], assignment: Assignment[R], job_id: int) -> None:
        def hear(message: object) -> None:
            self._inbox.put((job_id, message))

        self._running[job_id] = assignment
        assignment.tries += 1
        assignment.call = self.executor.submit(perform, job, waits=bool(assignment.servers), hear=hear)
        assignment.call.add_done_callback(hear)

    def _refusal_for(self, assignment: Assignment[Any]) -> Failed | None:
        alike = (own for own, condition in self.refusals if own.everywhere or condition == assignment.condition_id)
        return next((failure for failure in alike if failure.profile in assignment.profiles), None)

    def _may_start(self, servers: Mapping[str, int]) -> bool:
        waits, running = bool(servers), self._running.values()
        if (waits and self.halt) or sum(bool(own.servers) == waits for own in running) >= self.executor.capacity(waits):
            return False
        busy = Counter(name for own in running for name in own.servers)
        return all(busy[name] < limit for name, limit in servers.items())

    def _take(self, job_id: int, message: object) -> None:
        assignment = self._running[job_id]
        match message:
            case Event():
                assignment.writer.log(message)
            case Write(method, arguments, keywords):
                method(assignment.writer, *arguments, **keywords)
            case None:  # `Link.flush`
                self.executor.answer(assignment.call, None)
            case Reserve():
                self._asking.append((job_id, message))
            case Settle(ticket, event):
                assert event.usage is not None
                self.ledger.settle(ticket, event.usage, event.data)
                assignment.writer.log(event)
            case Call():
                self._end(job_id, message)

    def _end(self, job_id: int, call: Call[Any]) -> None:
        if isinstance(error := call.exception(), ClusterLost):
            raise error
        assignment = self._running.pop(job_id)
        del assignment.call  # It holds the result, and the assignment may outlive its job.
        self._asking = deque(asking for asking in self._asking if asking[0] != job_id)
        self.ledger.forfeit(job_id)
        result = Failed(without_paths(str(error)), lost=True) if error else call.result()
        if not isinstance(result, Failed):
            assignment.succeed(result)
            return
        assignment.fail(result)
        self.halt = self.halt or result.halt
        if result.profile:
            self.refusals.append((result, assignment.condition_id))
        # A provider has had its own retries; paying for more is left to --resume.
        if assignment.tries < TRIES and not result.halt and (result.lost or not assignment.servers):
            self._queues[tuple(assignment.servers)].appendleft(assignment)

    def _answer_reservations(self) -> None:
        for _ in range(len(self._asking)):
            job_id, request = self._asking.popleft()
            answer = self.ledger.reserve(job_id, request.most_usd)
            if answer is None:
                self._asking.append((job_id, request))
                continue
            if isinstance(answer, int):
                self._running[job_id].writer.log(request.event)
            self.executor.answer(self._running[job_id].call, answer)
        waiting = {job_id for job_id, _ in self._asking}
        if waiting and not any(self.ledger.holds(job_id) for job_id in self._running.keys() - waiting):
            # Every open call belongs to a job that is itself waiting, so none will ever settle.
            job_id, request = self._asking.pop()
            self.executor.answer(self._running[job_id].call, self.ledger.refusal(request.most_usd or 0.0))
