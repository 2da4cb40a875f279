"""A metric of your own. Try it: vhsite score devset/shop devset/shop/src.html --metrics examples/alt_text.py"""

import vhsite

NAMED = """() => [...document.querySelectorAll("img, svg")].map(
  (picture) => picture.matches("[alt], [aria-label], [aria-hidden], :has(> title)"))"""


@vhsite.metric("alt_text")
def alt_text(sample: vhsite.Sample) -> float:
    """The share of the page's pictures that have a text alternative, or are marked as decoration."""
    named: list[bool] = sample.evaluate(NAMED)
    if not named:
        raise vhsite.Unavailable("The page has no picture.")
    return sum(named) / len(named)


@vhsite.metric("kilobytes", maximum=None)
def kilobytes(sample: vhsite.Sample) -> float:
    """The size of the page's HTML."""
    return len(sample.html.encode()) / 1000
