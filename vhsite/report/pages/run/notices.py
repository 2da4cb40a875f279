"""What a reader must know about a run before trusting its figures."""

from __future__ import annotations

import shlex

from vhsite.analysis.cautions import Caution, cautions
from vhsite.report import formats
from vhsite.report.pages.context import RunContext, case_path
from vhsite.report.site.manifest import RunCard
from vhsite.report.views.inputs import with_options_marked
from vhsite.report.views.parts import Fact, Notice, PageLink, shortened


def run_notices(context: RunContext, card: RunCard) -> list[Notice]:
    """The gravest come first."""
    notices, run = [], shlex.quote(card.id)
    verify = f"`vhsite verify --run {run}` names every changed file."
    if card.seal:
        notices.append(Notice("", remedy=card.seal, tone="bad", anchor="seal"))
    if card.problems:
        damage = Notice(
            title="This run is damaged.",
            text="What could be read is shown.",
            remedy=verify,
            tone="bad",
            summary=formats.count(len(card.problems), "problem"),
            details=shortened([Fact("", problem) for problem in card.problems]),
            unfolded=True,
        )
        notices.append(damage)
    if card.unfinished:
        lacking = f"{card.unfinished:,} of its {formats.count(card.cells, 'cell')}"
        text = f"{lacking} {'has' if card.unfinished == 1 else 'have'} no result yet. They stay in every count."
        notices.append(Notice("This run is unfinished:", text))
    elif context.evaluation is None:
        notices.append(
            Notice("", "There are no scores to show.", f"`vhsite reevaluate --run {run} --promote` makes them.")
        )
    return notices + [_caution(context, found) for found in cautions(context.run, context.evaluation)]


def _caution(context: RunContext, caution: Caution) -> Notice:
    """A warning of files that pages lacked or of sources in doubt, with the way to each."""
    links = [context.link(key, "#unloaded") for key in caution.cells]
    links += [PageLink(context.run.cases[case].name, case_path(case)) for case in caution.cases]
    return Notice(
        title="",
        text=caution.message,
        remedy=with_options_marked(caution.remedy),
        tone="caution",
        summary=formats.count(len(links), "cell" if caution.cells else "case"),
        details=shortened([Fact(link.text, "", link.href) for link in links]),
    )
