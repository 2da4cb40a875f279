"""A loopback door through which the Agent SDK's CLI reaches its model.

The CLI would otherwise hold the key, and tell us of its spending only afterwards. Through the relay, each of its
requests asks the meter first, and meets the same retries, concurrency limit and turn limit as our own.
"""

from __future__ import annotations

import contextlib
import json
import secrets
import threading
from collections.abc import Callable, Collection, Mapping
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from vhsite.errors import InfrastructureError
from vhsite.harness.protocols import CellContext, EpochRequest
from vhsite.models.delivery import PreparedCall, deliver
from vhsite.models.messages import Reply
from vhsite.models.meter import CostLimitReached
from vhsite.models.providers import relayed_requests
from vhsite.models.providers.claude import ClaudeStream
from vhsite.models.providers.stream import RequestTooLarge
from vhsite.models.records import describe_reply
from vhsite.store.cells import Ending


class Relay:
    def __init__(
        self, context: CellContext, turn: EpochRequest, tools: Collection[str], check: Callable[[], None]
    ) -> None:
        """`tools` must all be on offer in the first request. `check` raises when no request should go out."""
        self.token = secrets.token_hex(16)
        self.turns = 0
        self.last: Reply | None = None
        self.outgrown = False
        """The latest request was too large. The CLI may yet shorten its history and go on."""
        self.ended: Ending | None = None
        self.failure: Exception | None = None
        self.stopped = threading.Event()
        self._context, self._turn, self._tools, self._check = context, turn, tools, check
        self._name = context.condition.model or ""
        self._profile = context.models.profiles[self._name]
        self._busy = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, self))
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.05,), name="vhsite-relay", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stopped.set()
        with self._busy:  # A call under way is settled before the epoch's usage is totalled.
            self._server.shutdown()
            self._server.server_close()

    def stop(self, reason: Ending | Exception) -> None:
        """Pass nothing more on. The first reason stands."""
        if not self.stopped.is_set():
            if isinstance(reason, CostLimitReached):
                self.ended = "cost_limit"
            elif isinstance(reason, Exception):
                self.failure = reason
            else:
                self.ended = reason
            self.stopped.set()

    def answer(self, body: dict[str, Any], headers: Mapping[str, str]) -> list[dict[str, Any]] | str:
        """The events of a whole reply, or why there is none."""
        with self._busy:
            try:
                if not self.stopped.is_set() and (events := self._pass_on(body, headers)):
                    return events
            except RequestTooLarge as error:
                if self.turns:
                    self.outgrown = True
                    return f"prompt is too long: {error}"
                self.stop(error)
            except Exception as error:
                self.stop(error)
        return "The epoch has ended."

    def _pass_on(self, body: dict[str, Any], headers: Mapping[str, str]) -> list[dict[str, Any]] | None:
        if not self.turns:
            self._turn.transcript({"role": "system", "content": body.get("system"), "tools": body.get("tools", [])})
            if missing := set(self._tools) - {tool.get("name") for tool in body.get("tools", [])}:
                raise InfrastructureError(
                    f"The agent started without {', '.join(sorted(missing))}: a tool server is down."
                )
        news = relayed_requests.read(relayed_requests.newest(body["messages"]))
        for message in news.plain:
            self._turn.transcript(message)
        self._check()
        if self.turns >= self._context.condition.limits.turns:
            self.stop("turn_limit")
            return None
        profile = self._profile
        body = {**body, "model": profile.model, "max_tokens": min(body["max_tokens"], profile.max_tokens)}
        wanted = ("anthropic-beta", "anthropic-version") if profile.provider == "anthropic" else ("anthropic-beta",)
        parcel = PreparedCall(
            body=body,
            stream=partial(ClaudeStream, {name: headers[name] for name in wanted if name in headers}),
            size=relayed_requests.read(body).size,
            max_tokens=body["max_tokens"],
            details={"purpose": "agent", "profile": self._name, "model": profile.model, "images": news.images},
            deadline=self._turn.deadline,
            abandoned=self.stopped,
        )
        done = deliver(self._name, profile, self._context.models.meter, parcel)
        reply = Reply(done.outcome, done.stream.content(), done.stream.model or profile.model, done.usage)
        self._turn.transcript(describe_reply(reply))
        if reply.outcome == "timeout":
            self.stop("timeout")
            return None
        self.turns, self.last, self.outgrown = self.turns + 1, reply, False
        if reply.outcome == "refused":
            self.stop("refused")  # The CLI would ask again, which no other controller does.
        return done.stream.events


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, relay: Relay, *arguments: Any) -> None:
        self.relay = relay
        with contextlib.suppress(ConnectionError):
            super().__init__(*arguments)

    def log_message(self, format: str, *arguments: Any) -> None:
        pass

    def do_POST(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        if not secrets.compare_digest(headers.get("x-api-key", "").encode(), self.relay.token.encode()):
            return self._refuse(401, "This relay serves one agent.")
        raw = self.rfile.read(int(headers.get("content-length", 0)))
        if self.path.partition("?")[0] != "/v1/messages":
            return self._refuse(404, "Only messages are relayed.")
        try:
            body = json.loads(raw)
        except ValueError:
            return self._refuse(400, "The request is not JSON.")
        if not body.get("stream"):
            return self._refuse(400, "Only streamed messages are relayed.")
        # The reply is held back until it is whole, so the agent never acts on half of one that is then retried.
        events = self.relay.answer(body, headers)
        if isinstance(events, str):
            return self._refuse(400, events)
        text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
        return self._send(200, "text/event-stream", text)

    def _refuse(self, status: int, message: str) -> None:
        error = {"type": "error", "error": {"type": "invalid_request_error", "message": message}}
        self._send(status, "application/json", json.dumps(error))

    def _send(self, status: int, kind: str, text: str) -> None:
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())
