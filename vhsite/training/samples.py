"""Makes training samples of scored epochs: a conversation each, or a better page paired with a worse one."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vhsite.harness.protocols import Case
from vhsite.page import outside
from vhsite.page.page import MAIN
from vhsite.store.cells import Artifact
from vhsite.store.files import inside, read_stored
from vhsite.tasks.image_to_code.agent.workbench import single_call_prompt
from vhsite.textio import decode
from vhsite.training.epochs import FIDELITY, ScoredEpoch, TrainingFilters
from vhsite.training.transcripts import Chat, pictures_of, read_chats

MARGIN_SHARE = 0.05
"""The default margin, as a share of the metric's scale."""
LACKS_FILES = "the files that a page uses, which a reply cannot hold (--self-contained leaves such pages out)"
Sample = dict[str, Any]
"""A line of the export. Its `images` are still the paths of the files behind its placeholders."""


def message_samples(
    epochs: Iterable[ScoredEpoch], filters: TrainingFilters, left_out: Counter[str]
) -> Iterator[Sample]:
    seen = set()
    for scored in epochs:
        transcript = scored.run.transcript_path(scored.cell.key, scored.epoch.attempt)
        if reason := _why_no_transcript(scored, transcript) or filters.objection(scored):
            left_out[reason] += 1
            continue
        origin = scored.run.origin_of(scored.cell)
        conversation = (origin.created, origin.key, scored.epoch.number)
        if conversation in seen:
            left_out["a copy of an epoch that another run gave"] += 1
            continue
        seen.add(conversation)
        pictures = pictures_of(scored.run, scored.cell)
        chats = [chat for chat in read_chats(transcript, scored.epoch.number, pictures.get) if chat.answered]
        if not chats:
            left_out["no reply from a model"] += 1
        yield from (_conversation(scored, chat) for chat in chats)


def _why_no_transcript(scored: ScoredEpoch, transcript: Path) -> str | None:
    if scored.condition.controller in ("import", "command") and not scored.condition.model:
        return "made outside vhsite, so with no transcript"
    if scored.condition.model is None:
        return "made without a model"
    return None if transcript.is_file() else "its transcript is not in the run"


def _conversation(scored: ScoredEpoch, chat: Chat) -> Sample:
    report = scored.run.gate_report(scored.cell.key, scored.epoch.number)
    lacks = sorted(chat.lacks)
    # Only a task that the audit applies to has a fidelity.
    wanted = FIDELITY if scored.verdict else "score"
    if scored.epoch.artifact and scored.value(wanted) is None:
        lacks.append(scored.why_unmeasured(wanted))
    return {
        "simulated": scored.simulated,
        "private": scored.case.private,
        "lacks": lacks,
        "images": chat.pictures,
        "case": scored.case.name,
        "contract": scored.evaluation.record.contract.id,
        **scored.facts(),
        "repair": scored.is_repair,
        "fidelity_gain": scored.gain(FIDELITY),
        "cell_accepted": scored.cell.accepted,
        "gate_feedback": report.feedback if report else None,
        "tools": chat.tools,
        "messages": chat.messages,
    }


@dataclass(frozen=True)
class _RankedPage:
    scored: ScoredEpoch
    artifact: Artifact
    value: float

    @property
    def own_files(self) -> list[str]:
        """The files beside the page, without a component's shell and those that it fetched from the web."""
        others = (name for name in self.artifact.files if name not in (self.artifact.main, MAIN))
        return [name for name in others if not name.startswith(f"{outside.FOLDER}/")]

    def reply(self) -> list[dict[str, Any]]:
        path = inside(self.scored.run.epoch_dir(self.scored.cell.key, self.scored.epoch.number), self.artifact.main)
        html = decode(read_stored(path), path).strip()
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`{3,}", html))])
        return [
            {"role": "assistant", "content": [{"type": "text", "text": f"{fence}{path.suffix[1:]}\n{html}\n{fence}"}]}
        ]


def preference_samples(
    epochs: Iterable[ScoredEpoch], filters: TrainingFilters, left_out: Counter[str]
) -> Iterator[Sample]:
    """Each page is rejected once, against the nearest page that is better by the margin and may be chosen."""
    for pages in _by_source(epochs, filters, left_out):
        contract = pages[0].scored.evaluation.record.contract
        scale = contract.maximum if filters.metric in ("score", "trusted_score") else 1.0
        margin = MARGIN_SHARE * scale if filters.margin is None else filters.margin
        eligible = [page for page in pages if not _why_not_chosen(page, filters)]
        pairs = []
        for rejected in pages:
            nearest = bisect_right(eligible, round(rejected.value + margin, 9), key=lambda page: page.value)
            pairs += [(chosen, rejected) for chosen in eligible[nearest : nearest + 1]]
        used = {id(page) for pair in pairs for page in pair}
        for page in pages:
            if id(page) not in used:
                left_out[_why_not_chosen(page, filters) or f"no page to pair it with past {margin:g}"] += 1
        yield from (_pair(chosen, rejected, filters.metric) for chosen, rejected in pairs)


def _by_source(
    epochs: Iterable[ScoredEpoch], filters: TrainingFilters, left_out: Counter[str]
) -> list[list[_RankedPage]]:
    """The distinct pages of each source under each contract, worst first."""
    groups: dict[tuple[str, str, bool], dict[str, _RankedPage]] = {}
    for scored in epochs:
        page = _ranked(scored, filters)
        if isinstance(page, str):
            left_out[page] += 1
            continue
        source = (scored.case.sha256, scored.evaluation.record.contract.id, scored.evaluation.record.simulated)
        group = groups.setdefault(source, {})
        twin = group.get(page.artifact.version)
        if twin:
            left_out["the same page as another"] += 1
        if not twin or _why_not_chosen(twin, filters):
            group[page.artifact.version] = page
    return [sorted(group.values(), key=lambda page: page.value) for group in groups.values()]


def _ranked(scored: ScoredEpoch, filters: TrainingFilters) -> _RankedPage | str:
    """The epoch's page, or why it can be on neither side."""
    artifact, value = scored.epoch.artifact, scored.value(filters.metric)
    if artifact is None or artifact.fault == "page_too_large":
        return "no page"
    if value is None:
        return scored.why_unmeasured(filters.metric)
    if scored.score and scored.score.partial:
        return "only a partial score"
    page = _RankedPage(scored, artifact, value)
    return "a page that uses files beside it" if filters.self_contained and page.own_files else page


def _why_not_chosen(page: _RankedPage, filters: TrainingFilters) -> str | None:
    if page.scored.verdict != "clean":
        return "not clean, and with no better page to lose to"
    if page.scored.epoch.ended == "cut_off":
        return "cut off, and with no better page to lose to"
    return filters.objection(page.scored)


def _pair(chosen: _RankedPage, rejected: _RankedPage, metric: str) -> Sample:
    best, sides = chosen.scored, {"chosen": chosen, "rejected": rejected}
    system, briefing = single_call_prompt(best.run.record.experiment, Case(best.case, best.run.case_dir(best.case.id)))
    prompt = [
        {"role": "system", "content": [{"type": "text", "text": system}]},
        {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": briefing}]},
    ]
    return {
        "simulated": any(page.scored.simulated for page in sides.values()),
        "private": any(page.scored.case.private for page in sides.values()),
        "lacks": [LACKS_FILES] if chosen.own_files or rejected.own_files else [],
        "images": [inside(best.run.case_dir(best.case.id), best.case.pictures[0].path)],
        "case": best.case.name,
        "contract": best.evaluation.record.contract.id,
        "metric": metric,
        "difference": round(chosen.value - rejected.value, 6),
        **{f"{side}_{name}": value for side, page in sides.items() for name, value in page.scored.facts().items()},
        "prompt": prompt,
        **{side: page.reply() for side, page in sides.items()},
    }
