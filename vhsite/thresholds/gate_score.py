"""Thresholds of the Gate Score's canvas, text geometry and visual parts, and of repair."""

from __future__ import annotations

from vhsite.thresholds.section import ThresholdSection


class CanvasThresholds(ThresholdSection):
    """When a page has the source's size."""

    canvas_px: float = 12.0
    """How far its width or height may be off."""
    canvas_share: float = 0.02
    """The same as a share of the source's side. The larger allowance holds."""
    cut_off_share: float = 0.05
    """The share of the source's text that may lie beyond the page's edge before its size counts as forced."""


class GeometryThresholds(ThresholdSection):
    """When a page's words pass for a line of the source."""

    position_px: float = 12.0
    """How far they may be from its place, along the line and across it."""
    length_share: float = 0.15
    """How far their length may be off, if that is more than `position_px`."""
    thickness_share: float = 0.35
    """How far their thickness may be off."""
    thickness_px: float = 4.0
    """The same in pixels. The larger allowance holds."""
    edits_exact: float = 0.05
    """The share of letters that may differ when the line comes from a reference or a PDF."""
    edits_read: float = 0.10
    """The same when OCR or a model read it."""
    similar_text: float = 0.5
    """Less alike than this, words are some other text rather than a wrong copy of the line."""
    hyphenated_letters: int = 12
    """A line of this many letters may begin or end inside a word."""
    full_line_share: float = 0.7
    """Each line of a paragraph but the last fills at least this share of its width."""
    full_line_heights: float = 6.0
    """It is also at least this many times as long as it is thick."""
    least_leading: float = 0.7
    """The next line of its paragraph lies at least this many thicknesses lower."""
    free_surplus: float = 0.10
    """Text that the source lacks is free up to this share of the source's letters."""


class ProbeThresholds(ThresholdSection):
    """When a page answers a visual probe as the source does."""

    probe_px: int = 16
    """How far a feature may be from its place."""
    probe_drift: float = 0.04
    """How much further up or down it may be, as a share of its depth on the page."""
    probe_drift_px: int = 64
    """The most that this drift adds."""
    probe_size_share: float = 0.15
    """Its far side may be off by this share of its size besides."""
    probe_share: float = 0.15
    """The most of its credit that a fault of its look may cost, as fidelity counts it."""
    probe_invented: float = 300.0
    """An invented shape is large from this weight on: a card, or a picture of 100 x 100 px."""
    probed_boxes: int = 8
    """The most boxes that are asked about."""
    probed_rules: int = 4
    """The most rules that are asked about."""
    probed_icons: int = 4
    """The most icons that are asked about."""
    probed_pictures: int = 4
    """The most pictures that are asked about."""
    probed_lines: int = 8
    """The most lines of text that are asked about."""
    probed_bands: int = 4
    """The page's height is searched for invented shapes in this many bands."""


class ScreeningThresholds(ThresholdSection):
    """What is taken out of a render before a judge sees it."""

    judged_oversize: int = 2
    """A judge sees no more of a page than this many times the source's width and height."""
    screened_letters: int = 4
    """Words in a picture are screened from this many letters on. Anything shorter is as likely an icon."""
    screened_likeness: int = 80
    """The least similarity, of 100, at which words in a picture count as the source's own."""


class RepairThresholds(ThresholdSection):
    """When a starting page has something to repair."""

    least_distance: float = 0.01
    """A start whose fidelity is closer to 1 than this is already right."""


CANVAS = CanvasThresholds()
GEOMETRY = GeometryThresholds()
PROBES = ProbeThresholds()
SCREENING = ScreeningThresholds()
REPAIR = RepairThresholds()
