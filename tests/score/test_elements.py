"""What the finder makes of pictures that are drawn with OpenCV, and the plain helpers of the match."""

import cv2
import numpy as np
import pytest

from vhsite.primitives.captures import Capture, Render
from vhsite.score.fidelity import Honesty, fidelity_of
from vhsite.score.losses import causes_of
from vhsite.score.matching.match import match_page
from vhsite.score.matching.target import prepare, shapes_to_keep
from vhsite.score.matching.text_match import Drift
from vhsite.score.matching.wording import whole_words
from vhsite.source.banks import TextBank
from vhsite.source.elements import find_shapes
from vhsite.source.lettering import is_underlined
from vhsite.store.base import Box

NO_TEXT = TextBank(truth="ocr", width=500, height=400, lines=[])


def paper():
    return np.full((400, 500, 3), 255, np.uint8)


def with_photo(pixels, top=50):
    pixels[top:300, 100:400] = np.random.default_rng(0).integers(0, 200, (300 - top, 300, 3))
    return pixels


def found(pixels, text=()):
    return [(each.kind, each.box) for each in find_shapes(pixels, text) if each.kind != "ground"]


def test_a_photos_plain_sky_is_a_part_of_it():
    pixels = with_photo(paper())
    pixels[50:130, 100:220] = pixels[50:130, 280:400] = pixels[50:90, 100:400] = (90, 160, 230)
    [(kind, box)] = found(pixels)
    assert kind == "picture" and box == pytest.approx(Box(100, 50, 300, 250), abs=3)


def test_an_icon_on_a_card_over_a_photo_is_found():
    pixels = with_photo(paper())
    pixels[150:230, 150:350] = 255
    cv2.circle(pixels, (180, 190), 10, (200, 30, 30), -1)
    assert [kind for kind, _ in found(pixels, [Box(220, 183, 100, 14)])] == ["picture", "box", "icon"]


def test_a_box_does_not_take_its_neighbours_edge_for_its_border():
    pixels = paper()
    pixels[100:140, 50:250], pixels[144:184, 50:250] = (20, 90, 140), (140, 40, 20)
    assert [box for _, box in found(pixels)] == [Box(50, 100, 200, 40), Box(50, 144, 200, 40)]


def test_a_picture_that_is_drawn_again_from_boxes_is_one_wrong_picture():
    page = paper()
    for row, (left, right) in enumerate([(180, 320), (100, 400), (140, 360)]):
        page[50 + 87 * row : 126 + 87 * row, left:right] = (200, 70, 20 + 60 * row)
    target = prepare(NO_TEXT, with_photo(paper()))
    redrawn, hole = (fidelity_of(match_page(target, Capture(Render(b""), each)), Honesty()) for each in (page, paper()))
    assert [cause.faults[0].kind for cause in causes_of(redrawn)] == ["wrong picture"]
    assert redrawn.value > hole.value


def test_shapes_that_were_kept_without_their_pixels_come_back_the_same():
    pixels, bank = with_photo(paper()), NO_TEXT
    fresh, kept = (prepare(bank, pixels, shapes).shapes for shapes in (None, shapes_to_keep(bank, pixels)))
    assert [(each.kind, each.box, each.area) for each in kept] == [(each.kind, each.box, each.area) for each in fresh]
    assert np.array_equal(kept[-1].patch, fresh[-1].patch) and fresh[-1].kind == "picture"


@pytest.mark.parametrize(("right", "expected"), [(200, True), (300, False)])
def test_a_line_that_runs_on_past_its_words_is_no_underline(right, expected):
    pixels = paper()
    pixels[100:112, 100:200:5] = pixels[114, 100:right] = 0
    assert is_underlined(pixels, Box(100, 100, 100, 12), 0.7, alone=True) is expected


def test_an_icon_is_expected_to_keep_to_the_near_end_of_a_label_that_grew():
    drift = Drift([(Box(100, 0, 80, 10), Box(100, 0, 200, 10))])
    assert [box.x for box in drift.expected([Box(80, 0, 10, 10), Box(190, 0, 10, 10)])] == [80, 310]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("Boats leave the pier every hour", ({3: "north"}, [])),
        ("Boats leave the old north pier every hour", ({}, [3])),
        ("Boats leave the south pier every hour", ({}, [])),
        ("leave the north pier", ({}, [])),
    ],
)
def test_only_whole_words_within_a_line_count_as_dropped_or_added(words, expected):
    assert whole_words("Boats leave the north pier every hour", words.split()) == expected


def compared(source, page):
    fidelity = fidelity_of(match_page(prepare(NO_TEXT, source), Capture(Render(b""), page)), Honesty())
    return [cause.faults[0] for cause in causes_of(fidelity)], fidelity.value


def test_the_ground_between_two_long_edges_is_no_icon():
    pixels = paper()
    pixels[:, 486], pixels[:, 499] = 200, 150
    pixels[4::16, 488:498:2] = 249
    assert "icon" not in {kind for kind, _ in found(pixels)}


def test_a_badge_that_its_text_nearly_fills_is_a_box():
    pixels = paper()
    pixels[100:117, 50:250] = (220, 70, 40)
    assert found(pixels, [Box(57, 104, 186, 9)]) == [("box", Box(50, 100, 200, 17))]


def test_a_placeholder_beside_a_pictures_place_is_neither_missing_nor_invented():
    source, page = paper(), paper()
    source[50:170, 50:200] = with_photo(paper())[50:170, 100:250]
    page[70:140, 215:305] = (240, 190, 200)
    faults, value = compared(source, page)
    assert not any(fault.kind.startswith(("missing", "invented")) for fault in faults)
    assert value > compared(source, paper())[1]


def test_a_portrait_that_is_just_large_enough_to_be_a_picture_is_still_compared_by_its_colours():
    source, page = paper(), paper()
    for pixels, radius, colour in ((source, 18, (70, 60, 50)), (page, 21, (250, 110, 100))):
        cv2.circle(pixels, (200, 200), radius, colour, -1)
        pixels[188:212:3, 188:212] -= 20
    assert "graphic colour" in {fault.kind for fault in compared(source, page)[0]}


def test_a_change_to_a_part_of_a_picture_says_which_part():
    page = with_photo(paper())
    page[240:290, 330:390] = page[240:290, 330:390] // 4
    [fault], _ = compared(with_photo(paper()), page)
    assert fault.said.endswith("px at its bottom right")


def test_pictures_that_the_page_has_run_together_beat_a_hole_for_one_of_them():
    source, joined, half = with_photo(paper()), paper(), paper()
    joined[50:300, 100:400] = np.random.default_rng(1).integers(0, 200, (250, 300, 3))
    source[:, 245:255], half[:, :245] = 255, joined[:, :245]
    (faults, together), (lacking, alone) = compared(source, joined), compared(source, half)
    assert together > alone
    assert "missing graphic" in {fault.kind for fault in lacking} - {fault.kind for fault in faults}


@pytest.mark.parametrize(
    ("colour", "step", "said"), [((60, 60, 60), 7, "dashed"), ((215, 60, 30), 4, "another border")]
)
def test_a_borders_dashes_and_its_hue_are_seen(colour, step, said):
    source, page = paper(), paper()
    for pixels, ink in ((source, (60, 60, 60)), (page, colour)):
        cv2.rectangle(pixels, (50, 100), (350, 200), ink)
    page[200, 54:346][np.arange(292) % step > 3] = 255
    assert any(said in fault.said for fault in compared(source, page)[0])


def test_the_band_that_a_moved_picture_bares_is_not_called_invented():
    source, page = paper(), paper()
    page[:, :24] = 200
    source[:, :200] = page[:, 24:224] = np.random.default_rng(0).integers(0, 200, (400, 200, 3))
    assert [fault.kind for fault in compared(source, page)[0]] == ["misplaced graphic"]
