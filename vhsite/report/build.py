"""Builds the site: the runs that changed are made again, and the rest are kept."""

from __future__ import annotations

import errno
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path

from vhsite.errors import InfrastructureError, VhsiteError
from vhsite.processes import FORKS, forked
from vhsite.report.site import (
    BuiltRun,
    Manifest,
    Progress,
    RunCard,
    SiteFolder,
    SiteOptions,
    SiteWriter,
    files_under,
    folder_hash,
    generator,
    open_site,
    size_of,
    sizes_hash,
)
from vhsite.report.templating import render_page, static_files
from vhsite.store.files import DamagedRun
from vhsite.store.reader import CALIBRATIONS, run_folder, run_folders
from vhsite.store.seals import seal_warning
from vhsite.store.slugs import is_live_id

PAGES_LIMIT = 10**9
"""The most that GitHub Pages publishes, in bytes."""


@dataclass(frozen=True)
class Built:
    index: Path
    runs: list[RunCard]
    rebuilt: list[str]
    """The ids of the runs whose pages were made in this build."""
    files: int
    size: int

    @property
    def near_limit(self) -> bool:
        return self.size >= 0.8 * PAGES_LIMIT


def build_site(
    runs_dir: Path, out: Path, options: SiteOptions | None = None, *, workers: int = 1, progress: Progress | None = None
) -> Built:
    """Write the site of the runs in `runs_dir`. With more than one worker, it starts processes."""
    options = options or SiteOptions()
    folders = sorted({run_folder(runs_dir, name) for name in options.runs}) or [
        folder for folder in run_folders(runs_dir) if options.live_runs or not is_live_id(folder.name)
    ]
    with _blaming_full_disk(out), open_site(out, runs_dir) as site:
        previous, builder = site.previous().runs, _Builder(site, options, workers, progress)
        runs = {folder.name: builder.run(folder, previous.get(folder.name)) for folder in folders}
        cards = sorted((run.card for run in runs.values()), key=_newest_first)
        own = {**static_files(), ".nojekyll": b""}
        own["index.html"] = render_page("home.html", title=options.title, cards=cards, root="").encode(errors="replace")
        output = SiteWriter(site)
        for name, data in own.items():
            output.write(name, data)
        site.commit(Manifest(runs=runs), own)
    rebuilt = [name for name, run in runs.items() if run is not previous.get(name)]
    return Built(site.path / "index.html", cards, rebuilt, *size_of(site.path, runs.values()))


@contextmanager
def _blaming_full_disk(out: Path) -> Iterator[None]:
    """Name the site's disk when it fills up: a failed copy names the file that it was reading."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise VhsiteError(f"{out}: {error.strerror}. Make room there, or choose another --out.") from error
        raise


def _newest_first(card: RunCard) -> tuple[float, str]:
    return -card.created.timestamp() if card.created else 0, card.id


@dataclass(frozen=True)
class _Builder:
    site: SiteFolder
    options: SiteOptions
    workers: int
    progress: Progress | None

    def run(self, folder: Path, known: BuiltRun | None) -> BuiltRun:
        """A run as the last build left it if nothing has changed, or else with its pages staged anew."""
        calibrations = folder_hash(folder.parent / CALIBRATIONS)
        salt = f"{generator()} {self.options.include_private} {self.options.epoch_images} {calibrations}"
        aside = forked if FORKS and self.workers > 1 else nullcontext
        # With a core to spare, the run's files are hashed and its seal is checked while this process loads and reads.
        hashing, checking = partial(folder_hash, folder, salt, skip="private"), partial(seal_warning, folder)
        with aside(hashing) as hashed, aside(checking) as seal:
            if known is None:
                import_module("vhsite.report.run_pages")
            # Taken before the run is read: whatever a writer adds meanwhile makes the next build look again.
            inputs = hashed()
            if known and known.inputs == inputs and self._intact(known):
                return known
            output, card = self._write(folder, seal)
        pages, shared = output.pages, sorted(output.shared)
        outputs, size = sizes_hash(pages), sum(pages.values())
        return BuiltRun(inputs=inputs, outputs=outputs, files=len(pages), size=size, shared=shared, card=card)

    def _intact(self, run: BuiltRun) -> bool:
        files = files_under(self.site.path / "runs" / run.card.id, prefix=f"runs/{run.card.id}/")
        whole = sizes_hash({name: entry.stat().st_size for name, entry in files}) == run.outputs
        return whole and all((self.site.path / name).is_file() for name in run.shared)

    def _write(self, folder: Path, seal: Callable[[], str | None]) -> tuple[SiteWriter, RunCard]:
        """Write a run's pages, or the one page which says that it cannot be read."""
        from vhsite.report.pages.context import RunContext
        from vhsite.report.privacy import PublicRun, describe
        from vhsite.report.run_pages import write_run

        output, run = SiteWriter(self.site), None
        try:
            run = PublicRun(folder, include_private=self.options.include_private)
            run.id, run.seal = folder.name, seal()  # A linked folder goes by the link's own name.
            return output, write_run(RunContext(run, output, self.options), self.workers, self.progress)
        except (VhsiteError, LookupError, ValueError, ArithmeticError) as error:
            refused = isinstance(error, DamagedRun) or (run is None and isinstance(error, VhsiteError))
            # Edited records can each be valid and still not fit together. With a whole seal, the error is ours.
            if isinstance(error, InfrastructureError) or not (refused or seal_warning(folder)):
                error.add_note(f"The pages of run '{folder.name}' could not be made, so the site was left as it was.")
                raise
            cause = f"its seal is broken, and its records could not be used: {type(error).__name__}: "
            problem = ("" if refused else cause) + describe(error, folder)
        shutil.rmtree(self.site.staging / "runs" / folder.name, ignore_errors=True)
        output, card = SiteWriter(self.site), RunCard(id=folder.name, markup="", problems=[problem])
        output.write(f"runs/{folder.name}/index.html", render_page("unreadable.html", card=card, root="../../"))
        return output, card
