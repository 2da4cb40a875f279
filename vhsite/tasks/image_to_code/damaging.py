"""Makes a starting page for a repair case: the case's reference, with seeded changes that each cost fidelity."""

from __future__ import annotations

import random
from collections.abc import Iterator
from pathlib import Path

from vhsite import browser
from vhsite.errors import UsageError, VhsiteError
from vhsite.page.page import MAIN, Page
from vhsite.score.grading import compare_page
from vhsite.score.reading import read_source
from vhsite.source.source import Original, Source
from vhsite.tasks.image_to_code.calibration.changes import near_copy
from vhsite.thresholds.gate_score import REPAIR

USUAL = (
    *("word", "digit", "dropped_word", "capitals", "italic", "weight", "underline", "size", "typeface", "text_colour"),
    *("letter_spacing", "margin", "fill", "border", "corners", "shadow", "other_icon", "icon_size"),
)
"""The changes that an author might have meant, so that only a look at the source finds them."""
TELLTALE = ("no_icon", "no_picture", "other_picture", "mirrored_picture", "grey_picture")
"""Those that the markup gives away. They are used only once the others have run out."""
ROUNDS = 3
"""How often each kind is tried, for every so many changes as there are usual kinds."""
LEAST_COST = 0.002
"""The share of the page's fidelity that a change must take."""
MOST_ELEMENTS = 12
"""A change goes into a rule of the stylesheet only if that styles no more elements than this."""
COPY_SLACK = 0.02
"""How much fidelity the reference may lose by being saved without its scripts."""


def damaged(original: Original, count: int, seed: int) -> Page:
    """The reference with `count` changes, which together leave something to repair."""
    name, viewport, outside = original.record.name, original.viewport, original.outside()
    if (reference := original.reference) is None:
        raise UsageError(f"{name}: --damage needs the source's own HTML. Add an HTML file, or give --reference.")
    source = read_source(original)
    copy = near_copy(reference, "nothing", seed, viewport, outside)
    if copy is None:
        raise VhsiteError(f"{name}: the reference cannot be drawn, so it cannot be damaged.")
    page = copy.page
    whole = fidelity = _fidelity(source, page)
    if whole < _fidelity(source, reference) - COPY_SLACK:
        raise VhsiteError(f"{name}: the reference needs its scripts to look right, so it cannot be damaged.")
    made = 0
    for number, kind in enumerate(_kinds(random.Random(f"{seed} {original.version}"), count)):
        if (copy := near_copy(page, kind, f"{seed} {original.version} {number}", viewport, outside)) is None:
            continue
        changed = _blended(copy.page, page, original)
        after, last = _fidelity(source, changed), made + 1 == count
        if after < fidelity * (1 - LEAST_COST) and not (last and whole - after < REPAIR.least_distance):
            page, fidelity, made = changed, after, made + 1
        if made == count:
            return page
    raise VhsiteError(f"{name}: only {made} of {count} changes could be made that the score sees. Ask for fewer.")


def _kinds(chance: random.Random, count: int) -> Iterator[str]:
    for kinds in (USUAL, TELLTALE):
        for _ in range(ROUNDS * (1 + count // len(USUAL))):
            yield from chance.sample(kinds, len(kinds))


def _blended(changed: Page, before: Page, original: Original) -> Page:
    """The changed page with its change in the stylesheet. Otherwise, to strip `style` attributes would mend it."""
    function = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
    arguments = before.html.decode(), MOST_ELEMENTS
    html = browser.evaluate(changed, original.viewport, original.outside(), function, *arguments)
    return Page(changed.files | {MAIN: html.encode()}) if html else changed


def _fidelity(source: Source, page: Page) -> float:
    comparison = compare_page(source, page, explain=False)
    return 0.0 if comparison.capture.render.fault else comparison.fidelity.value
