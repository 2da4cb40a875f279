"""Says where the page's words for a line are not the source's: other, missing or added words, letters and signs.

A reading proposes and the pictures decide. Where the fonts are alike, words that look the same are right whatever
OCR read, and words that look different are wrong though they agree with it.
"""

from __future__ import annotations

import numpy as np
from rapidfuzz.distance import Indel

from vhsite.primitives.captures import Pixels
from vhsite.primitives.pixels import Mask, find_ink, window
from vhsite.primitives.text import is_right_to_left, joined, key_of
from vhsite.score.matching import wording
from vhsite.score.matching.faults import Pair, quoted, ramp
from vhsite.score.matching.text_pair import TextPair
from vhsite.score.matching.words import Row
from vhsite.source.alphabet import is_unreadable
from vhsite.source.banks import Line
from vhsite.store.base import Box
from vhsite.thresholds.comparison import COSTS, FINDING, MATCHING, SEEING


def judge_reading(pair: Pair, line: Line, text: str, *, read: bool) -> None:
    """Charge a pair by its wording alone, where the pictures cannot be laid over each other."""
    said = wording.compare(line.text, text, read=read, doubts=line.doubts)
    if said.problem:
        lost = max(COSTS.cost_wrong_word, COSTS.cost_other_text * _unrelated(said.similarity))
        pair.charge("wrong text", lost, f"reads {quoted(text)}")


def judge_wording(both: TextPair) -> bool:
    """Charge the words that are wrong. Returns whether so much differs that their look cannot be compared."""
    seen = both.seen
    is_reworded = _judge_as_picture(both) if both.unread or seen.with_icons else _judge_spelling(both)
    for text, box in seen.dropped:
        charge_dropped(both.pair, text, box)
    if seen.added:
        around = Box.around(seen.source.boxes[seen.added[0][2] - 1 : seen.added[-1][2] + 1])
        charge_added(both.pair, [(text, box) for text, box, _ in seen.added], around)
    return is_reworded


def charge_dropped(pair: Pair, text: str, box: Box) -> None:
    """Charge words or signs within a line that the page lacks. `box` is theirs on the source."""
    assert pair.source
    lost = _cost_of(text, max(box[2:]) / max(pair.source.box[2:]))
    pair.charge("wrong text", lost, f"lacks {quoted(text) if text else 'a mark'}").expected = box


def charge_added(pair: Pair, words: Row, place: Box) -> None:
    """Charge words or signs within a line that the source lacks. `place` is where it would have them."""
    assert pair.source
    texts, boxes = zip(*words, strict=True)
    text, surplus = joined(list(texts)), sum(max(box[2:]) for box in boxes)
    lost = _cost_of(text, surplus / (surplus + max(pair.source.box[2:])))
    fault = pair.charge("wrong text", lost, f"has {quoted(text)}, which the source's lacks")
    fault.expected, fault.actual = place, Box.around(boxes)


def charge_lacking_end(pair: Pair, text: str, box: Box, page: Pixels, there: Box) -> None:
    """Charge a line's start or end that has no words. A character or two may be an icon that the page draws `there`."""
    assert pair.source
    is_short, patch = len(key_of(text).letters) <= SEEING.icon_letters, page[window(there)]
    if is_short and patch.size and np.ptp(patch, axis=(0, 1)).max() >= FINDING.mark_contrast:
        return
    end = "start" if box.x - pair.source.box.x < pair.source.box.right - box.right else "end"
    said = f"lacks the mark at its {end}" if is_short else f"lacks {quoted(text.strip())}"
    pair.charge("missing text", box.width / pair.source.box.width, said, "part").expected = box


def _cost_of(text: str, share: float) -> float:
    """Of words that only one side has, and that make this share of the line."""
    if not key_of(text).letters:
        return COSTS.cost_slip
    return COSTS.cost_wrong_word + (COSTS.cost_other_text - COSTS.cost_wrong_word) * share


def _judge_as_picture(both: TextPair) -> bool:
    """Writing that nothing can read is compared by its shapes. Returns whether it is other writing."""
    unlike = ramp(both.seen.typical, SEEING.other_font, SEEING.other_writing)
    if both.seen.with_icons:
        both.charge("wrong icon", COSTS.cost_slip * unlike, "has other marks beside its words")
    else:
        said = "does not have the shapes of the source's writing"
        both.charge("wrong text", COSTS.cost_other_text * unlike * both.part**COSTS.part_power, said)
    return unlike > 0


def _judge_spelling(both: TextPair) -> bool:
    """The words that both sides have in some form. Returns whether much of them differs."""
    seen, line = both.seen, both.line
    head, tail = seen.lacking
    text = joined(seen.texts) if seen.dropped or seen.added else both.text
    wanted = wording.without(line.text[head : len(line.text) - tail], [words for words, _ in seen.dropped], text)
    said = wording.compare(wanted, text, read=both.read, doubts=[at - head for at in line.doubts])
    respelt, recased, wrong = _wrong_words(both, wanted, text, is_sure=said.problem is not None)
    if wrong.any():
        lost = COSTS.cost_wrong_word if (respelt | recased).any() else COSTS.cost_slip
        if respelt.any():
            unlike = both.part * float(both.shares[wrong].sum()) * _unrelated(1 - both.part * (1 - said.similarity))
            lost += (COSTS.cost_other_text - lost) * unlike**COSTS.part_power
        first, last = np.flatnonzero(wrong)[[0, -1]]
        sentence = _difference(wanted, text)
        sentence = sentence or f"is not what the source shows at {quoted(joined(seen.texts[first : last + 1]))}"
        both.charge("wrong text", lost, sentence, "case" if recased.any() and not respelt.any() else "", words=wrong)
    elif both.part == 1 or both.letters.sum() > SEEING.icon_letters:
        lost = COSTS.cost_other_text * ramp(seen.typical, SEEING.odd_font, SEEING.no_writing)
        kind = "wrong text" if seen.typical > SEEING.other_writing else "typeface"
        lost *= both.part**COSTS.part_power if kind == "wrong text" else 1
        sentence = "has letters of quite other shapes than the source's"
        if kind == "wrong text" and key_of(wanted).letters != key_of(text).letters:
            sentence = _difference(wanted, text) or sentence
        both.charge(kind, lost, sentence, "shapes")
    changed = wrong if both.part < 1 else respelt | recased
    return bool(both.shares[changed].sum() > SEEING.reworded_share) or seen.typical > SEEING.odd_font


def _difference(wanted: str, text: str) -> str:
    """Says where two texts differ. It is empty if they do not."""
    ours, theirs = wording.around_difference(wanted, text)
    return f"has {quoted(theirs)} where the source has {quoted(ours)}" if ours and ours != theirs else ""


def _wrong_words(both: TextPair, wanted: str, text: str, *, is_sure: bool) -> tuple[Mask, Mask, Mask]:
    """The words with other letters, those with another case, and all that are wrong in any way.

    `is_sure` says that the reading of the source differs from the page's text by more than OCR's usual errors.
    """
    seen = both.seen
    edits = wording.disputes(wanted, seen.texts, read=both.read)
    respelt = edits.letters > 0
    if is_right_to_left(text):
        edits = wording.disputes(text, seen.texts, read=False)
        respelt[:] = is_sure and not wording.same_in_any_order(wanted, text)
    # Beside words that are copies the font is the same, and less of a mismatch tells.
    font, same = seen.typical, SEEING.same_letter
    if both.part < 1:
        font, same = min(font, SEEING.same_font), SEEING.same_digit
        is_sure = is_sure and _has_other_digit(wanted, text)
    is_alike = font <= SEEING.same_font
    differs = seen.worst > min(same + SEEING.font_noise * font, SEEING.other_letter)
    is_plain = (seen.worst > SEEING.other_letter) & (font <= SEEING.plain_font)
    recased, resized = (edits.cases > 0) & ~respelt, (edits.initials > 0) & ~respelt
    repunctuated = (edits.signs > 0) & ~respelt
    if both.read:
        if _has_unread_letters(both, wanted, text, respelt):
            respelt &= is_alike
        is_believed = is_sure and (not is_alike or seen.worst[respelt].max(initial=0) > SEEING.same_digit)
        # OCR leaves out the letters that it cannot produce, or reads them as others.
        differs &= is_alike | np.array([not any(map(is_unreadable, word)) for word in seen.texts])
        respelt &= (differs & (is_alike | is_plain | (edits.letters > 1))) | is_believed
        is_shown = differs & (is_alike | is_plain | ((resized & differs).sum() > 1))
        for at in np.flatnonzero(resized & ~is_shown).tolist():
            resized[at] = _has_other_initial(both, at)
    if both.part < 1:
        differs = seen.worst > same
    recased = resized | (recased & (differs | (both.shares[recased].sum() > 1 / 2 and not is_alike)))
    # In another font, a sign that only one side has may belong to the line before or after.
    is_swapped = is_plain & (len(wanted) == len(text))
    wrong = respelt | recased | (repunctuated & differs & (is_alike | is_swapped))
    if both.read and seen.typical <= SEEING.same_font / 2:
        wrong |= seen.worst > SEEING.other_letter
    return respelt, recased, wrong


def _has_unread_letters(both: TextPair, wanted: str, text: str, words: Mask) -> bool:
    """Whether the reading only lacks letters of some words, for which the source has room. OCR skips tight letters."""
    ours, theirs = key_of(wanted).letters, key_of(text).letters
    more = len(theirs) - len(ours)
    growth = more / max(1, both.letters[words].sum())
    if growth < SEEING.telling_growth or words.all() or not words.any() or Indel.distance(ours, theirs) != more:
        return False
    drawn, shown = both.seen.page.sums.length, both.seen.source.sums.length
    wider = drawn[words].sum() / shown[words].sum() / (drawn[~words].sum() / shown[~words].sum())
    return bool(wider - 1 < growth / 2)


def _has_other_digit(wanted: str, text: str) -> bool:
    """Whether two texts have as many digits, but not the same. OCR seldom takes one digit for another."""
    ours, theirs = ([each for each in side if each.isdigit()] for side in (wanted, text))
    return len(ours) == len(theirs) and ours != theirs


def _has_other_initial(both: TextPair, word: int) -> bool:
    """Whether a word's first letter is taller on one side. OCR cannot tell some capitals from their small letters."""
    seen = both.seen
    ours, theirs = (
        find_ink(pixels, side.boxes[word]._replace(width=both.height / 2), pad=1)
        for pixels, side in zip(both.pictures, (seen.source, seen.page), strict=True)
    )
    if not (ours and theirs) or both.line.vertical or abs(seen.wider) > SEEING.aligned_width / 2:
        return False
    lower = theirs.box.y - ours.box.y - seen.drops[word]
    return (lower if seen.texts[word][0].islower() else -lower) > SEEING.capital_share * both.height


def _unrelated(similarity: float) -> float:
    """0 for the same text, and 1 for one that is no more alike than chance makes it."""
    return ramp(1 - similarity, 0, 1 - MATCHING.unrelated_similarity)
