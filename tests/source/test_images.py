import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms

from tests.support.typeset import pdf, shown
from vhsite.errors import VhsiteError
from vhsite.source import images


def clean():
    image = Image.new("RGB", (64, 32), "white")
    image.paste((200, 30, 30), (0, 0, 32, 16))
    return image


def saved(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def clear_where_white():
    pixels = np.array(clean().convert("RGBA"))
    pixels[pixels[..., 1] == 255] = 0
    return Image.fromarray(pixels)


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(clean().rotate(90, expand=True), "JPEG", exif=exif, quality=100, subsampling=0)


SAVED = {
    "alpha": lambda: saved(clear_where_white()),
    "palette": lambda: saved(clean().quantize(2)),
    "clear palette": lambda: saved(clear_where_white().quantize(2)),
    "webp": lambda: saved(clean(), "WEBP", lossless=True),
    "cmyk": lambda: saved(clean().convert("CMYK"), "JPEG", quality=100, subsampling=0),
    "exif": turned,
    "srgb profile": lambda: saved(
        clean(), icc_profile=ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    ),
    "broken profile": lambda: saved(clean(), icc_profile=b"nonsense"),
}


def read_image(path):
    data = images.read_source(path)
    return images.render_pdf(data, path).image if images.is_pdf(data) else images.decode_image(data, path)


@pytest.mark.parametrize("how", SAVED)
def test_an_image_reads_the_same_however_it_was_saved(how, tmp_path):
    (tmp_path / "shot.PNG").write_bytes(SAVED[how]())
    image = read_image(tmp_path / "shot.PNG")
    assert (image.mode, image.size) == ("RGB", (64, 32))
    assert np.abs(np.array(image, int) - np.array(clean())).max() <= (3 if how in ("cmyk", "exif") else 0)


def test_sixteen_bit_grey_is_scaled_not_clipped():
    deep = Image.fromarray(np.full((20, 20), 100 * 257, np.uint16))
    assert images.decode_image(saved(deep), "deep").getpixel((0, 0)) == (100, 100, 100)


def test_a_retina_screenshot_comes_down_to_css_pixels():
    retina = saved(clean().resize((128, 64), Image.Resampling.NEAREST))
    assert images.decode_image(retina, "shot", scale=2).tobytes() == clean().tobytes()


def claiming(width, height):
    """A PNG whose header claims a size, so that a refusal which decoded it would fail otherwise."""
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    data = saved(clean())
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


LOCKED = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'ab' * 32}> /U <{'cd' * 32}> >> /ID [<00> <00>]"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"<html>", "not a PDF or an image"),
        (saved(Image.effect_noise((64, 64), 60))[:900], "damaged"),
        (claiming(50_000, 50_000), "160 megapixels"),
        (claiming(8000, 8000), "the limit is 50"),
        (claiming(1000, 40_000), "8192 x 30000"),
        (saved(Image.new("RGB", (1, 1))), "1 x 1 px"),
        (b"%PDF-1.4 and no more", "PDF is damaged"),
        (pdf(shown("Secret"), trailer=LOCKED), "needs a password"),
        (pdf("", size=(14_000, 14_000)), "the limit is"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(data, cause, tmp_path):
    (tmp_path / "bad.png").write_bytes(data)
    with pytest.raises(VhsiteError, match=rf"bad\.png: .*{cause}"):
        read_image(tmp_path / "bad.png")


def test_one_page_of_a_pdf_is_drawn_at_96_dpi_and_cut_out():
    document = pdf(shown("One"), shown("Two"))
    second = images.render_pdf(document, "doc", 2)
    assert (second.image.size, second.pages) == ((400, 200), 2)
    alone = images.render_pdf(second.pdf, "page")
    assert (alone.pages, alone.image.tobytes()) == (1, second.image.tobytes())
    assert second.image.tobytes() != images.render_pdf(document, "doc", 1).image.tobytes()
    with pytest.raises(VhsiteError, match="no page 3; the PDF has 2"):
        images.render_pdf(document, "doc", 3)


def test_japanese_whose_font_the_pdf_does_not_embed_is_drawn():
    text = b"BT /F 40 Tf 10 20 Td <65E5672C> Tj ET"
    data = b"""%%PDF-1.4
1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj
2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj
3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 120 75]/Contents 4 0 R/Resources<</Font<</F 5 0 R>>>>>>endobj
4 0 obj<</Length %d>>stream
%s
endstream endobj
5 0 obj<</Type/Font/Subtype/Type0/BaseFont/HeiseiMin-W3/Encoding/UniJIS-UCS2-H/DescendantFonts[<</Type/Font
/Subtype/CIDFontType0/BaseFont/HeiseiMin-W3/CIDSystemInfo<</Registry(Adobe)/Ordering(Japan1)/Supplement 2>>>>]>>endobj
trailer<</Root 1 0 R>>
""" % (len(text), text)
    assert (np.asarray(images.render_pdf(data, "a.pdf").image.convert("L")) < 128).mean() > 0.04
