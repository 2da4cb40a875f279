"""Thresholds of the comparison: how elements are found, matched and judged."""

from __future__ import annotations

from vhsite.thresholds.section import ThresholdSection


class FindingThresholds(ThresholdSection):
    """How the elements of a picture are found."""

    edge_step: int = 4
    """Colours within 3 px that differ by more than this, of 255, make an edge."""
    ringing_share: float = 0.2
    """Beside an edge, a ripple of up to this share of its contrast is an effect of resampling or JPEG."""
    ripple_px: int = 6
    """Within this distance of a strong edge, a faint one is taken for a ripple."""
    ripple_share: float = 0.08
    """Faint is this share of the strong one's contrast."""
    text_margin_px: int = 2
    """No edge is looked for this near to text."""
    text_halo_px: int = 3
    """Nor any icon this near."""
    underline_depth: float = 0.33
    """A line up to this share of a text's height below it is its underline."""
    box_least_px: int = 3
    """The least side of a flat area."""
    box_least_area: int = 100
    """Its least area."""
    fill_samples: int = 150
    """Its colour is taken at about this many points."""
    bare_share: float = 0.12
    """At least this share of it must be free of text, unless it is a box on another colour."""
    box_hull_share: float = 0.92
    """It is a box if its hull fills this share of a rounded rectangle."""
    box_filled_share: float = 0.75
    """And if its outline holds this share."""
    calm_share: float = 0.6
    """Any other flat area is a ground if this share of it has no grain, and it holds text or is wide."""
    ground_share: float = 0.02
    """It is wide from this share of the picture on."""
    divider_px: int = 5
    """Boxes of one fill that are no further apart are one box with a rule."""
    border_px: int = 5
    """The thickest border."""
    outline_px: int = 3
    """Edges this near to a box's side are its outline."""
    inside_px: int = 6
    """A box's side is examined from this far inside it."""
    outside_px: int = 14
    """To this far outside it."""
    side_samples: int = 9
    """At so many points along its middle half."""
    rule_least_px: int = 33
    """The shortest rule."""
    rule_contrast: int = 6
    """A rule stands out by more than this, of 255."""
    rule_most_px: int = 9
    """A rule, with its edges, is thinner than this."""
    mark_gap_px: int = 5
    """Marks that are nearer than this are one icon or picture."""
    mark_least_px: int = 7
    """The least length of an icon, with its edges."""
    speck_px: int = 8
    """An icon thinner than this, such as a bullet or a dash, has too few pixels for its shape to be judged."""
    mark_contrast: int = 28
    """Its least contrast, of 255."""
    picture_px: int = 40
    """A mark with both sides this long is a picture. A smaller flat area without text is part of an icon."""
    strip_lengths: float = 8.0
    """A longer mark that is this many times as long as it is thick is a strip, and counts as a rule."""
    solid_share: float = 0.5
    """A picture that fills this share of its box may be faint."""
    rim_px: int = 8
    """A picture has something further than this from its box's sides. Else it is a frame or a shadow."""
    inside_share: float = 0.8
    """An element is inside another that holds this share of it."""
    drawing_px: int = 72
    """A picture with both sides this long takes in the shapes without text that overlap it."""
    drawing_overlap: float = 0.1
    """They overlap if they share this much of the smaller box."""
    drawing_growth: float = 3.0
    """No one shape may make its box more than this many times as large."""
    drawing_reach: float = 0.1
    """Unless it is solid, it also takes in smaller shapes within this share of its own side."""
    drawing_reach_px: float = 32.0
    """But none further than this."""
    photo_share: float = 0.7
    """It is solid, as a photo is, if this share of its box differs from the ground around it."""
    most_shapes: int = 800
    """Only so many flat areas, rules of each direction and marks are kept, the largest."""


FINDING = FindingThresholds()


class LetteringThresholds(ThresholdSection):
    """How a row of text is measured. A spread is the standard deviation of its ink's height, about a quarter of it."""

    uneven_share: float = 0.08
    """Its ground is uneven when this share of it differs both above and below the text."""
    lettering_margin_px: int = 4
    """It is measured this far past its ends."""
    stroke_share: float = 0.4
    """No stroke is thicker than this share of the text's height."""
    blank_share: float = 0.3
    """A column is blank with under this share of the ink nearby."""
    blank_reach: float = 1.5
    """A word ends at a blank within this many heights of where the page's words would have it end."""
    blank_pull: float = 4.0
    """A wider blank is preferred to one that is nearer by this many times the difference."""
    poor_fit: float = 0.13
    """A line whose median mismatch is over this may have an icon in its box."""
    loose_box: float = 1.2
    """Or the tips of a neighbour, if the box is this many times as high as the page's words would make it."""
    tips_share: float = 0.03
    """Such tips have at least this share of the ink of the fullest row."""
    stretches_tried: int = 3
    """So many stretches of a line are tried, when its box may hold an icon."""
    stretch_error: float = 0.33
    """Their width is within this share of the words'."""
    better_share: float = 0.75
    """Another way to lay a line is taken if its mean mismatch is under this share of the best so far."""
    line_heights: float = 1.15
    """An underline or a strike is at least this many heights of the text long."""
    line_share: float = 0.33
    """It has at least this share of the strongest ink."""
    line_excess: float = 0.12
    """And this share more than the rows beside it."""
    line_reach: float = 0.2
    """Those rows lie this share of the text's height away."""
    strike_from: float = 0.3
    """A level line below this share of the text's height strikes it out."""
    underline_from: float = 0.7
    """Below this share it is an underline."""
    under_share: float = 0.7
    """A second look finds an underline if one row is inked along this share of the words."""
    passing_heights: float = 2.5
    """A line that goes on for this many heights past them is something else."""
    underlined_share: float = 0.05
    """It is taken out before the letters are measured if it runs along this share of the row."""
    soft_px: float = 0.8
    """The blur that hides anti-aliasing and hinting from the measures of strokes."""
    most_lean: float = 0.4
    """The most that italic stems lean for each pixel of height."""
    leans_tried: int = 9
    """So many leans up to that are tried."""
    stroke_ink: float = 0.4
    """Pixels with this share of the strongest ink are strokes, when a shadow is looked for."""
    shadow_from_px: float = 1.5
    """It is looked for from this distance from them."""
    shadow_to_px: float = 3.0
    """Up to this one."""
    shadow_rank: float = 0.8
    """It may lie on one side of them, so the pixel of this rank among those counts."""
    overlay_spread_px: float = 4.0
    """Two rows are laid over each other at no larger a spread than this."""
    overlay_blur_px: float = 0.8
    """They are blurred by this much."""
    slide_spreads: float = 0.8
    """A letter may slide by this many spreads to meet its like."""
    letter_spreads: float = 2.6
    """The width that is compared at a time, in spreads: about one letter."""
    band_share: float = 0.8
    """The share of the mean ink at each height that is taken off first, since all text has it."""
    quiet_share: float = 0.1
    """Marks with less than this share of the row's mean energy, such as specks, count less."""


LETTERING = LetteringThresholds()


class MatchingThresholds(ThresholdSection):
    """How the elements of a source and of a page are paired."""

    landmark_letters: int = 5
    """A text of this many letters that each side has once is paired first, and tells how its neighbours have moved."""
    drift_neighbours: int = 3
    """An element is expected to have moved as this many paired neighbours have."""
    large_neighbour: float = 0.1
    """A neighbour counts as further away by this share of its side, since a large one says less about one spot."""
    copies_tried: int = 4
    """A text that repeats bids for this many of its nearest copies at a time."""
    runs_tried: int = 400
    """A line without a copy is looked for in so many runs of free words, the nearest."""
    starts_tried: int = 8
    """A line with other letters is tried from so many words near its expected start."""
    clusters_tried: int = 4
    """And in so many places where pieces of it cluster."""
    likenesses_tried: int = 5
    """So many of all those bid for it."""
    piece_letters: int = 5
    """The length of those pieces."""
    short_piece_letters: int = 3
    """Their length in a short line, or in a script without spaces."""
    short_line_letters: int = 16
    """A line with fewer letters is short."""
    piece_share: float = 0.25
    """A cluster has this share of the line's letters, and lies within this share of its length."""
    common_piece: int = 400
    """A piece that the page has so often says nothing."""
    column_gap: float = 2.0
    """A gap of this many heights parts two columns, when rows are read across the page's elements."""
    level_share: float = 0.4
    """Words whose middles are within this share of their height are on one level."""
    core_likelihood: float = 0.6
    """Words that lack only what may be the line's marker or icon bid this share."""
    half_reach: float = 0.08
    """A bid halves at this distance from the expected place, as a share of the page's width."""
    unrelated_similarity: float = 0.55
    """Text that is no more alike than this is other text: so much occurs by chance."""
    chance_letters: int = 3
    """A short text must be closer than that, by this many letters."""
    phrase_letters: int = 12
    """So many letters in a row are seldom shared by chance, and may be paired as a part of a line."""
    like_start: float = 0.9
    """A missing line's first words are said to be elsewhere if some text there is this like them."""
    short_letters: int = 4
    """A text with fewer letters is paired only near its expected place."""
    near_heights: float = 4.0
    """Near is within this many of its heights."""
    stand_in_size: float = 0.4
    """Other words in a line's place stand for it if they have this share of its size, or it of theirs."""
    stand_in_power: float = 4.0
    """They bid that share to this power."""
    word_heights: float = 8.0
    """A word is looked for further away by the width of those before it that differ, up to so many heights."""
    words_tried: int = 3
    """The lean of a line's stems is measured on so many words, the longest."""
    lines_sampled: int = 8
    """About so many faultless lines tell what hinting does to a page's letters. Half as many must be there."""
    most_stretches: int = 3
    """A line that differs from its copied words in more places than this is judged as a whole."""
    row_gap: float = 1.2
    """A gap of this many heights parts two rows of a page's text."""
    least_affinity: float = 0.12
    """The least affinity of two shapes that are paired. It is 1 for the same size and look in the expected place."""
    sure_affinity: float = 0.45
    """Shapes with this affinity are paired first, and tell how their neighbours have moved."""
    half_size: float = 2.0
    """Affinity halves when the factors between the widths and between the heights come to this."""
    width_share: float = 0.6
    """The factor between the widths counts to this power, since a width is more often wrong."""
    half_colour: float = 30.0
    """The look of a box or a rule halves at this difference of colour, in CIE76 units."""
    look_share: float = 0.5
    """The share of affinity that rests on the look."""
    other_kind: float = 0.6
    """The affinity that is left between kinds that may stand for each other, such as a picture and a box."""
    other_contents: float = 0.5
    """The affinity left between boxes with other contents. Those with the same are paired anywhere."""
    contents_power: float = 1.5
    """Their affinity is then at least the share of their contents that both hold, to this power, times a factor."""
    other_size: float = 0.15
    """That factor is 1 for the same size and look, and falls towards this."""
    rays: int = 9
    """A box that the finder missed is looked for along so many rays from each side of its contents."""
    few_contents: float = 0.3
    """Boxes that share less than this of their contents are paired only if they are of about one size."""
    same_fit: float = 0.75
    """That is this much affinity by size and look alone."""
    kin_likeness: float = 0.85
    """Empty boxes of a strong fill whose look is this alike, and any two pictures, are kin."""
    kin_size: float = 5.0
    """Kin that are left over near each other are paired, if no side differs by more than this factor."""
    drawing_gap_px: float = 16.0
    """Unpaired shapes of a page within this distance of each other may together stand for a picture."""
    stand_in_factor: float = 3.0
    """What stands in for a picture or a box that has no pair has its size within this factor."""
    part_reach: float = 0.5
    """An unpaired shape belongs to a drawing that the page has redrawn if it lies within this share of its side."""
    occupied_share: float = 0.25
    """A shape is not called missing or invented if unpaired shapes cover this share of its place."""
    covered_share: float = 0.4
    """A shape that covers this share of a picture's place may stand for it."""
    covering_fit: float = 0.03
    """It must have this much affinity by its size and look alone."""
    twin_likeness: float = 0.85
    """Icons and pictures that are this alike are paired wherever they stand."""
    twin_nearness: float = 0.3
    """They count as at least this near."""
    label_reach_px: float = 160.0
    """An icon's label is the nearest paired element to its right, within this distance."""
    label_nearness: float = 0.6
    """Icons with the same label count as at least this near."""
    thumbnail_px: int = 16
    """The side at which icons and pictures are compared."""
    half_shape_reach: float = 0.03
    """A shape's affinity halves at this share of the page's width from its expected place, plus half its own size."""
    large_reach: float = 3.0
    """A shape whose size makes that distance this many times as long may also be where it is in the source."""
    sample_px: int = 48
    """So much of an element is looked for, to find its exact place."""
    rough_share: float = 0.6
    """Two patches whose greys differ by more than this share of their variance are not compared further."""
    copy_share: float = 0.25
    """The same for a word and what may be its copy."""
    scene_px: int = 40
    """The side at which one picture is looked for in another."""
    scene_share: float = 0.67
    """The middle of it that is looked for, as a share of its side."""
    detail_px: int = 128
    """The side at which a picture's fine detail is measured."""
    scene_zooms: int = 5
    """At this many zooms."""
    scene_zoom: float = 1.15
    """They differ by this factor."""
    search_px: int = 6
    """How far around its expected place the other picture is searched for an element that has no pair."""
    place_pull: float = 0.01
    """A place's error grows by this share for each pixel from the expected one."""
    far_search_px: int = 24
    """The same for a rule, which the finder may have taken for the side of a box."""
    moves_tried: int = 2
    """It is looked for where so many of its neighbours' moves would take it."""
    beside_px: float = 100.0
    """An element of the page is looked for in the source first if one without a fault lies within this distance."""


MATCHING = MatchingThresholds()


class SeeingThresholds(ThresholdSection):
    """What an eye would not notice, and so is free. Ratios are natural logarithms."""

    same_font: float = 0.035
    """Two rows are in the same font up to this median mismatch: 0 is the same shapes, and 1 nothing in common."""
    like_font: float = 0.05
    """They are in like fonts up to this."""
    small_type_px: float = 13.0
    """Lower lines are allowed more in proportion, since hinting changes their shapes."""
    plain_font: float = 0.1
    """Beyond this mismatch the typeface is another, whatever else differs."""
    other_font: float = 0.2
    """The same words in any other font seldom differ by more."""
    odd_font: float = 0.26
    """Beyond this mismatch, even words that agree with the reading are not what the source shows."""
    other_writing: float = 0.42
    """From this mismatch on, writing that cannot be read is other writing."""
    no_writing: float = 0.55
    """At this they are nothing like it."""
    same_digit: float = 0.06
    """A word that OCR read otherwise with confidence is right if no letter's mismatch is over this."""
    same_letter: float = 0.12
    """The same for any other word that was read otherwise."""
    font_noise: float = 2.5
    """That allowance grows by this many times the row's median mismatch."""
    other_letter: float = 0.5
    """In the same font, a letter with this mismatch is wrong, whatever was read."""
    reworded_share: float = 0.3
    """With more of a line in other words or case, its weight and slant are not judged."""
    telling_growth: float = 0.25
    """Letters that make this share of a word would show in its width, whatever the font."""
    icon_letters: int = 2
    """So many characters at the end of a line may be an icon that OCR read."""
    most_letters: float = 0.6
    """Words that look exactly like a line stand for all of it if they have this share of its letters."""
    word_noise: float = 1.5
    """Allowances grow by this over the square root of a word's letters, or over a line's letters."""
    least_noise: float = 0.25
    """In the same font, a word has this share of that growth."""
    softness: float = 0.3
    """How much resampling may weaken the strongest ink of thin strokes."""
    thickening: float = 0.26
    """How much more ink another system may give all the source's text."""
    thinning: float = 0.08
    """How much less."""
    same_weight: float = 0.15
    """The ratio of inks that is the same weight."""
    font_weight_noise: float = 1.0
    """It grows by this many times the row's median mismatch."""
    same_font_weight: float = 0.08
    """The ratio of inks that is the same weight, for letters that are not small and differ in nothing else."""
    same_size: float = 0.035
    """The ratio of sizes that is the same size of type."""
    reworded_sizes: float = 3.0
    """It is this many times as much where the words differ."""
    font_size_noise: float = 1.1
    """It grows by this many times the row's median mismatch, beyond the same font's."""
    font_size_share: float = 0.16
    """In another typeface, a ratio of sizes up to this is put down to the typeface."""
    font_weight_share: float = 0.35
    """So is a ratio of inks up to this."""
    font_colour: float = 20.0
    """And a difference of colour up to this, in CIE76 units."""
    size_agreement: float = 1.4
    """A change of size is at most this many times the lesser of the changes in width and in height."""
    like_width: float = 0.06
    """The ratio of widths between like fonts of one size."""
    same_width: float = 0.03
    """That between two drawings of one font."""
    space_share: float = 0.35
    """A blank of this share of a line's height is a whole space."""
    same_space: float = 0.25
    """A space may differ by this share of that height."""
    aligned_width: float = 0.3
    """A word is judged on its own only if its ratio of widths is within this of its line's."""
    same_slant: float = 0.12
    """The difference between two slants that is the same, in pixels across for each pixel of height."""
    known_slant: float = 0.07
    """The same where the page's style says italic."""
    upright_lean: float = 0.07
    """Stems that lean by no more than this stand straight."""
    same_glow: float = 4.0
    """The difference between two shadows of text that is the same, of 255."""
    source_glow: float = 12.0
    """The same where the source has more, as resampling and JPEG give it."""
    overline_height: float = 0.7
    """An overline lies within this share of its text's height above it."""
    other_ground_share: float = 0.2
    """A text has slid off its ground if this share of its box lies on another colour."""
    capital_share: float = 0.15
    """A capital is taller than its small letter by more than this share of the line's height."""
    same_line: float = 0.3
    """The share of a text's length by which its underline may differ."""
    same_strike: float = 0.5
    """The same for a strike."""
    same_ink: float = 8.0
    """The difference between two colours of text that is the same, in CIE94 units."""
    thin_ink: float = 2.0
    """An icon of the thinnest strokes is allowed this many times as much."""
    solid_ink: float = 0.5
    """And a solid one this share."""
    hue_noise: float = 0.12
    """It grows by this share of the difference in hue between the text and its ground."""
    highlight_depth: float = 0.6
    """A highlight ends within this share of its text's height above and below it."""
    legible_px: float = 6.0
    """Text whose ink is thinner than this, and than the source's, counts as partly missing."""
    legible_contrast: float = 36.0
    """The same for text that stands out from its ground by less than this, of 255."""
    eye_blur_px: float = 1.0
    """Two patches are blurred by this much before they are laid over each other."""
    same_level: int = 6
    """They may then differ by this much, of 255."""
    edge_share: float = 0.35
    """And by this share of the contrast nearby."""
    contrast_reach_px: int = 2
    """That contrast is taken within this distance."""
    hue_blur_px: int = 5
    """Hues are first averaged over a square of this side."""
    letter_edge_share: float = 0.27
    """The same where one letter must be told from another."""
    word_edge_share: float = 0.2
    """The same for a word that is laid over its copy to a part of a pixel."""
    speck_share: float = 0.0005
    """This share of their pixels may differ more."""
    tint_share: float = 0.06
    """Their mean colours may differ by this share of the mean contrast."""
    same_flat: int = 2
    """Two drawings are one if, allowing each edge a pixel's move, their lightness differs by this at most, of 255."""
    same_flat_hue: int = 3
    """And their hues by this."""
    softened_share: float = 0.1
    """Both grow by this share of the contrast nearby, which resampling lowers."""
    thin_hue_share: float = 0.4
    """A difference in hue counts this share against that contrast, since JPEG pales thin strokes."""
    rippled_share: float = 0.02
    """Both levels also grow by this share of the strongest contrast whose ripples reach there."""
    stray_pixels: int = 3
    """So many pixels of a tile may differ more."""
    same_residue: float = 0.135
    """Words have no fault if no letter leaves more than this share of its ink when the other side's is taken off."""
    residue_spread: float = 1.6
    """Or this many times as much as the page's faultless lines do in the median, as with other hinting."""
    most_residue: float = 0.26
    """But never more than this. Lines that leave more in the median are in another font."""
    hinted_residue: float = 0.17
    """They have the same colour, weight, size and typeface if all their letters together leave no more than this."""
    hopeless_residue: float = 0.4
    """Words that leave more than this when first laid over each other are not fitted further."""
    hinted_px: float = 18.0
    """Higher lines are allowed less of both in proportion, since hinting changes them less."""
    letter_share: float = 0.6
    """A letter is taken to be this share of its line's height wide."""
    quiet_letter: float = 0.3
    """Its ink counts as this share of the mean ink more, lest a speck decide."""
    resampling_blur_px: float = 0.7
    """The blur that resampling may have added to the source."""
    side_share: float = 0.7
    """A box's side is there if the other picture's edge differs from it by under this share of its strength."""
    shown_share: float = 0.6
    """An element without a pair is not missing or invented if the other picture is this like it, in its place."""
    fainter_factor: float = 2.0
    """That likeness falls if the other picture has less contrast there by more than this factor."""
    plain_factor: float = 4.0
    """A part of a picture is gone if its place has less contrast by this factor. So are a border's dashes."""
    same_fill: float = 2.0
    """The difference between two fills that is the same, in CIE94 units."""
    same_radius_px: float = 3.0
    """The difference between two corners' radii that is the same."""
    same_radius_share: float = 0.2
    """It grows by this share of the larger."""
    same_border: float = 11.0
    """The difference between two borders that is the same, as contrast of 255 times pixels."""
    same_border_hue: float = 60.0
    """The same between the red, green and blue of that difference, where the two boxes otherwise look the same."""
    hue_lag_px: float = 0.8
    """So many pixels of the difference in hue across an edge are no border."""
    edge_ringing_px: float = 0.04
    """Nor are so many pixels of its whole contrast."""
    same_shadow: float = 14.0
    """The same for shadows."""
    trim_share: float = 1.0
    """Both grow by this share of the weaker."""
    trim_hue_share: float = 0.5
    """That is taken in each of red, green and blue, but as at least this share of the strongest of them."""
    dashed_share: float = 0.2
    """A border is dashed if its strength changes by this share within 2 px, on average."""
    shadow_step_share: float = 0.45
    """No step in a shadow is more than this share of its whole fade."""
    same_rule: float = 0.4
    """The ratio of inks that is the same rule."""
    thumbnail_blur_px: float = 0.7
    """The blur of the thumbnails of icons and pictures."""
    blob_share: float = 0.7
    """The share of a thumbnail's broad shape that is taken off, since any two icons are blobs."""
    blob_blur: float = 0.25
    """That shape is its blur by this share of its side."""
    same_drawing: float = 0.12
    """Two thumbnails are the same drawing up to this mismatch."""
    resized_drawing: float = 0.4
    """That grows by this share of the ratio of their sizes."""
    other_drawing: float = 0.7
    """From this on they have nothing in common."""
    other_scene: float = 0.75
    """Up to this correlation of their parts, two pictures show different things."""
    same_detail: float = 0.7
    """The ratio by which a picture may have less fine detail."""
    soft_edge: float = 3.0
    """A box's edges are blurred if they are softer by this factor, and wholly at twice that."""
    same_scene: float = 0.9
    """From this on they are one picture, cut otherwise."""
    retouched_share: float = 0.25
    """A picture is the same one, changed in a part, if no more than this share of its detail differs."""
    placeholder_share: float = 0.8
    """A box is a placeholder for a picture if its fill shows on this share of it. Else it frames a drawing."""
    same_picture_colour: float = 3.0
    """The mean difference of two pictures' colours that is the same, in CIE94 units."""
    colour_cells: int = 4
    """They are compared in so many rows and columns."""
    rim_share: float = 0.2
    """The rim of a tile is this share of its side."""
    same_place_px: float = 2.0
    """A move or a wrong gap that is not seen."""
    same_drift_px: float = 3.0
    """The most that such gaps may add up to."""
    same_extent_px: float = 2.5
    """A difference of width or height that is not seen."""
    same_blank_px: float = 24.0
    """Blank room above and below all else that is not counted as padding."""
    neighbours: int = 4
    """An element's place down the page is measured from the best of this many near it, above or beside."""
    edges_searched: int = 150
    """They are looked for among so many edges above it."""
    most_gaps: int = 6
    """Its loss is shared among this many of the wrong gaps above it, the largest."""
    paragraph_leading: float = 2.6
    """The lines of a paragraph follow within this many heights."""
    paragraph_sizes: float = 1.5
    """Their heights differ by no more than this factor."""
    open_paragraphs: int = 40
    """A line may go on with any of so many paragraphs above it."""
    ragged_share: float = 0.08
    """The ratio by which a paragraph's width may differ, since its edge is ragged."""
    baseline_share: float = 0.25
    """Another type may move a line by this share of its height."""
    explained_share: float = 0.3
    """A change of size explains a move if each is at least this share of the other."""


SEEING = SeeingThresholds()


class CostThresholds(ThresholdSection):
    """A `cost_` is the most of its credit that an element loses by a fault. It loses half of that at the `half_`."""

    prominence_power: float = 0.7
    """An element counts by its area to this power, as the eye judges areas."""
    scale_power: float = 0.5
    """Fidelity is the share that is earned to this power. It sets the scale, and moves no ranking of honest pages."""
    slight_share: float = 0.08
    """A fault of content or look that costs an element up to this share of its credit is slight."""
    plain_share: float = 0.2
    """From this share on it is plain."""
    cost_plain: float = 0.2
    """Of the whole page's credit: its plain faults together, however large the page is."""
    half_plain: float = 700.0
    """As the weight that they spoil. A line of 300 x 14 px weighs 340."""
    weight_icon: float = 1.25
    """An icon counts this many times as much as text of its area."""
    weight_picture: float = 0.75
    """The same for a picture."""
    weight_box: float = 2.0
    """A box counts this many times as much as a rule of the length of its outline."""
    line_px: float = 4.0
    """A rule or a box's outline counts as text of this height."""
    plain_contrast: float = 60.0
    """With less contrast than this, of 255, it counts less."""
    faint_power: float = 0.75
    """It counts by its share of that contrast, to this power."""
    plain_spread: float = 24.0
    """So does a picture whose colours have a smaller standard deviation."""
    invented_cost: float = 0.5
    """What an invented element costs, against a missing one."""
    drawing_support: float = 0.04
    """Shapes are believed as far as the text is there. This share of their own weight counts as text that is."""
    chance_share: float = 0.1
    """The share of a source's text that an unrelated page may have by chance. So much counts about half."""
    support_power: float = 2.0
    """They lose the missing share to this power."""
    logo_share: float = 0.05
    """Up to this share of the text may be missing or pictured before a pictured line, such as a logo, loses credit."""
    part_power: float = 0.5
    """A fault in some words of a line costs their share of it to this power."""
    cost_other_text: float = 0.97
    """Other words altogether."""
    cost_wrong_word: float = 0.3
    """The least for a wrong word, number or case."""
    cost_slip: float = 0.12
    """A wrong sign or shape of letter."""
    stretch_cost: float = 3.0
    """Letters that a transform pulls out of shape by a factor count less by that factor to this power."""
    cost_size: float = 0.55
    """The size of type."""
    half_type_size: float = 0.25
    """As a ratio."""
    cost_weight: float = 0.3
    """The weight of type."""
    half_weight: float = 0.12
    """As a ratio of inks."""
    cost_slant: float = 0.25
    """Italics."""
    cost_underline: float = 0.2
    """An underline."""
    cost_strike: float = 0.5
    """A strike."""
    cost_typeface: float = 0.14
    """The typeface."""
    half_typeface: float = 0.06
    """As a mismatch of shapes."""
    cost_width: float = 0.45
    """Letters that are wider or narrower, or spaced otherwise."""
    half_width: float = 0.4
    """Or as a ratio of widths."""
    cost_text_colour: float = 0.5
    """The colour of text."""
    cost_highlight: float = 0.4
    """A highlight behind words."""
    half_ink: float = 20.0
    """For text, icons and rules, in CIE94 units."""
    cost_fill: float = 0.8
    """A box's fill."""
    cost_ground: float = 0.8
    """Of the whole page's credit: the colour of a fill that covers all of it."""
    half_fill: float = 12.0
    """For fills and pictures, in CIE94 units."""
    cost_corners: float = 0.22
    """A box's corners."""
    half_radius_px: float = 5.0
    """As a difference of radii."""
    cost_border: float = 0.22
    """A box's border."""
    cost_shadow: float = 0.18
    """A box's shadow."""
    cost_blur: float = 0.9
    """A box's blurred edges."""
    cost_rule: float = 0.5
    """The strength of a rule."""
    cost_icon: float = 0.5
    """Another icon."""
    cost_icon_colour: float = 0.4
    """The colour of an icon or a rule."""
    cost_picture: float = 0.25
    """A picture that shows something else."""
    recut_share: float = 0.25
    """The share of that which is lost if it is the same picture, cut otherwise."""
    cost_picture_colour: float = 0.3
    """Besides that, its colours."""
    cost_placeholder: float = 0.18
    """Besides those, a plain box in its place."""
    cost_place: float = 0.45
    """A move, across or down."""
    half_across: float = 0.08
    """Across, as a share of the source's width."""
    half_down: float = 0.2
    """Down, as a share of its longer side."""
    cost_extent: float = 0.6
    """A wrong width or height."""
    half_extent: float = 0.35
    """As a ratio."""
    cost_rewrapping: float = 0.02
    """A paragraph that breaks at other words."""
    cost_page: float = 0.3
    """Of the whole page's credit: its width or its height."""
    half_page: float = 0.5
    """As a ratio."""


COSTS = CostThresholds()


class GroupingThresholds(ThresholdSection):
    """When faults are one loss, and when a loss keeps a page from passing."""

    together_px: float = 40.0
    """Missing, invented or wrong elements within this distance of each other are one loss."""
    moved_together_px: float = 200.0
    """The same for elements that moved alike."""
    like_px: float = 3.0
    """Two moves are alike within this many pixels."""
    like_share: float = 0.3
    """And this share of the costlier."""
    like_colour: float = 22.0
    """Two wrong colours are alike within this many CIE76 units."""
    patch_px: float = 640.0
    """The patch of something missing or invented takes in the rest of it up to this width, and half this height."""
    whole_lines: int = 4
    """A page is said to be shifted or scaled as a whole only if so many of its lines have a pair."""
    shifted_share: float = 0.85
    """It is shifted if this share of its elements have moved alike."""
    scaled_share: float = 0.7
    """It is scaled if this share of its lines are longer or shorter alike."""
    icon_lengths: float = 2.5
    """A loss calls a long icon a shape if it is over this many times as long as it is thick."""
    icon_px: float = 12.0
    """A loss calls an icon that is thinner than this a mark."""
    least_loss: float = 0.0002
    """A loss that costs less fidelity than this is not listed."""
    least_weight: float = 0.12
    """On a large page it is, if it costs as much as an element of this weight."""
    most_grouped: int = 600
    """Beyond so many faults of one sort, the smallest are one loss."""
    glance_extent: float = 60.0
    """A glance catches plain faults that spoil this much weight: a missing word of 30 x 12 px, or a 16 px icon."""
    glance_cost: float = 0.04
    """It also catches a plain fault or a wrong fill that costs this much fidelity."""


GROUPING = GroupingThresholds()
