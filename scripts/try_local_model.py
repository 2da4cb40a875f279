"""Serves a real small model on loopback, and runs `doctor --ping` and a single-call condition against it.

Usage: try_local_model.py FOLDER, a virtual environment with `transformers[serving]`. See `make try-local-model`.
"""

from __future__ import annotations

import json
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from vhsite.store.reader import Run

PUBLISHER, MODEL = "HuggingFaceTB", "SmolVLM-256M-Instruct"
EXPERIMENT = Path(__file__).resolve().parent.parent / "examples" / "local.toml"
START_SECONDS = 300


def download(folder: Path) -> None:
    """Fetch the model, and have it take a picture as one tile of 512 px, which a CPU reads in seconds."""
    settings = folder / MODEL / "preprocessor_config.json"
    if not (folder / MODEL / "model.safetensors").exists():
        wanted = [f"--include=*.{kind}" for kind in ("json", "txt", "safetensors")]
        command = [str(folder / "bin" / "hf"), "download", f"{PUBLISHER}/{MODEL}", *wanted, "--local-dir", MODEL]
        subprocess.run(command, cwd=folder, check=True)
    changes = {"do_image_splitting": False, "size": {"longest_edge": 512}}
    settings.write_text(json.dumps(json.loads(settings.read_text()) | changes, indent=2))


@contextmanager
def served(folder: Path) -> Iterator[str]:
    """The base URL of the model's server, which lives as long as the block."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [str(folder / "bin" / "transformers"), "serve", MODEL, "--host", "127.0.0.1", "--port", str(port)]
    command += ["--device", "cpu", "--dtype", "float32"]
    log = folder / "server.log"
    with log.open("w") as output, subprocess.Popen(command, cwd=folder, stdout=output, stderr=output) as server:
        try:
            deadline = time.monotonic() + START_SECONDS
            while not listens(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"The server did not start. See {log}.")
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


def listens(port: int) -> bool:
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        return True
    return False


def vhsite(*arguments: str) -> str:
    """Run the command, show what it printed, and stop if it failed."""
    print("$ vhsite", *arguments, flush=True)
    done = subprocess.run([sys.executable, "-m", "vhsite", *arguments], stdout=subprocess.PIPE, text=True)
    print(done.stdout, flush=True)
    if done.returncode:
        sys.exit(done.returncode)
    return done.stdout


def main() -> None:
    folder = Path(sys.argv[1]).resolve()
    download(folder)
    with served(folder) as url, tempfile.TemporaryDirectory() as runs:
        experiment = [str(EXPERIMENT), "--set", f"models.agent.base_url={url}", "--confirm"]
        report = vhsite("doctor", *experiment, "--ping")
        if not (re.search(r"images +ok +It sees images", report) and "It ignores tools" in report):
            sys.exit("--ping should have found that this model sees images and ignores tools.")
        vhsite("run", *experiment, "--case", "invoice", "--run-id", "local", "--runs-dir", runs, "--workers", "1")
        [cell] = Run(Path(runs) / "local").cells()
    if not (cell.finished and cell.usage and cell.usage.output_tokens):
        sys.exit(f"The cell should have finished with a reply, but it is {cell.status}: {cell.reason}")
    tokens = f"{cell.usage.processed_input} tokens in and {cell.usage.output_tokens} out"
    print(f"The cell is {cell.status}, after {tokens}. {cell.reason or ''}")


if __name__ == "__main__":
    main()
