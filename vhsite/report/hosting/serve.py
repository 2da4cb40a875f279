"""Serves a built site to this machine alone."""

from __future__ import annotations

from functools import partial
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from vhsite.errors import VhsiteError

HOST = "127.0.0.1"


class _Handler(SimpleHTTPRequestHandler):
    def send_head(self) -> BytesIO | BinaryIO | None:
        # Another site can point its own name at this address, and would then read a private build.
        if self.headers.get("Host", "").partition(":")[0].lower() not in (HOST, "localhost"):
            self.send_error(HTTPStatus.FORBIDDEN, "This preview answers only to localhost")
        elif any(
            part.startswith(".") for part in Path(self.translate_path(self.path)).relative_to(self.directory).parts
        ):
            self.send_error(HTTPStatus.NOT_FOUND)
        else:
            return super().send_head()
        return None

    def list_directory(self, path: object) -> None:
        self.send_error(HTTPStatus.NOT_FOUND)

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "no-cache")
        self.send_header("X-Content-Type-Options", "nosniff")
        super().end_headers()

    def log_message(self, format: str, *args: object) -> None:
        """A page asks for dozens of pictures: a line for each would bury the address."""


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


def open_server(site: Path, port: int) -> ThreadingHTTPServer:
    """A server that is listening but not yet answering. Port 0 takes any free one."""
    try:
        return _Server((HOST, port), partial(_Handler, directory=str(site.resolve())))
    except OSError as error:
        raise VhsiteError(f"Port {port} cannot be used: {error.strerror}. Choose another with --port.") from error
