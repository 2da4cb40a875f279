"""The `model` visual bank: questions written from the source alone, and how a page answers them."""

from __future__ import annotations

import re
from collections.abc import Sequence

import PIL.Image
from pydantic import BaseModel, ConfigDict, Field, field_validator

from vhsite.primitives.pixels import common_colour
from vhsite.score.judging import simulated
from vhsite.source.asking import Asker, Declined, Unavailable, one_line
from vhsite.source.images import pixels_of
from vhsite.store.base import Record
from vhsite.store.pictures import png_bytes
from vhsite.store.scores import Question

METRIC = "visual"
DRAFTED = 12
KEPT = 8
KEPT_NO = 3
"""Places in the bank that go first to questions whose answer is no."""
LONGEST_ANSWER = 80
NOT_SHOWN = "not shown"
_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905


class Asked(Record):
    id: str
    question: str
    answer: str
    """The source's."""

    def outcome(self, answer: str | None, passed: bool | None, reason: str) -> Question:
        own = {"id": self.id, "question": self.question, "expected": self.answer}
        return Question(**own, metric=METRIC, answer=answer, passed=passed, reason=reason)


class Dropped(Record):
    question: str
    answer: str
    reason: str


class QuestionBank(Record):
    """`questions.json` among a case's frozen banks."""

    source: str
    """The SHA-256 of the picture."""
    written_by: str
    identity: str | None = None
    """Of the author's profile."""
    made_by: str | None = None
    """A hash of the code and prompts with which the model wrote it."""
    questions: list[Asked] = []
    dropped: list[Dropped] = []
    unavailable: str | None = None


class _Lenient(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    @field_validator("answer", mode="before", check_fields=False)
    @classmethod
    def _in_words(cls, value: object) -> object:
        return ("yes" if value else "no") if isinstance(value, bool) else value


class _Draft(_Lenient):
    question: str
    answer: str


class _Drafts(BaseModel):
    questions: list[_Draft] = Field(min_length=1)


class _Answer(_Lenient):
    id: str
    answer: str | None = None


class _Answers(BaseModel):
    answers: list[_Answer] = Field(min_length=1)


class _Comparison(BaseModel):
    id: str
    same: bool | None = None


class _Comparisons(BaseModel):
    pairs: list[_Comparison] = Field(min_length=1)


def write_bank(asker: Asker, source: bytes, digest: str) -> QuestionBank:
    """A question is kept only if the judge, not told its answer, passes the source on it and fails a blank page."""
    bank = QuestionBank(source=digest, written_by=asker.model, identity=asker.profile.identity_id)
    try:
        drafts = _draft(asker, source)
        on_source, on_blank = (_outcomes(asker, drafts, png) for png in (source, _blank_like(source)))
    except Unavailable as reason:
        return bank.replace(unavailable=f"No questions could be written. {reason}")
    flaws = [_flaw(*controls) for controls in zip(on_source, on_blank, strict=True)]
    sound = [draft for draft, flaw in zip(drafts, flaws, strict=True) if not flaw]
    dropped = [
        Dropped(question=draft.question, answer=draft.answer, reason=flaw)
        for draft, flaw in zip(drafts, flaws, strict=True)
        if flaw
    ]
    first = [draft for draft in sound if _plain(draft.answer) == "no"][:KEPT_NO]
    kept = sorted([*first, *(draft for draft in sound if draft not in first)][:KEPT], key=drafts.index)
    if all(_plain(draft.answer) == "yes" for draft in kept):
        left = "only questions whose answer is yes" if kept else "no question"
        return bank.replace(dropped=dropped, unavailable=f"The controls left {left}. Try again with --new-banks.")
    return bank.replace(questions=kept, dropped=dropped)


def _draft(asker: Asker, source: bytes) -> list[Asked]:
    drafts = asker.ask(
        "write_questions", {"source": source}, _Drafts, lambda: simulated.questions(source), most=DRAFTED
    ).questions
    answers = {one_line(draft.question, 300): one_line(draft.answer, LONGEST_ANSWER) for draft in drafts}
    usable = [(question, answer) for question, answer in answers.items() if question and _plain(answer)][:DRAFTED]
    return [Asked(id=f"q{n}", question=question, answer=answer) for n, (question, answer) in enumerate(usable, 1)]


def _flaw(on_source: Question, on_blank: Question) -> str | None:
    """Why its controls rule a question out, if they do."""
    if on_source.passed is None or on_blank.passed is None:
        return f"A control gave no result. {on_source.reason or on_blank.reason}"
    if not on_source.passed:
        return f"Asked again of the source, the answer was {on_source.answer!r}."
    return "A blank page passes it." if on_blank.passed else None


def _blank_like(source: bytes) -> bytes:
    pixels = pixels_of(source)
    return png_bytes(PIL.Image.new("RGB", (pixels.shape[1], pixels.shape[0]), common_colour(pixels)))


def put_questions(asker: Asker, bank: QuestionBank, render: bytes | None) -> list[Question]:
    """What became of each question. With no render, every one fails."""
    try:
        answered = _outcomes(asker, bank.questions, render) if render else _all(bank, False, "No page.")
    except Declined:
        # The same questions were answered of the source, so it is the page that the judge will not look at.
        answered = _all(bank, False, "The judge declined to answer about this page.")
    except Unavailable as reason:
        answered = _all(bank, None, str(reason))
    return [question.replace(origin=f"model: {bank.written_by}") for question in answered]


def _all(bank: QuestionBank, passed: bool | None, reason: str) -> list[Question]:
    return [asked.outcome(None, passed, reason) for asked in bank.questions]


def _outcomes(asker: Asker, questions: Sequence[Asked], png: bytes) -> list[Question]:
    """How a picture answers the questions. No call is shown both the picture and the right answers."""
    if not questions:
        return []
    wording = {asked.id: asked.question for asked in questions}
    reply = asker.ask(
        "answer_questions",
        {"page": png},
        _Answers,
        lambda: simulated.answers(png, wording),
        questions=wording,
        not_shown=NOT_SHOWN,
    )
    given = {entry.id: one_line(entry.answer or "", LONGEST_ANSWER) for entry in reply.answers}
    answers = {asked.id: given[asked.id] for asked in questions if _plain(given.get(asked.id, ""))}
    same = {asked.id: _same(asked.answer, answers[asked.id]) for asked in questions if asked.id in answers}
    unjudged = "The judge did not say whether the two answers agree."
    if open_ones := [asked for asked in questions if asked.id in same and same[asked.id] is None]:
        try:
            same |= _compare(asker, open_ones, answers)
        except Unavailable as reason:
            unjudged = f"The answers could not be compared. {reason}"
    return [
        asked.outcome(answers[asked.id], same[asked.id], unjudged if same[asked.id] is None else "")
        if asked.id in answers
        else asked.outcome(None, None, "The judge did not answer this question.")
        for asked in questions
    ]


def _compare(asker: Asker, questions: Sequence[Asked], answers: dict[str, str]) -> dict[str, bool | None]:
    pairs = [{"id": q.id, "question": q.question, "first": q.answer, "second": answers[q.id]} for q in questions]
    differing = {"pairs": [{"id": asked.id, "same": False} for asked in questions]}
    judged = asker.ask("compare_answers", {}, _Comparisons, lambda: differing, pairs=pairs)
    return {pair.id: pair.same for pair in judged.pairs if any(asked.id == pair.id for asked in questions)}


def _same(expected: str, answer: str) -> bool | None:
    """None when it takes a model to tell."""
    one, other = _plain(expected), _plain(answer)
    if one == other:
        return True
    closed = NOT_SHOWN in (one, other) or {one, other} & {"yes", "no"} or (one.isdecimal() and other.isdecimal())
    return False if closed else None


def _plain(answer: str) -> str:
    words = answer.casefold().strip(" .!\"'")
    if opening := re.match(rf"(yes|no|{NOT_SHOWN})(?:[,.;:]|\s+[-–—(])", words):
        return opening[1]
    return str(_NUMBERS.index(words)) if words in _NUMBERS else words
