"""Generating 70 single-call cells against a slow model: many at once, against one at a time."""

from __future__ import annotations

from bench._runs import rig

CELLS, DELAY = 70, 5


def main() -> None:
    with rig(DELAY) as runs:
        together = runs.run(CELLS).stage("Generating")
        series = runs.run(CELLS, "--set", "models.agent.concurrency=1").stage("Generating")
    print(f"{CELLS} cells, {DELAY} s a reply: {series:.0f} s in series, {together:.0f} s at the default concurrency")
    print(f"concurrency is {series / together:.1f} times faster (target: at least 6)")


if __name__ == "__main__":
    main()
