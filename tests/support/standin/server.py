"""The stand-in's HTTP server: routes, keys, billing, delays and injected faults."""

import contextlib
import json
import re
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from tests.support.standin import answers
from tests.support.standin.answers import Answer
from tests.support.standin.reading import MAX_REQUEST_BYTES, Refusal, Seen, read
from vhsite.store.experiment import ModelProfile

KEY = "sk-standin-dummy-key"
FAULTS = {
    "400": "refused as invalid",
    "429": "rate limited",
    "500": "a server error",
    "529": "overloaded",
    "drop": "the connection breaks mid-stream",
    "no_stop": "the stream ends cleanly, with no stop reason",
    "malformed": "an event is not JSON",
    "stream_error": "an error event arrives mid-stream",
    "stall": "the stream stops moving, and stays open",
    "hang": "no answer at all",
}
_ERROR_TYPES = {401: "authentication_error", 429: "rate_limit_error", 500: "api_error", 529: "overloaded_error"}
_ROUTES = {
    "anthropic": r"/v1/messages()",
    "openai": r"/v1/chat/completions()",
    "bedrock": r"/model/(.+)/invoke-with-response-stream",
    "vertex": r".*/publishers/anthropic/models/(.+):streamRawPredict",
}


class StandIn:
    """`responder` takes a `Seen` and returns text or an `Answer`. It is called on many threads."""

    def __init__(self, responder=lambda seen: "OK", *, delay=0.0, port=0):
        self.responder = responder
        self.delay = delay
        self.requests = []
        self.most_at_once = 0
        self._active = 0
        self._faults = deque()
        self._cache = {}
        self._errors = []
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._http = _Server(("127.0.0.1", port), _Handler)
        self._http.standin = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()
        if self._errors:
            raise self._errors[0]

    def inject(self, *faults):
        """Each of the next requests meets one of `FAULTS`, or none where None is given."""
        assert all(fault is None or fault in FAULTS for fault in faults), faults
        self._faults.extend(faults)

    def environment(self):
        """The variables that send every default profile here."""
        urls = {"ANTHROPIC_BASE_URL": self.url, "OPENAI_BASE_URL": f"{self.url}/v1"}
        return {"ANTHROPIC_API_KEY": KEY, "OPENAI_API_KEY": KEY, **urls}

    def profile(self, provider="anthropic", **changes):
        """A profile that points here. Its key comes from `environment()`."""
        settings = {"provider": provider, "model": "claude-sonnet-5-6", "base_url": self.url}
        if provider == "openai":
            settings |= {"model": "gpt-5", "base_url": f"{self.url}/v1"}
        elif provider != "anthropic":
            settings |= {"api_key_env": "ANTHROPIC_API_KEY", "region": "us-east-1", "project": "standin"}
        return ModelProfile(**settings | changes)

    @property
    def answered(self):
        """The requests that got a whole answer."""
        return [seen for seen in self.requests if seen.status == 200 and seen.fault is None]

    def _answer(self, seen, size):
        with self._lock:
            self.requests.append(seen)
        if KEY not in (seen.headers.get("x-api-key"), seen.headers.get("authorization", "").removeprefix("Bearer ")):
            raise Refusal(f"invalid key {seen.headers.get('x-api-key') or seen.headers.get('authorization')}", 401)
        if size > MAX_REQUEST_BYTES:
            raise Refusal("Request exceeds the maximum size", 413)
        read(seen)
        with self._lock:
            seen.fault = self._faults.popleft() if self._faults else None
            self._active += 1
            self.most_at_once = max(self.most_at_once, self._active)
        try:
            self._closing.wait(self.delay)
            answer = Answer() if (seen.fault or "").isdigit() else self.responder(seen)
        except Refusal:
            raise
        except Exception as error:
            self._errors.append(error)
            raise Refusal(f"the responder raised {error!r}") from error
        finally:
            with self._lock:
                self._active -= 1
        answer = Answer(answer) if isinstance(answer, str) else answer
        seen.fault = seen.fault or answer.fault
        if (seen.fault or "").isdigit():
            raise Refusal(f"{FAULTS[seen.fault]} at {self.url}", int(seen.fault))
        self._bill(seen, answer)
        return answer

    def _bill(self, seen, answer):
        """A conversation that asks for caching reads what its previous turn wrote."""
        total, read_tokens, written = seen.input_tokens, 0, 0
        last = seen.body["messages"][-1]["content"]
        if seen.tools and (seen.api == "openai" or any("cache_control" in block for block in last)):
            conversation = hash((seen.system, seen.text.partition("\n")[0]))
            read_tokens = min(total - 1, self._cache.get((conversation, seen.turn - 1), 0))
            self._cache[conversation, seen.turn] = total - 1
            written = 0 if seen.api == "openai" else total - 1 - read_tokens
        seen.usage = {
            "input_tokens": total - read_tokens - written,
            "cache_creation_input_tokens": written,
            "cache_read_input_tokens": read_tokens,
            "output_tokens": answer.output_tokens or len(answer.text + str(answer.tools)) // 4 + 1,
        }


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        size = int(self.headers.get("content-length", 0))
        raw = self.rfile.read(size)
        if len(raw) < size:
            raise ConnectionAbortedError
        path = unquote(self.path.partition("?")[0])
        routes = [(api, found[1]) for api, pattern in _ROUTES.items() if (found := re.fullmatch(pattern, path))]
        if not routes:
            return self._refuse(Refusal("Not found", 404))
        headers = {name.lower(): value for name, value in self.headers.items()}
        seen = Seen(routes[0][0], json.loads(raw), headers, model=routes[0][1])
        try:
            answer = self.server.standin._answer(seen, size)
        except Refusal as refusal:
            seen.status, seen.refusal = refusal.status, str(refusal)
            return self._refuse(refusal)
        if seen.fault == "hang":
            return self._wait_for_the_end()
        if seen.body.get("stream") or seen.api == "bedrock":
            return self._stream(seen, answer)
        whole = json.dumps((answers.completion if seen.api == "openai" else answers.message)(seen, answer))
        return self._send(200, whole[: len(whole) // 2] if seen.fault else whole)

    def _refuse(self, refusal):
        kind = _ERROR_TYPES.get(refusal.status, "invalid_request_error")
        self._send(refusal.status, json.dumps({"type": "error", "error": {"type": kind, "message": str(refusal)}}))

    def _send(self, status, text):
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(text.encode())))
        if status == 429:
            self.send_header("retry-after", "0")
        self.end_headers()
        self.wfile.write(text.encode())

    def _stream(self, seen, answer):
        events = list((answers.completion_chunks if seen.api == "openai" else answers.message_events)(seen, answer))
        frames = [answers.frame(seen.api, event.get("type"), json.dumps(event)) for event in events]
        if seen.fault:
            frames = frames[: max(1, len(frames) - 4)]
        if seen.fault == "malformed":
            frames.append(answers.frame(seen.api, "content_block_delta", '{"type": "content_block_delta", "ind'))
        elif seen.fault == "stream_error":
            error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
            frames.append(answers.frame(seen.api, "error", json.dumps(error)))
        elif seen.api == "openai" and not seen.fault:
            frames.append(answers.frame(seen.api, None, "[DONE]"))
        self.send_response(200)
        binary = seen.api == "bedrock"
        self.send_header("content-type", "application/vnd.amazon.eventstream" if binary else "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        self.wfile.write(b"".join(b"%x\r\n%s\r\n" % (len(frame), frame) for frame in frames))
        if seen.fault == "stall":
            self._wait_for_the_end()
        elif seen.fault == "drop":
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    def _wait_for_the_end(self):
        self.server.standin._closing.wait()
        self.close_connection = True
