"""Scores pages against sources, many at a time, for trainers and notebooks."""

from __future__ import annotations

import asyncio
import logging
import os
import threading
import warnings
import weakref
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Literal, NamedTuple, Self, TypeVar

from PIL import Image
from pydantic import JsonValue

from vhsite.errors import InfrastructureError, UsageError, VhsiteError
from vhsite.executor import TRIES, Executor
from vhsite.primitives.viewport import ColorScheme, Device
from vhsite.processes import ClusterLost, share_of_cores
from vhsite.score.page_score import (
    PageMaker,
    PageScore,
    PreparedSource,
    ScorerSettings,
    draw_early,
    load_case,
    prepare_source,
    read_for_cluster,
    score_page,
    unavailable,
    warm_up,
)
from vhsite.source.options import DrawingOptions
from vhsite.store.base import digest_of
from vhsite.store.experiment import NewCase
from vhsite.store.files import sha256, walk
from vhsite.store.pictures import encoded
from vhsite.textio import BASE64, from_base64
from vhsite.validation import validate

T = TypeVar("T")
SourceLike = str | os.PathLike[str] | bytes | Image.Image
"""The path of an image, a PDF or a case's folder; an image or a PDF as bytes or base64; or a Pillow image."""
PageLike = str | os.PathLike[str]
"""A model's reply or HTML as text, or a file or an app's folder as a `Path`. Text is never taken for a path."""
Reference = str | os.PathLike[str] | None

_PNG_MODES = ("1", "L", "LA", "P", "I;16", "RGB", "RGBA")
_LONGEST_PATH = 1024
_decoding = threading.Lock()
"""Pillow decodes an image when it is first read, which two threads must not do at once."""

GRACE_SECONDS = 60
"""What a worker has, besides the page's own time, for fetching and grading before it is taken to be stuck."""
SOURCE_SECONDS = METRIC_SECONDS = 900
PATIENCE_SECONDS = 3
"""After this long, a page no longer keeps others waiting for its core."""


class Closable(ABC):
    """Is closed at the end of `with` or `async with`."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.close)


class Scorer(Closable):
    """Scores pages with a warm browser on every core. Any thread may call it; close it when done.

        with vhsite.Scorer() as scorer:
            rewards = [result.reward for result in scorer.score_many("shot.png", replies)]

    A page that is empty, hangs or crashes gets 0. When vhsite itself fails it tries again, and then the reward is
    None. A source or a page's file that cannot be read raises `VhsiteError`.
    """

    def __init__(
        self,
        *,
        editability_weight: float = 0.0,
        timeout: float | None = 60,
        workers: int | None = None,
        scheduler: str | None = None,
        cached_sources: int = 64,
        imported: bool = False,
        metrics: Sequence[str] = (),
        truth: Literal["auto", "pdf", "dom", "ocr"] = "auto",
        viewport: str | None = None,
        scale: float | None = None,
        color_scheme: ColorScheme | None = None,
        device: Device | None = None,
        crop: str | int | None = None,
        pdf_page: int | None = None,
        assets: str | os.PathLike[str] | None = None,
        fetch_assets: bool = False,
        asset_hosts: Sequence[str] = (),
    ) -> None:
        """The arguments from `truth` on are the options of `vhsite score`.

        `reward` is fidelity x (1 - `editability_weight` x (1 - editability)). `timeout` is the seconds that each
        page may spend in the browser. `workers` is this process's share of the cores unless given; 0 works in this
        process. `scheduler` is the address of a Dask cluster to work on instead. With `imported`, a page that needs
        a script or a stylesheet that vhsite lacks has no score; leave it off in training, where that would pay.
        `metrics` are those of `--metrics`. Each becomes a field of the results, and none enters the reward.
        """
        own = {"truth": truth, "editability_weight": editability_weight, "timeout": timeout, "workers": workers}
        self.settings = validate(
            ScorerSettings, own | {"cached_sources": cached_sources, "imported": imported, "metrics": metrics}, "Scorer"
        )
        drawing: dict[str, object] = {"viewport": viewport or {}, "scale": scale}
        drawing |= {"color_scheme": color_scheme, "device": device, "crop": crop}
        fetching = {"fetch_assets": fetch_assets, "asset_hosts": asset_hosts}
        drawing["assets"] = str(Path(assets).expanduser().absolute()) if assets else None
        self.options = validate(DrawingOptions, {**drawing, **fetching, "page": pdf_page}, "Scorer")
        self._sources = Recent[PreparedSource](cached_sources)
        self._unread: dict[Future[PreparedSource], Future[NewCase] | NewCase] = {}
        """The case of each source that is still being read."""
        self._owner = os.getpid()
        self._executor = Executor(share_of_cores if workers is None else workers, scheduler, warm_up)
        self._reader = Executor(0) if scheduler else None
        """Reads files for a cluster's workers, which cannot see this disk."""
        self._end = weakref.finalize(self, _close, self._executor, self._reader)
        if scheduler:
            self._executor.survey(warm_up)

    def close(self) -> None:
        """End the workers and their browsers. A call that is under way raises `VhsiteError`."""
        self._end()

    def score(
        self,
        source: SourceLike,
        page: PageLike,
        *,
        timeout: float | None = None,
        reference: Reference = None,
        start: PageLike | None = None,
    ) -> PageScore:
        """Score one page. `reference` is the source's own HTML file, whose text is then the truth.

        `start` is the page that was to be mended. The result then has `repair`, and its reward is the gain.
        """
        return self.score_many(source, [page], timeout=timeout, reference=reference, start=start)[0]

    def score_many(
        self,
        source: SourceLike,
        pages: Iterable[PageLike],
        *,
        timeout: float | None = None,
        reference: Reference = None,
        start: PageLike | None = None,
    ) -> list[PageScore]:
        """Score pages against one source, side by side. The results keep their order."""
        return gathered(self.queue_pages(GivenSource.of(source, reference, start), _given_pages(pages), timeout))

    def score_pairs(
        self, pairs: Iterable[tuple[SourceLike, PageLike]], *, timeout: float | None = None
    ) -> list[PageScore]:
        """Score pages that each have their own source, side by side. The results keep their order."""
        return gathered(self._submit_pairs(pairs, timeout, bare=False))

    def rewards(
        self, pairs: Iterable[tuple[SourceLike, PageLike]], *, timeout: float | None = None
    ) -> list[float | None]:
        """The `reward` of each pair, without the work that only the other fields need."""
        return [result.reward for result in gathered(self._submit_pairs(pairs, timeout, bare=True))]

    async def ascore(
        self,
        source: SourceLike,
        page: PageLike,
        *,
        timeout: float | None = None,
        reference: Reference = None,
        start: PageLike | None = None,
    ) -> PageScore:
        """`score`, for async code."""
        return (await self.ascore_many(source, [page], timeout=timeout, reference=reference, start=start))[0]

    async def ascore_many(
        self,
        source: SourceLike,
        pages: Iterable[PageLike],
        *,
        timeout: float | None = None,
        reference: Reference = None,
        start: PageLike | None = None,
    ) -> list[PageScore]:
        """`score_many`, for async code."""
        return await agathered(self.queue_pages(GivenSource.of(source, reference, start), _given_pages(pages), timeout))

    # `Environment` and the reward functions work through the next four. They are not part of the public API.

    def queue_pages(
        self,
        source: GivenSource | NewCase,
        pages: Sequence[str | Path | PageMaker],
        timeout: float | None = None,
        *,
        bare: bool = False,
    ) -> list[PendingScore]:
        """Queue pages of one source. With `bare`, only their rewards are worked out."""
        self.require_open()
        if timeout is not None and not timeout > 0:
            raise UsageError(f"`timeout` is a number of seconds above 0, not {timeout!r}.")
        if not pages:
            return []

        def prepare() -> Future[PreparedSource]:
            case = self.queue_case(source) if isinstance(source, GivenSource) else source
            reading = self.queue_call(prepare_source, case, self.options, self.settings)
            self._unread[reading] = case
            reading.add_done_callback(self._unread.pop)
            return reading

        key = source.key() if isinstance(source, GivenSource) else sha256(source.record.to_bytes())
        prepared, seconds = self._sources.get(key, prepare), timeout or self.settings.timeout
        return [PendingScore(prepared, self._submit_page(prepared, page, seconds, bare)) for page in pages]

    def queue_case(self, source: GivenSource) -> Future[NewCase]:
        """The source's files as a case, whose text is not read yet."""
        self.require_open()
        given = source.file(), source.reference, source.start
        here = self._reader if any(isinstance(each, Path) for each in given) else None
        return (here or self._executor).submit(load_case, *given, self.options, limit=SOURCE_SECONDS, tries=TRIES)

    def queue_call(self, function: Callable[..., T], *arguments: object, near: Hashable = None) -> Future[T]:
        """Call a function in a worker, as `Executor.submit` does, with time enough to read a source.

        No spare worker is started for it: a slow call is mostly honest work, and each spare holds a browser.
        """
        self.require_open()
        return self._executor.submit(function, *arguments, limit=SOURCE_SECONDS, tries=TRIES, near=near)

    def require_open(self) -> None:
        if not self._end.alive:
            raise UsageError("This Scorer or Environment is closed.")
        if self._owner != os.getpid():
            raise UsageError("This Scorer or Environment belongs to another process. Make one in each process.")

    def _submit_pairs(
        self, pairs: Iterable[tuple[SourceLike, PageLike]], timeout: float | None, *, bare: bool
    ) -> list[PendingScore]:
        return [
            self.queue_pages(GivenSource.of(source), [given_page(page)], timeout, bare=bare)[0]
            for source, page in pairs
        ]

    def _submit_page(
        self, source: Future[PreparedSource], page: str | Path | PageMaker, seconds: float | None, bare: bool
    ) -> Future[PageScore]:
        given: object = page
        if self._reader and isinstance(page, Path):
            given = self._reader.submit(read_for_cluster, source, page, seconds, tries=TRIES)
        # A function may draw its page once more.
        drawings = 2 if callable(page) else 1
        return self._executor.submit(
            score_page,
            *(source, given, self._draw_early(source, page, seconds), self.options, seconds, self.settings, bare),
            limit=seconds and drawings * (seconds + GRACE_SECONDS) + METRIC_SECONDS * len(self.settings.metrics),
            patience=PATIENCE_SECONDS,
            tries=TRIES,
            near=id(source),
        )

    def _draw_early(
        self, source: Future[PreparedSource], page: str | Path | PageMaker, seconds: float | None
    ) -> Future[bytes | None] | None:
        """Draw a page on a free core while its source is read. It gives None if that fails, or has not begun by then.

        A capture is too large to send through a cluster, and a function must get the source as it is when scored.
        """
        case = self._unread.get(source)
        if case is None or callable(page) or self._reader or self._executor.capacity(waits=False) < 2:
            return None
        limit, drawn = seconds and seconds + GRACE_SECONDS, Future[bytes | None]()
        job = self._executor.submit(
            draw_early, case, page, self.options, seconds, limit=limit, patience=PATIENCE_SECONDS
        )
        job.add_done_callback(lambda _: drawn.set_result(None if job.cancelled() or job.exception() else job.result()))
        source.add_done_callback(lambda _: job.cancel())
        return drawn


class Recent(Generic[T]):
    """The futures of the latest keys. Each is started once, however many threads ask, and afresh if it failed."""

    def __init__(self, size: int) -> None:
        self._size, self._lock = size, threading.Lock()
        self._futures: OrderedDict[str, Future[T]] = OrderedDict()

    def get(self, key: str, start: Callable[[], Future[T]]) -> Future[T]:
        with self._lock:
            known = self._futures.get(key)
            if known is None or (known.done() and known.exception()):
                known = self._futures[key] = start()
            self._futures.move_to_end(key)
            if len(self._futures) > self._size:
                self._futures.popitem(last=False)
            return known


class PendingScore(NamedTuple):
    source: Future[PreparedSource]
    page: Future[PageScore]

    def result(self) -> PageScore:
        """Wait for the score. A wrong request is raised, and whatever else went wrong leaves it unavailable."""
        error = self.page.exception()
        if error is None:
            return self.page.result()
        cause = our_failure(error)
        prepared = self.source.exception() is None
        reason = f"The {'page could not be scored' if prepared else 'source could not be prepared'}. {cause}"
        # A trainer sees only None, so the reason goes to the log as well.
        logging.getLogger("vhsite").warning("No reward after %d tries. %s", TRIES, reason)
        return unavailable(self.source.result().basis if prepared else None, reason)


def our_failure(error: BaseException) -> str:
    """What went wrong on our side, in words. An error that blames the request is raised instead."""
    if isinstance(error, VhsiteError) and not isinstance(error, InfrastructureError | ClusterLost):
        raise error
    return str(error) if isinstance(error, VhsiteError) else f"{type(error).__name__}: {error}"


async def agathered(pending: Sequence[PendingScore]) -> list[PageScore]:
    await asyncio.gather(*(asyncio.wrap_future(each.page) for each in pending), return_exceptions=True)
    return gathered(pending)


def gathered(pending: Sequence[PendingScore]) -> list[PageScore]:
    """After an error or an interrupt, the pages that have not begun are dropped."""
    try:
        return [each.result() for each in pending]
    finally:
        for each in pending:
            each.page.cancel()


def _close(*executors: Executor | None) -> None:
    for executor in filter(None, executors):
        executor.close()


@dataclass(frozen=True)
class GivenSource:
    """A source, with its own HTML and a page to mend if the caller has those."""

    source: Path | bytes | Image.Image
    reference: Path | None
    start: Path | str | None

    @classmethod
    def of(cls, source: SourceLike, reference: Reference = None, start: PageLike | None = None) -> GivenSource:
        beside = Path(reference).absolute() if reference else None, None if start is None else given_page(start)
        if isinstance(source, str) and not os.path.exists(source) and BASE64.match(source):  # noqa: PTH110
            if (decoded := from_base64(source)) is None:
                raise VhsiteError(f"The source {source[:60]!r}... names no file, and is not base64.")
            source = decoded
        if isinstance(source, str | os.PathLike):
            return cls(Path(source).absolute(), *beside)
        if isinstance(source, bytes):
            return cls(source, *beside)
        if isinstance(source, Image.Image):
            with _decoding:
                source.load()
            return cls(source, *beside)
        raise UsageError(f"A source is a path, bytes, base64 or a Pillow image, not {type(source).__name__}.")

    def key(self) -> str:
        """Changes when the source does. Files are not read for it."""
        source = self.source
        if isinstance(source, Path):
            own: JsonValue = _stamps(source)
        elif isinstance(source, bytes):
            own = sha256(source)
        else:
            own = [sha256(source.tobytes()), repr((source.size, source.mode, source.getpalette(), _kept_info(source)))]
        pages = [_stamps(page) if isinstance(page, Path) else page for page in (self.reference, self.start)]
        return digest_of([own, *pages])

    def file(self) -> Path | bytes:
        """The source as a file, with all that a Pillow image says of its density, colours and orientation."""
        if not isinstance(self.source, Image.Image):
            return self.source
        kind = "PNG" if self.source.mode in _PNG_MODES else "TIFF"
        return encoded(self.source.copy(), kind, compress_level=1, **_kept_info(self.source))


def is_source(value: object) -> bool:
    """Whether a dataset's value can be a source, and is not a mere name such as that of the dataset."""
    if not isinstance(value, str):
        return value is not None
    return os.path.exists(value) or bool(from_base64(value))  # noqa: PTH110


def _kept_info(image: Image.Image) -> dict[str, object]:
    return {key: image.info[key] for key in ("dpi", "icc_profile", "exif", "transparency") if key in image.info}


def _stamps(path: Path) -> JsonValue:
    files = [path / name for name in walk(path)] if path.is_dir() else [path]
    states = [file.stat() for file in files if file.is_file()]
    return [os.fsencode(path).hex(), [[state.st_ino, state.st_size, state.st_mtime_ns] for state in states]]


def _given_pages(pages: Iterable[PageLike]) -> list[str | Path]:
    if isinstance(pages, str | os.PathLike):
        raise UsageError("`pages` is a list of pages. For a single page, use `score`.")
    return list(map(given_page, pages))


def given_page(page: PageLike) -> str | Path:
    """A reply that names a file must not earn that file's score, so only a path object is read from disk."""
    if isinstance(page, os.PathLike):
        return Path(page).absolute()
    if not isinstance(page, str):
        raise UsageError(f"A page is text or a pathlib.Path, not {type(page).__name__}.")
    if len(page) < _LONGEST_PATH and page.lower().endswith((".html", ".htm")) and os.path.isfile(page):  # noqa: PTH113
        warnings.warn(f"{page!r} is scored as text. To score that file, pass a pathlib.Path.", stacklevel=4)
    return page
