"""Servers for a program that we started, and the script that joins it to them from inside a sandbox or over stdio.

This file is also that script, so it imports only the standard library:

    python sockets.py SOCKET              joins standard input and output to the socket
    python sockets.py SOCKET PROGRAM...   runs the program, and forwards FORWARDED_PORT on loopback to the socket
"""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import socketserver
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

FORWARDED_PORT = 28471
"""A sandbox has a loopback of its own, so every one can use the same port."""
CANNOT_START = 127


@contextlib.contextmanager
def serving(handler: Callable[..., Any], path: Path | None = None) -> Iterator[int]:
    """Call `handler` on a thread for each connection, to a socket or else to a free port. Gives the program's port."""
    kind = socketserver.ThreadingUnixStreamServer if path else socketserver.ThreadingTCPServer
    address: Any = str(path) if path else ("127.0.0.1", 0)
    with kind(address, handler, bind_and_activate=False) as server:
        server.daemon_threads, server.request_queue_size = True, socket.SOMAXCONN
        server.server_bind()
        server.server_activate()
        threading.Thread(target=server.serve_forever, args=(0.05,), name="vhsite-relay", daemon=True).start()
        try:
            yield FORWARDED_PORT if path else server.socket.getsockname()[1]
        finally:
            server.shutdown()


def _copy(source: int, sink: int) -> None:
    with contextlib.suppress(OSError), open(sink, "wb", closefd=False) as stream:
        while data := os.read(source, 1 << 16):
            stream.write(data)
            stream.flush()


def _join(path: str, incoming: int, outgoing: int) -> None:
    """Copy both ways until the server has no more to say."""
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(path)

        def send() -> None:
            _copy(incoming, server.fileno())
            with contextlib.suppress(OSError):
                server.shutdown(socket.SHUT_WR)

        threading.Thread(target=send, daemon=True).start()
        _copy(server.fileno(), outgoing)


def _forward(path: str, client: socket.socket) -> None:
    with client, contextlib.suppress(OSError):
        _join(path, client.fileno(), client.fileno())
        client.shutdown(socket.SHUT_RDWR)


def _run(path: str, program: list[str]) -> int:
    listener = socket.create_server(("127.0.0.1", FORWARDED_PORT))
    if os.fork() == 0:  # It ends with the sandbox.
        while True:
            threading.Thread(target=_forward, args=(path, listener.accept()[0]), daemon=True).start()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execvp(program[0], program)
    except OSError as error:
        print(f"The program cannot be started: {error.strerror}.", file=sys.stderr)
        return CANNOT_START


if __name__ == "__main__":
    if sys.argv[2:]:
        sys.exit(_run(sys.argv[1], sys.argv[2:]))
    _join(sys.argv[1], 0, 1)
