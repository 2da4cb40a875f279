"""Compares the memory of 256 open episodes with that of 16, on one pool of browsers.

    python -m bench.episodes [--episodes 256] [--group 8] [--workers N]

Each group of episodes has a source of its own: a bundled case, with one pixel changed. Every episode writes a page of
its own and renders it. The first of each of the first groups also meets the gate and is scored, as trainers' episodes
are. Memory is that of this process and all that it has started, and also that of this process alone.
"""

from __future__ import annotations

import asyncio
import gc
from itertools import cycle

import click
import psutil
from PIL import Image

from bench.reward import memory_mib
from vhsite import Environment, Episode
from vhsite.page.page import read_page
from vhsite.resources import bundled

FEW, TARGET = 16, 1.5


async def opened(environment: Environment, source: Image.Image, page: str, *, gated: bool) -> Episode:
    episode = await environment.areset(source)
    for name, arguments in (("write", {"html": page}), ("render", {})):
        result = await episode.acall(name, arguments)
        assert not result.is_error, result.text
    if gated:
        await episode.asubmit()
        assert (await episode.ascore()).reward
    return episode


async def measure(count: int, group: int, workers: int | None) -> None:
    pages = {path.parent: read_page(path) for path in sorted(bundled("devset").glob("*/src.html"))}
    cases = cycle(folder for folder, page in pages.items() if len(page.files) == 1)
    episodes: list[Episode] = []
    levels = []
    async with Environment(workers=workers) as environment:
        for wanted in [*(FEW << n for n in range(count.bit_length()) if FEW << n < count), count]:
            while (first := len(episodes)) < wanted:
                source = Image.open((folder := next(cases)) / "page_snapshot.png").convert("RGB")
                source.putpixel((0, 0), (first % 256, first // 256, 0))
                own = [f"{pages[folder].html.decode()}<p>Episode {first + n}</p>" for n in range(group)]
                gated = [first < FEW and n == 0 for n in range(group)]
                episodes += await asyncio.gather(
                    *(opened(environment, source, page, gated=gate) for page, gate in zip(own, gated, strict=True))
                )
            gc.collect()
            levels.append((len(episodes), memory_mib(), psutil.Process().memory_full_info().uss / 2**20))
            print("{} episodes: {:,.0f} MiB, of which {:,.0f} are this process's".format(*levels[-1]), flush=True)
    (few, before, own_before), *_, (many, after, own_after) = levels
    sizes = f"{after:,.0f} against {before:,.0f} MiB"
    print(f"Memory of {many} open episodes against {few}: {after / before:.2f}x ({sizes}); the target is {TARGET}x")
    print(f"Each further episode added {(own_after - own_before) / (many - few):.2f} MiB to the trainer's process")


@click.command()
@click.option("--episodes", "count", type=click.IntRange(min=2 * FEW), default=256)
@click.option("--group", type=click.IntRange(1, FEW), default=8)
@click.option("--workers", type=click.IntRange(min=1))
def main(count: int, group: int, workers: int | None) -> None:
    asyncio.run(measure(count, group, workers))


if __name__ == "__main__":
    main()
