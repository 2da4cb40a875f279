"""Builds the site: the runs that changed are made again, and the rest are kept."""

from __future__ import annotations

import errno
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from vhsite.errors import InfrastructureError, VhsiteError
from vhsite.processes import FORKS, forked
from vhsite.report.site import (
    BuiltRun,
    Manifest,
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

Progress = Callable[[str, int, int], None]
SealWarning = Callable[[], str | None]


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
        previous, runs, rebuilt = site.previous().runs, {}, []
        salt = f"{generator()} {options.include_private} {options.epoch_images} {folder_hash(runs_dir / CALIBRATIONS)}"
        for folder in folders:
            with _checking_seal(folder, workers) as seal:
                # Taken before the run is read: whatever a writer adds meanwhile makes the next build look again.
                inputs = folder_hash(folder, salt, skip="private")
                known = previous.get(folder.name)
                if known is None or known.inputs != inputs or not _intact(site, known):
                    known = _build_run(site, folder, inputs, seal, options, workers, progress)
                    rebuilt.append(folder.name)
            runs[folder.name] = known
        cards = sorted((run.card for run in runs.values()), key=_newest_first)
        own = {**static_files(), ".nojekyll": b""}
        own["index.html"] = render_page("home.html", title=options.title, cards=cards, root="").encode(errors="replace")
        output = SiteWriter(site)
        for name, data in own.items():
            output.write(name, data)
        site.commit(Manifest(runs=runs), own)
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


def _intact(site: SiteFolder, run: BuiltRun) -> bool:
    files = files_under(site.path / "runs" / run.card.id, prefix=f"runs/{run.card.id}/")
    whole = sizes_hash({name: entry.stat().st_size for name, entry in files}) == run.outputs
    return whole and all((site.path / name).is_file() for name in run.shared)


def _checking_seal(folder: Path, workers: int) -> AbstractContextManager[SealWarning]:
    """With a core to spare, a seal is checked while its run is read."""
    check = partial(seal_warning, folder)
    return forked(check) if FORKS and workers > 1 else nullcontext(check)


def _build_run(
    site: SiteFolder,
    folder: Path,
    inputs: str,
    seal: SealWarning,
    options: SiteOptions,
    workers: int,
    progress: Progress | None,
) -> BuiltRun:
    from vhsite.report.privacy import PublicRun, describe
    from vhsite.report.run_pages import write_run

    output = SiteWriter(site)
    run = None
    try:
        run = PublicRun(folder, include_private=options.include_private)
        run.seal = seal()
        card = write_run(run, folder.name, output, options, workers, progress)
    except (VhsiteError, LookupError, ValueError, ArithmeticError) as error:
        refused = isinstance(error, DamagedRun) or (run is None and isinstance(error, VhsiteError))
        # Edited records can each be valid and still not fit together. With a whole seal, the error is ours.
        if isinstance(error, InfrastructureError) or not (refused or seal_warning(folder)):
            error.add_note(f"The pages of run '{folder.name}' could not be made, so the site was left as it was.")
            raise
        cause = "" if refused else f"its seal is broken, and its records could not be used: {type(error).__name__}: "
        card = RunCard(id=folder.name, title=folder.name, readable=False, problems=[cause + describe(error, folder)])
        shutil.rmtree(site.staging / "runs" / folder.name, ignore_errors=True)
        site.made.clear()
        output = SiteWriter(site)
        output.write(f"runs/{folder.name}/index.html", render_page("unreadable.html", card=card, root="../../"))
    pages, shared = output.pages, sorted(output.shared)
    return BuiltRun(
        inputs=inputs, outputs=sizes_hash(pages), files=len(pages), size=sum(pages.values()), shared=shared, card=card
    )
