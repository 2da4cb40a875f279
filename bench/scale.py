"""Whole runs, generated and scored: two workers against one, and 700 cells against 70."""

from __future__ import annotations

from bench._runs import rig


def main() -> None:
    with rig() as runs:
        one = runs.run(70, "--workers", "1", memory=True)
        two = runs.run(70, "--workers", "2", memory=True)
        print(f"70 cells: {one.seconds:.0f} s with one worker, {two.seconds:.0f} s with two")
        print(f"two workers are {one.seconds / two.seconds:.2f} times as fast as one", flush=True)
        many = runs.run(700, "--workers", "2", memory=True)
    print(
        f"700 cells: {many.seconds:.0f} s; peak memory {many.peak_bytes >> 20} MiB, against {two.peak_bytes >> 20} MiB"
    )
    print(
        f"ten times the cells take {many.seconds / two.seconds:.1f} times the time "
        f"and {many.peak_bytes / two.peak_bytes:.2f} times the memory"
    )


if __name__ == "__main__":
    main()
