"""The hook for added metrics: how one is declared, what it is given, and how `--metrics` finds and measures it."""

from __future__ import annotations

import inspect
import io
import math
import re
import runpy
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, SupportsFloat, TypeVar

from PIL import Image

from vhsite.errors import InfrastructureError, UsageError, VhsiteError
from vhsite.redaction import without_paths
from vhsite.store.files import sha256
from vhsite.store.pictures import png_bytes
from vhsite.store.reader import MANIFEST
from vhsite.store.rows import FIELDS
from vhsite.store.scores import Graded, Measure, Metric

if TYPE_CHECKING:
    from vhsite.page.outside import Outside
    from vhsite.page.page import Page
    from vhsite.source.source import Original

Function = Callable[["Sample"], object]
F = TypeVar("F", bound=Function)

BUILT_IN = {"design2code": "vhsite.score.design2code"}
_DECLARED = "vhsite_metrics"
"""The attribute in which a function lists the metrics that it measures."""
_FORMS = f"Give {', '.join(BUILT_IN)}, a Python file or an installed module."
_OF_A_PAGE = ("reward", "findings", "losses", "notes", "render", "weights", "items", "questions", "reasons", "choices")
_TAKEN = {*FIELDS, *_OF_A_PAGE, "diagnostics", "doubts", "fetched", "unloaded", "candidate", "processed_input"}
_BLANK = b"<!DOCTYPE html><html><body></body></html>"
_DIGITS = 6
_LONGEST_REASON = 300


class Unavailable(Exception):
    """Raised or returned by a metric that has no value for a page. Its text is the reason that readers see."""


@dataclass(frozen=True)
class Sample:
    """One page and its case, as a metric gets them."""

    _page: Page = field(repr=False)
    _png: bytes = field(repr=False)
    _original: Original = field(repr=False)
    _outside: Outside = field(repr=False)

    @property
    def case(self) -> str:
        """The case's name."""
        return self._original.record.name

    @property
    def html(self) -> str:
        """The page's HTML, without the reply around it."""
        return self._page.html.decode(errors="replace")

    @property
    def reference(self) -> str | None:
        """The case's own HTML, if it has any."""
        reference = self._original.reference
        return reference.html.decode(errors="replace") if reference else None

    @cached_property
    def render(self) -> Image.Image:
        """The whole page, as it was drawn and scored."""
        return Image.open(io.BytesIO(self._png)).convert("RGB")

    @cached_property
    def source(self) -> Image.Image:
        """The picture that the page should look like."""
        return Image.open(io.BytesIO(self._original.png)).convert("RGB")

    def evaluate(self, function: str, *, reference: bool = False) -> Any:
        """What a JavaScript function, such as `() => document.title`, returns on the page or on the reference."""
        from vhsite import browser

        page = self._original.reference if reference else self._page
        if page is None:
            raise Unavailable("The case has no reference HTML.")
        # An error in the function would otherwise be taken for a crash of the page.
        guarded = f"() => {{ try {{ return [({function}\n)()] }} catch (error) {{ return String(error) }} }}"
        answer = browser.evaluate(page, self._original.viewport, self._outside, guarded)
        if not isinstance(answer, list):
            raise RuntimeError(answer or "The JavaScript function could not be run. Check its syntax.")
        return answer[0]


def metric(
    id: str, *, label: str = "", description: str = "", maximum: float | None = 1, version: str | None = None
) -> Callable[[F], F]:
    """Declare a function of a `Sample` as a metric that runs from 0 to `maximum`, where higher is better.

    With `maximum=None` it may be any number, and is averaged but never tested. A function that is declared several
    times returns a mapping by id. `version` is a hash of the function's file unless it is given.
    """
    if not isinstance(id, str) or not re.fullmatch(r"[a-z][a-z0-9_]{0,59}", id):
        raise UsageError('A metric needs an id of small letters, digits and _, as in @vhsite.metric("alt_text").')
    if maximum is not None and not maximum > 0:
        raise UsageError(f"The maximum of metric '{id}' must be above 0, or None.")

    def declare(function: F) -> F:
        declared = Metric(
            id=id,
            label=label or id.replace("_", " ").capitalize(),
            kind="added",
            maximum=maximum,
            description=description or (function.__doc__ or "").strip().partition("\n")[0],
            version=version or _file_hash(function),
        )
        setattr(function, _DECLARED, [declared, *getattr(function, _DECLARED, ())])
        return function

    return declare


def _file_hash(function: Function) -> str | None:
    path = Path(inspect.getfile(inspect.unwrap(function)))
    return sha256(path.read_bytes().replace(b"\r\n", b"\n"))[:8] if path.is_file() else None


class AddedMetrics:
    """The metrics that `--metrics` names."""

    def __init__(self, names: Iterable[str], beside: Sequence[Metric] = ()) -> None:
        """Each name is `design2code`, a file or a module, with `:function` to take only one. Commas part names too."""
        words = (word.strip() for name in names for word in name.split(","))
        self._functions = list(dict.fromkeys(function for word in words if word for function in _functions(word)))
        self.metrics: list[Metric] = [own for function in self._functions for own in getattr(function, _DECLARED)]
        ids = {*_TAKEN, *(own.id for own in beside)}
        labels = {"Condition", "Score", "Gate Score", "Trusted score", *(own.label for own in beside)}
        for own in self.metrics:
            if own.id in ids or re.fullmatch(r"hacks_.*|pass_at_.*|.*_reason", own.id) or own.label in labels:
                raise UsageError(f"--metrics: the id '{own.id}' or the label '{own.label}' is taken. Choose another.")
            ids.add(own.id)
            labels.add(own.label)

    def add_to(
        self, graded: Graded, page: Page | None, png: bytes | None, original: Original, outside: Outside
    ) -> Graded:
        """The grade with these metrics too. `png` is the page's picture, or None if it failed.

        A page that failed scores 0, unless a blank page would have no value either, as where a reference is lacking.
        """
        from vhsite.page.page import MAIN, Page

        if not self._functions:
            return graded
        if page and png:
            measures = self._measure(Sample(page, png, original, outside), failure=None)
        else:
            white = png_bytes(Image.new("RGB", original.viewport.size, "white"))
            blank = Sample(Page({MAIN: _BLANK}), white, original, outside)
            measures = self._measure(blank, failure=next(iter(graded.grade.notes), "The page could not be drawn."))
        return replace(graded, grade=graded.grade.replace(measures=graded.grade.measures | measures))

    def _measure(self, sample: Sample, failure: str | None) -> dict[str, Measure]:
        measures = {}
        for function in self._functions:
            declared: list[Metric] = getattr(function, _DECLARED)
            try:
                answer = function(sample)
            except InfrastructureError:
                raise
            except Exception as error:
                answer = error
            if declared[1:] and not isinstance(answer, Mapping | Exception):
                answer = TypeError("a function with several metrics returns a mapping by id")
            for own in declared:
                value = answer.get(own.id) if isinstance(answer, Mapping) else answer
                if failure and not isinstance(value, Unavailable):
                    measures[own.id] = Measure(value=0.0 if own.maximum else None, reason=failure)
                else:
                    measures[own.id] = _checked(own, value)
        return measures


def refuse_stored_code(stored: object) -> None:
    """Raise if the metrics that a run names are not all built in. The run may be anyone's, and loading one runs it."""
    names = [str(name) for name in stored] if isinstance(stored, list) else []
    words = [word for name in names for word in map(str.strip, name.split(",")) if word]
    if not all(re.sub(r":\w+$", "", word) in BUILT_IN for word in words):
        again = " ".join(f"--metrics {shlex.quote(name)}" for name in names)
        raise UsageError(
            f"The run's metrics name Python code, which is run only when you ask. If you trust it, add: {again}\n"
            "To go without it, add: --set 'evaluation.metrics=[]'"
        )


def _checked(own: Metric, value: object) -> Measure:
    if isinstance(value, Unavailable):
        reason = str(value) or "The metric gave no reason."
    elif isinstance(value, Exception):
        reason = f"The metric failed: {type(value).__name__}: {value}"
    elif not isinstance(value, SupportsFloat) or getattr(value, "shape", ()) != () or not math.isfinite(value):
        reason = f"The metric returned {value!r}, which is not a number."
    elif own.maximum is None or 0 <= round(float(value), _DIGITS) <= own.maximum:
        return Measure(value=round(float(value), _DIGITS))
    else:
        reason = f"The metric returned {float(value):g}, which is not from 0 to its maximum of {own.maximum:g}."
    return Measure(value=None, reason=without_paths(reason)[:_LONGEST_REASON])


def _functions(name: str) -> list[Function]:
    place, _, wanted = name.rpartition(":") if re.search(r":\w+$", name) else (name, "", "")
    try:
        names = _file(Path(place)) if place.endswith(".py") else vars(import_module(BUILT_IN.get(place, place)))
    except VhsiteError as error:
        raise UsageError(f"--metrics {name}: {error}") from error
    except Exception as error:
        absent = isinstance(error, ModuleNotFoundError) and f"{place}.".startswith(f"{error.name}.")
        cause = f"there is no such metric. {_FORMS}" if absent else f"it fails to load: {type(error).__name__}: {error}"
        raise UsageError(f"--metrics {name}: {cause}") from error
    found: list[Function] = [
        own for key, own in names.items() if inspect.isfunction(own) and _DECLARED in vars(own) and wanted in ("", key)
    ]
    if not found:
        raise UsageError(f"--metrics {name}: no such function is declared with @vhsite.metric(...).")
    return found


def _file(path: Path) -> Mapping[str, object]:
    path = path.expanduser().resolve()
    if not path.is_file():
        raise VhsiteError("there is no such file. Name it with --metrics, or go without: --set evaluation.metrics=[]")
    # A run names its metrics, so a run from someone else could otherwise bring code of its own.
    if any((folder / MANIFEST).is_file() and (folder / "cases").is_dir() for folder in path.parents):
        raise VhsiteError("code that lies inside a run is never run.")
    return _run(path, path.read_bytes())


@cache
def _run(path: Path, content: bytes) -> Mapping[str, object]:
    """The names that a file defines. It runs once in each process, and again when its `content` changes."""
    return runpy.run_path(str(path), run_name=f"vhsite_metric_{path.stem}")
