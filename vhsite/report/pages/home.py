"""The home page, which lists the runs, and the page of a run that cannot be read."""

from __future__ import annotations

from typing import NamedTuple
from urllib.parse import quote

from vhsite.report import formats
from vhsite.report.site.environment import render_page
from vhsite.report.site.manifest import RunCard
from vhsite.report.views.parts import Flag, PageLink, RangePlot, flag, range_plot

LEADERS_SHOWN = 3


class LeaderRow(NamedTuple):
    name: str
    tags: list[Flag]
    plot: RangePlot
    mean: str
    cells: str


class RunListing(NamedTuple):
    eyebrow: str
    link: PageLink
    flags: list[Flag]
    answer: str
    size: str
    thumbnails: list[str]
    ranked_by: str
    leaders: list[LeaderRow]


class HomePage(NamedTuple):
    title: str
    lede: str
    runs: list[RunListing]


class UnreadablePage(NamedTuple):
    run_id: str
    problem: str


def home_page(title: str, cards: list[RunCard]) -> str:
    lede = "There are no runs yet. Make one with `vhsite run`."
    if cards:
        lede = f"{formats.count(len(cards), 'run')}, newest first. Every score leads to the evidence behind it."
    return render_page("home.html", HomePage(title, lede, [_listing(card) for card in cards]), root="")


def unreadable_page(card: RunCard) -> str:
    return render_page("unreadable.html", UnreadablePage(card.id, card.problems[0]), root="../../")


def size_text(card: RunCard) -> str:
    counts = {"case": card.cases, "condition": card.conditions, "cell": card.cells}
    return formats.joined(*(formats.count(count, noun) for noun, count in counts.items()))


def _listing(card: RunCard) -> RunListing:
    link = PageLink(card.title, f"runs/{quote(card.id, errors='surrogateescape')}/index.html")
    if not card.readable:
        return RunListing(card.id, link, [flag("cannot be read", "failed")], card.problems[0], "", [], "", [])
    return RunListing(
        eyebrow=formats.joined(card.id, card.created and formats.date(card.created), formats.words(card.task)),
        link=link,
        flags=_flags(card),
        answer=card.answer,
        size=formats.joined(size_text(card), card.contract and f"contract {card.contract}"),
        thumbnails=card.thumbnails,
        ranked_by=f"{card.ranked_by}, 0 to {card.maximum:g}",
        leaders=[] if card.decision else _leaders(card),
    )


def _flags(card: RunCard) -> list[Flag]:
    flags = [
        (card.simulated, flag("simulated")),
        (card.seal is not None, flag("seal broken", "failed")),
        (bool(card.problems), flag("damaged", "failed")),
        (card.unfinished > 0, flag(f"{formats.count(card.unfinished, 'cell')} unfinished", "unavailable")),
        (card.imported, Flag("imported")),
        (card.decision is not None, Flag(formats.words(card.decision or ""))),
    ]
    return [mark for applies, mark in flags if applies]


def _leaders(card: RunCard) -> list[LeaderRow]:
    return [
        LeaderRow(
            name=standing.name,
            tags=[] if standing.role == "treatment" else [Flag(standing.role)],
            plot=range_plot(standing.mean, standing.low, standing.high, card.maximum),
            mean=formats.number(standing.mean, formats.digits_for(card.maximum)),
            cells=f"{standing.scored}/{standing.cells} cells",
        )
        for standing in card.standings[:LEADERS_SHOWN]
    ]
