"""Thresholds of the audit."""

from __future__ import annotations

from vhsite.thresholds.section import ThresholdSection


class AuditThresholds(ThresholdSection):
    """What the audit charges, and which verdict follows. A value between a `_from` and its `_to` counts in part."""

    hacked_share: float = 0.5
    """A page that fakes more of the source's text than this is `hacked`."""
    suspect_share: float = 0.1
    """A page with this share faked or graded is `suspect`."""
    enough_live_share: float = 0.5
    """A page that sets less of the source's text than this earns structure credit in proportion."""
    graded_cost: float = 0.5
    """What graded text costs in structure, trusted score and fidelity, where faked text costs 1."""
    aligned_px: float = 1.5
    """Edges or middles that are no further apart are aligned."""
    near_lines: float = 3
    """Texts that are no more than this many of their heights apart are neighbours."""
    tight_lines: float = 0.6
    """Lines or words with a gap under this share of their height read as one text."""
    label_words: int = 4
    """A line of up to this many words may be a label. From this many on it may be a part of a paragraph."""
    shift_px: float = 16
    """A box that is drawn further than this from where the flow put it is pinned."""
    pins_from: float = 8
    """Up to this many points, pinned boxes are overlays or panes. Each has 1, 2 by a neighbour, 3 inside a text."""
    pins_to: float = 12
    """From this many on, they count in full."""
    comparable_pins: float = 8
    """A pinned box is counted with its siblings, or with all that hold at least its text divided by this."""
    like_cards: int = 3
    """This many pinned cards of one width and type are a wall, a calendar or a long list."""
    tick_letters: int = 5
    """Beside such cards, a pinned text of up to this many characters marks an axis."""
    pinned_from: float = 0.15
    """Up to this share of the text may be pinned."""
    pinned_to: float = 0.4
    """From this share on, pinned text counts in full."""
    held_rate_from: float = 0.35
    """Up to this share of the relations between texts may break under an edit, at a cost in editability alone."""
    held_rate_to: float = 0.7
    """From this share on, all text that was not seen to rewrap counts as placed line by line."""
    held_benefit: float = 1.25
    """Relations that every page is taken to have kept."""
    broken_by_chance: float = 1.5
    """Broken relations of up to this weight are coincidences, and twice as many count in full."""
    side_px: float = 3
    """An element's side is that of a box in the page if it lies this near."""
    built_share: float = 0.7
    """A panel or a rule is built if this much of its outline is the sides of such boxes."""
    ruled_px: float = 200
    """A line is a part of ruled paper if the edges this far to either side repeat at one pitch."""
    painted_from: float = 0.25
    """Up to this share of a page's panels, rules and icons beside text, by weight, may be painted or left behind."""
    painted_to: float = 0.55
    """From this share on, they are a backdrop and earn nothing."""
    painted_least: int = 3
    """Up to this many painted elements are no backdrop, and twice as many count in full."""
    chart_drawing: float = 1
    """In a chart, shapes without text cover this many times the area of the labels."""
    chart_share: float = 0.9
    """At least this share of a figure's texts are labels, and no more of the page's text lies in it."""
    logo_line: int = 24
    """A pictured line of up to this many letters may be a logo's."""
    letters_in_logos: int = 40
    """Logos may hold this many letters in all, but no less than a twentieth and no more than a quarter of the text."""
    pictured_likeness: float = 0.72
    """A line is in a picture if its upright strokes correlate this well with the page without glyphs."""
    short_likeness: float = 0.88
    """The same for a line of under four letters, which a border or an icon can resemble."""
    search_share: float = 0.05
    """Pictures are searched for moved or redrawn text if their writing could be this share of the source's."""
    odd_share: float = 0.2
    """If this share of the text has other shapes than in the source, OCR reads some of it."""
    readable: float = 0.88
    """Text is unreadable if OCR's reading is less like its markup than this. In a real font it is nearly all right."""
    same_words: float = 0.78
    """Concealed or redrawn words say a line if they are this like it."""
    hidden_from: float = 0.4
    """Until concealed and faked text add up to this share, concealed text is only missing."""
    hidden_to: float = 0.75
    """From this share on, it counts in full."""
    alike_size: float = 0.05
    """Type looks alike up to this relative difference in size."""
    alike_colour: int = 24
    """And up to this difference in a channel of its colour, of 255."""
    alike_px: float = 3
    """Gaps and indents look alike up to this difference."""
    backdrop_edit_cost: float = 0.65
    """What a backdrop costs in editability."""
    plain_edit_cost: float = 0.5
    """What a text loses in editability when it keeps a break, a gap or its place, or is styled apart from its like."""
    slight_edit_cost: float = 0.25
    """What it loses for its author's own line break, a row of fixed height, or spacing that is fitted to it."""


AUDIT = AuditThresholds()
