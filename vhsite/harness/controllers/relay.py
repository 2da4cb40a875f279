"""A local server through which another program reaches its model, in that model's own API.

The program would otherwise hold the key, and tell us of its spending only afterwards, if at all. Through the relay,
each of its requests asks the meter first, and meets the same retries, concurrency limit and turn limit as our own.
"""

from __future__ import annotations

import contextlib
import json
import secrets
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote

from vhsite.harness.controllers import sockets
from vhsite.harness.controllers.conversation import ENDINGS, OUTGROWN
from vhsite.harness.controllers.recorder import Recorder
from vhsite.harness.protocols import CellContext, EpochOutcome, EpochRequest
from vhsite.models import images
from vhsite.models.delivery import Delivery
from vhsite.models.messages import Block, Image, Reply, Request
from vhsite.models.meter import CostLimitReached
from vhsite.models.outgoing import ContentSize, blocks_in, byte_length
from vhsite.models.providers import catalog
from vhsite.models.providers.failures import Failure, ProviderError, RequestTooLarge, given_up
from vhsite.models.providers.stream import RelayedStream
from vhsite.models.wire import WIRES, wires_of
from vhsite.models.wire.base import Json, Linked, Wire
from vhsite.store.cells import Ending
from vhsite.store.files import sha256

MOST_REFUSALS = 8
"""How many 400s in a row a program may answer by changing its request."""
MOST_REQUEST_BYTES = 128 << 20
KEEP_ALIVE_SECONDS = 20.0
_KEY_HEADERS = ("x-api-key", "x-goog-api-key", "api-key", "authorization")


@dataclass(frozen=True)
class _Asked:
    """One request of the program's."""

    wire: Wire
    body: Json
    headers: Mapping[str, str]
    request: Request
    size: ContentSize
    unmetered: Sequence[str]
    held: bool
    """It goes on from messages that the provider holds."""


class _Refused(Exception):
    """The program is answered with this error."""

    def __init__(self, error: object, status: int = 400) -> None:
        """A text is given a body that the SDKs of all four APIs read."""
        fields = {"type": "invalid_request_error", "message": error, "code": status, "status": "INVALID_ARGUMENT"}
        self.status, self.body = status, {"type": "error", "error": fields} if isinstance(error, str) else error


class Relay:
    """Serves one epoch of one program, a request at a time."""

    def __init__(
        self, context: CellContext, turn: EpochRequest, recorder: Recorder, check: Callable[[Request], None]
    ) -> None:
        """`check` raises when a request must not go out."""
        self.token = secrets.token_hex(16)
        self.turns = 0
        self.asked = False
        """The program has asked for a reply."""
        self.last: Reply | None = None
        self.stopped = threading.Event()
        self.keeps_alive = True
        """Whether a program that waits long is sent blank lines, lest it give up on a reply that is being paid for."""
        self._context, self._turn, self._recorder, self._check = context, turn, recorder, check
        self._name = context.condition.model or ""
        self.profile = context.models.as_sent(self._name)
        self._reason: Ending | Exception | None = None
        self._outgrown = False
        """The latest request was too large. The program may yet shorten its history and go on."""
        self._refusal: ProviderError | None = None
        """The latest 400, until the program has found a request that is taken."""
        self._refusals = 0
        self._longest = 0
        """The most tokens that a request and its reply have held, which bounds a history that the provider keeps."""
        self._busy = threading.Lock()

    @contextlib.contextmanager
    def serving(self, socket: Path | None = None) -> Iterator[str]:
        """Listen on a loopback port, or on a socket that a sandbox forwards its own port to. Gives the base URL."""
        with sockets.serving(partial(_Handler, self), socket) as port:
            try:
                yield f"http://127.0.0.1:{port}{wires_of(self.profile)[0].root}"
            finally:
                self.stopped.set()
                with self._busy:  # A call under way is settled before the epoch's usage is totalled.
                    pass

    def stop(self, reason: Ending | Exception) -> None:
        """Pass nothing more on. The first reason stands."""
        if not self.stopped.is_set():
            self._reason = "cost_limit" if isinstance(reason, CostLimitReached) else reason
            self.stopped.set()

    def outcome(self, *, failed: bool) -> EpochOutcome:
        """How the epoch ended, as far as the requests show: `unknown` if the last of them did not end it.

        Raises the failure that stopped it. If the program `failed` after a refusal, the refusal says more than it does.
        """
        if isinstance(self._reason, str):
            return EpochOutcome(self._reason, self.turns)
        if failure := (self._refusal if failed or self._reason else None) or self._reason:
            raise failure
        if self._outgrown:
            return EpochOutcome("turn_limit", self.turns, notes=[OUTGROWN])
        last = self.last
        closing = last.text if last and last.outcome == "ok" else ""
        return EpochOutcome(ENDINGS.get(last.outcome if last else "", "unknown"), self.turns, closing=closing)

    def read(self, wire: Wire, raw: bytes, headers: Mapping[str, str]) -> _Asked:
        try:
            body = json.loads(raw)
            request, unmetered = wire.read(body), list(wire.unmetered(body))
            wanted = max(request.max_tokens or 0, 0)  # To some servers, -1 means no limit.
            request = replace(request, max_tokens=min(wanted or 1 << 30, self.profile.max_tokens))
        except (LookupError, TypeError, AttributeError, ValueError, RecursionError) as error:
            raise _Refused(f"This is not a request of {wire.name} ({type(error).__name__}: {error}).") from error
        blocks = list(blocks_in(request.messages))
        unmetered += [block.text[1:-1] for block in blocks if isinstance(block, Linked) and block.kind == "file"]
        held = any(map(body.get, wire.history_fields))
        return _Asked(wire, body, headers, request, self._size(body, blocks, held), unmetered, held)

    def _size(self, body: Json, blocks: Sequence[Block], held: bool) -> ContentSize:
        """All but the pictures' bytes counts as text, so that no field is missed."""
        text_bytes, image_tokens, limits = (
            byte_length(json.dumps(body, ensure_ascii=False)),
            0,
            images.limits(self.profile),
        )
        for image in blocks:
            if isinstance(image, Image) and (size := images.pixels_of(image.data)):
                text_bytes, image_tokens = text_bytes - len(image.data) * 4 // 3, image_tokens + limits.tokens(*size)
        links = [block.kind for block in blocks if isinstance(block, Linked)]
        history = self._longest if held or "reply" in links else 0
        return ContentSize(
            text_bytes, image_tokens, history + links.count("picture") * images.most_tokens(self.profile)
        )

    def answer(self, asked: _Asked) -> RelayedStream:
        """A whole reply, so that the agent never acts on half of one that is then retried. Raises _Refused."""
        self.asked = True
        with self._turn.clock.stopped(), self._busy:
            try:
                if not self.stopped.is_set() and (stream := self._pass_on(asked)):
                    return stream
            except RequestTooLarge as error:
                if self.turns:
                    self._outgrown, self._refusal = True, None
                    words = f"prompt is too long: {error}"  # By these words Claude's CLI knows to shorten its history.
                    raise _Refused(words if catalog.is_claude(self.profile) else self._stated(error)) from None
                self.stop(error)
            except ProviderError as error:
                # A program may read a 400, drop the feature that was refused, and ask again.
                self._refusals += 1
                self._refusal = error if error.status == 400 and self._refusals <= MOST_REFUSALS else None
                if self._refusal:
                    raise _Refused(self._stated(error)) from None
                self.stop(error)
            except Exception as error:
                self._refusal = None
                self.stop(error)
        raise _Refused("The epoch has ended.")

    def _stated(self, error: ProviderError) -> object:
        """An error as the provider worded it, without the profile's secrets."""
        text = json.dumps((error.failure and error.failure.body) or str(error))
        for secret in catalog.endpoint(self.profile).secrets:
            text = text.replace(json.dumps(secret)[1:-1], "[withheld]")
        return json.loads(text)

    def _pass_on(self, asked: _Asked) -> RelayedStream | None:
        self._admit(asked)
        pictures = self._recorder.asked(asked.request, asked.held)
        self._check(asked.request)
        if self.turns >= self._context.condition.limits.turns:
            self.stop("turn_limit")
            return None
        reply, stream = self._deliver(asked, pictures)
        self._refusal, self._refusals = None, 0
        self._longest = max(self._longest, reply.usage.processed_input + reply.usage.output_tokens)
        self._recorder.replied(reply)
        if reply.outcome == "timeout":
            self.stop("timeout")
            return None
        self.turns, self.last, self._outgrown = self.turns + 1, reply, False
        if reply.outcome == "refused":
            self.stop("refused")  # The program might ask again, which no other controller does.
        return stream if stream.whole else None

    def _admit(self, asked: _Asked) -> None:
        """Raise for a request that the profile's server does not speak, or whose cost the cap could not bound."""
        spoken = wires_of(self.profile)
        if asked.wire not in spoken:
            words = f"the program speaks {asked.wire.name}, but the profile '{self._name}' has {spoken[-1].name}"
            failure = Failure(words, kind="settings", remedy="Give the condition a `model` of that provider.")
        elif asked.unmetered:
            words = f"vhsite does not relay `{asked.unmetered[0]}`, whose cost no cap could hold"
            failure = Failure(words, status=400, remedy="Turn it off in the program.")
        else:
            return
        raise given_up(self._name, self.profile, failure)

    def _deliver(self, asked: _Asked, pictures: Sequence[Image]) -> tuple[Reply, RelayedStream]:
        name, profile = self._name, self.profile
        sizes = {sha256(picture.data): images.pixels_of(picture.data) for picture in pictures}
        shown: list[Any] = [{"sha256": digest, "sent_size": list(size)} for digest, size in sizes.items() if size]
        details: Json = {"purpose": "agent", "profile": name, "model": profile.model, "images": shown}
        body = partial(asked.wire.outgoing, profile, asked.body, headers=asked.headers)
        max_tokens, clock = asked.request.max_tokens or profile.max_tokens, self._turn.clock
        delivery = Delivery(
            name, profile, body, asked.wire.stream, asked.size, max_tokens, details, clock, self.stopped
        )
        return delivery.send(self._context.models.meter)


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, relay: Relay, *arguments: Any) -> None:
        self.relay, self._opened = relay, False
        with contextlib.suppress(ConnectionError):
            super().__init__(*arguments)

    def log_message(self, format: str, *arguments: Any) -> None:
        pass

    def do_POST(self) -> None:
        try:
            self._send(200, *self._reply())
        except _Refused as refused:
            if not self._opened:  # Otherwise the program finds the reply broken off.
                self._send(refused.status, "application/json", json.dumps(refused.body))

    def _reply(self) -> tuple[str, str]:
        """The type and the text of the answer."""
        headers = {name.lower(): value for name, value in self.headers.items()}
        path, _, query = unquote(self.path).partition("?")
        length = headers.get("content-length", "")
        if not length.isdecimal() or int(length) > MOST_REQUEST_BYTES:
            raise _Refused(f"A request needs a Content-Length, of at most {MOST_REQUEST_BYTES >> 20} MiB.", 413)
        raw = self.rfile.read(int(length))
        keys = [headers.get(name, "").removeprefix("Bearer ") for name in _KEY_HEADERS] + parse_qs(query).get("key", [])
        if not any(secrets.compare_digest(key.encode(), self.relay.token.encode()) for key in keys):
            raise _Refused("This relay serves one agent, which must give its {api_key}.", 401)
        wire, found = next(((one, found) for one in WIRES.values() if (found := one.path.search(path))), (None, None))
        if wire is None or found is None:
            raise _Refused("Only requests for a model's reply are relayed.", 404)
        asked = self.relay.read(wire, raw, headers)
        if found.groupdict().get("count"):
            return "application/json", json.dumps(wire.counted(asked.size.likely_tokens))
        streamed = wire.is_streamed(asked.body, path)
        kind = "text/event-stream" if streamed else "application/json"
        with self._kept_alive(kind):
            stream = self.relay.answer(asked)
        return kind, wire.events(asked.body, stream) if streamed else json.dumps(stream.message())

    @contextlib.contextmanager
    def _kept_alive(self, kind: str) -> Iterator[None]:
        """A blank line means nothing before JSON, and nothing before an event."""
        over = threading.Event()

        def keep() -> None:
            with contextlib.suppress(OSError):
                while not over.wait(KEEP_ALIVE_SECONDS) and self.relay.keeps_alive:
                    self._send(200, kind, "\n\n", whole=False)

        keeper = threading.Thread(target=keep, daemon=True)
        keeper.start()
        try:
            yield
        finally:
            over.set()
            keeper.join()

    def _send(self, status: int, kind: str, text: str, *, whole: bool = True) -> None:
        if not self._opened:
            self._opened = True
            self.send_response(status)
            self.send_header("content-type", kind)
            if whole:
                self.send_header("content-length", str(len(text)))
            self.end_headers()
        self.wfile.write(text.encode())
