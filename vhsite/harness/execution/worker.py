"""A local worker process: runs each job on a thread, and ends with all its children when the coordinator goes."""

from __future__ import annotations

import os
import queue
import shutil
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection

import psutil

from vhsite.harness.execution.jobs import Job, perform


class _PipeLink:
    def __init__(self, job_id: int, pipe: Connection, sending: threading.Lock) -> None:
        self.job_id, self.pipe, self.sending = job_id, pipe, sending
        self.answers: queue.SimpleQueue[object] = queue.SimpleQueue()
        self.asking = threading.Lock()

    def tell(self, message: object) -> None:
        # With the coordinator gone, the main thread is about to end this process.
        with self.sending, suppress(OSError):
            self.pipe.send((self.job_id, message))

    def ask(self, message: object) -> object:
        with self.asking:
            self.tell(message)
            return self.answers.get()


def end_descendants(process: psutil.Process) -> None:
    """Kill what a process started, including programs that left its process group, as browsers do."""
    with suppress(psutil.Error):
        children = process.children(recursive=True)
        for child in children:
            with suppress(psutil.Error):
                child.kill()


def serve(pipe: Connection) -> None:
    links: dict[int, _PipeLink] = {}
    sending = threading.Lock()

    def work(job: Job, link: _PipeLink) -> None:
        link.tell(perform(job, link))
        del links[link.job_id]

    with suppress(EOFError, OSError):
        while True:
            kind, job_id, value = pipe.recv()
            if kind == "job":
                links[job_id] = _PipeLink(job_id, pipe, sending)
                threading.Thread(target=work, args=(value, links[job_id]), daemon=True).start()
            elif link := links.get(job_id):
                link.answers.put(value)


if __name__ == "__main__":
    descriptor, scratch_folder = int(sys.argv[1]), sys.argv[2]
    os.set_inheritable(descriptor, False)
    try:
        serve(Connection(descriptor))
    finally:
        end_descendants(psutil.Process())
        shutil.rmtree(scratch_folder, ignore_errors=True)
    os._exit(0)  # jobs may still be running, and must not get to start anything more
