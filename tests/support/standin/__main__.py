"""Runs the stand-in by hand, to try paid commands at no cost: `python -m tests.support.standin --reply FILE`."""

import argparse
import contextlib
import sys
import threading
from pathlib import Path

from tests.support.standin import FAULTS, StandIn


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.support.standin", description=__doc__)
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--reply", type=Path, help="a file whose text answers every request")
    parser.add_argument("--delay", type=float, default=0, help="seconds before each answer")
    parser.add_argument("--fault", action="append", default=[], choices=FAULTS, help="for the first requests")
    options = parser.parse_args()
    text = options.reply.read_text(encoding="utf-8") if options.reply else "This reply comes from the stand-in."

    def respond(seen):
        print(f"{seen.api} {seen.model}: turn {seen.turn}, images {[i.size for i in seen.images]}", file=sys.stderr)
        return text

    with StandIn(respond, delay=options.delay, port=options.port) as server, contextlib.suppress(KeyboardInterrupt):
        server.inject(*options.fault)
        print("\n".join(f"export {name}={value}" for name, value in server.environment().items()), flush=True)
        threading.Event().wait()


main()
