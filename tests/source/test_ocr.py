import numpy as np
import onnx
import pytest
from PIL import Image, ImageDraw, ImageFont

from vhsite.primitives.pixels import find_ink
from vhsite.source import ocr, ocr_engine
from vhsite.source.images import pixels_of
from vhsite.source.ocr_graph import quickened
from vhsite.store.base import Box
from vhsite.store.pictures import png_bytes

FONT = ImageFont.load_default(18)


def written(size, *texts):
    """A picture, and the true ink box of each text."""
    image, boxes = Image.new("RGB", size, "white"), []
    pen = ImageDraw.Draw(image)
    for text, x, y in texts:
        pen.text((x, y), text, "#203080", FONT)
        left, top, right, bottom = pen.textbbox((x, y), text, FONT)
        boxes.append(Box(left, top, right - left, bottom - top))
    return image, boxes


def legible_lines(png):
    return [line for line in ocr.find_lines(pixels_of(png)) if line.legible]


def test_lines_of_a_tall_picture_are_read_once_each_even_across_tiles():
    rows = [(f"Row number {y}", 20, y) for y in range(610, 900, 27)] + [("The last row", 20, 1470)]
    image, boxes = written((220, 1500), *rows)
    assert len(ocr_engine._tiles(np.asarray(image))) == 2
    lines = legible_lines(png_bytes(image))
    assert [line.text for line in lines] == [text for text, _, _ in rows]
    for line, box in zip(lines, boxes, strict=True):
        assert list(line.box) == pytest.approx(list(box), abs=4)
        assert line.colour == pytest.approx((0x20, 0x30, 0x80), abs=30)


def test_a_line_that_two_tiles_share_sideways_is_joined():
    text = "A very wide banner whose words run on through the middle of the page without a break"
    image, _ = written((2300, 64), (text, 800, 20))
    assert [line.text for line in legible_lines(png_bytes(image))] == [text]


def test_words_far_apart_on_a_blank_page_keep_their_places():
    texts = [("Coffee", 10, 10), ("Toffee 1100", 900, 10), ("Bookkeeper", 400, 700)]
    image, boxes = written((1100, 760), *texts)
    assert len(ocr_engine._kept_rows(np.asarray(image))) < 150
    lines = sorted(legible_lines(png_bytes(image)), key=lambda line: (line.box.y // 100, line.box.x))
    assert [line.text for line in lines] == [text for text, _, _ in texts]
    for line, box in zip(lines, boxes, strict=True):
        assert list(line.box) == pytest.approx(list(box), abs=4)


def test_a_reading_is_the_same_on_any_number_of_cores(monkeypatch):
    pixels = np.asarray(written((400, 200), *((f"Invoice {y * 37} is overdue", 20, y) for y in range(9, 180, 28)))[0])
    found = []
    for cores in (1, 4):
        monkeypatch.setattr(ocr_engine, "core_count", lambda cores=cores: cores)
        ocr_engine._models.cache_clear()
        found.append(ocr_engine.recognise(pixels))
    assert found[0] == found[1] and len(found[0].lines) == 7


def test_the_recognisers_large_products_are_in_integers():
    """A release of RapidOCR with other layers would still read, but at half the speed."""
    nodes = onnx.load_from_string(quickened(ocr_engine._model_files()["Rec"])).graph.node
    kinds = [node.op_type for node in nodes]
    assert "Erf" not in kinds and kinds[-2:] == ["DynamicQuantizeMatMul", "Softmax"]


def test_a_picture_is_read_once_whatever_its_encoding(monkeypatch, tmp_path):
    monkeypatch.setenv("VHSITE_CACHE_DIR", str(tmp_path))
    calls = []
    monkeypatch.setattr(ocr, "recognise", lambda pixels: calls.append(1) or ocr_engine.recognise(pixels))
    image, _ = written((200, 60), ("Cached words", 20, 20))
    first = legible_lines(png_bytes(image))
    assert (legible_lines(png_bytes(image.convert("RGBA"))), len(calls)) == (first, 1)
    next(tmp_path.rglob("*.json")).write_text("{torn")
    assert (legible_lines(png_bytes(image)), len(calls)) == (first, 2)


def test_a_cache_that_cannot_be_written_only_costs_time(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("VHSITE_CACHE_DIR", str(tmp_path / "file"))
    assert [line.text for line in legible_lines(png_bytes(written((200, 60), ("Uncached", 20, 20))[0]))] == ["Uncached"]


def test_a_list_marker_is_no_part_of_a_lines_core():
    (line,) = legible_lines(png_bytes(written((260, 60), ("12. Fold in the flour", 20, 20))[0]))
    assert line.text[line.core.start : line.core.stop] == "Fold in the flour"
    assert line.core.box.x == pytest.approx(20 + FONT.getlength("12. "), abs=3)


@pytest.mark.parametrize(("sureness", "core"), [(0.5, "Call us now"), (0.99, None)])
def test_a_digit_before_a_line_may_be_an_icon_only_if_it_is_doubted(monkeypatch, sureness, core):
    pixels = np.asarray(written((260, 60), ("8 Call us now", 20, 20))[0])
    (read,) = ocr.readings(pixels)
    monkeypatch.setattr(ocr, "readings", lambda _: [read.replace(confidence=[sureness, *read.confidence[1:]])])
    (line,) = ocr.find_lines(pixels)
    assert (line.core and line.text[line.core.start : line.core.stop]) == core


@pytest.mark.parametrize("frame", [(14, 16, 110, 46), (14, 16, 300, 100), (-5, -5, 110, 46)])
def test_the_border_of_a_button_or_cell_is_not_ink(frame):
    image, (box,) = written((200, 70), ("Checkout", 22, 20))
    ImageDraw.Draw(image).rectangle(frame, outline="black")
    assert find_ink(np.asarray(image), Box(14, 16, 97, 31), loose=True).box == pytest.approx(box, abs=2.5)
