"""A stored picture keeps its PNG, and gains smaller forms."""

import io

from PIL import Image

from vhsite.resources import bundled
from vhsite.store.pictures import png_bytes, store_illustration, store_picture

PNG = (bundled("devset") / "shop" / "page_snapshot.png").read_bytes()


def opened(data):
    return Image.open(io.BytesIO(data))


def test_the_compact_copy_is_smaller_and_has_exactly_the_scored_pixels():
    picture, files = store_picture("render.png", PNG)
    assert files["render.png"] == PNG and len(files[picture.compact]) < 0.8 * len(PNG)
    assert opened(files[picture.compact]).convert("RGB").tobytes() == opened(PNG).convert("RGB").tobytes()


def test_a_picture_too_tall_for_webp_keeps_its_png_alone():
    picture, files = store_picture("render.png", png_bytes(Image.new("RGB", (40, 17_000), "white")))
    assert picture.compact is None and set(files) == {"render.png", picture.thumbnail}


def test_an_illustration_is_small_and_its_record_is_in_the_pages_pixels():
    picture, files = store_illustration("edited.png", opened(PNG), "Longer")
    assert (picture.width, picture.height) == opened(PNG).size
    assert opened(files[picture.path]).width == 640 and len(files[picture.path]) < len(PNG) / 3
