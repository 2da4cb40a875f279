import numpy as np
import pytest

from tests.support.pages import page_of
from tests.support.small_case import open_cell
from tests.support.toolbench import PAGE, VIEWPORT, Bench, boxes, opened
from vhsite import browser
from vhsite.harness.protocols import ToolFailure
from vhsite.page.kit import installed_kit

needs_kit = pytest.mark.skipif(installed_kit() is None, reason="The kit is not installed.")


@needs_kit
def test_the_nearest_font_is_named_with_its_size_and_weight_by_inspect_and_by_diff(tmp_path):
    slab = PAGE.replace("font-size: 28px;", "font: 800 28px/30px 'Playfair Display';")
    bench = Bench(tmp_path, target=browser.picture(page_of(slab), VIEWPORT).png)
    assert '800 28px "Playfair Display"' in bench.inspect(format="font", bbox=[0, 0, 480, 60]).text
    bench.write(html=PAGE)
    assert 'nearest to `font: 800 28px "Playfair Display"`' in bench.diff(mode="visual").text


@needs_kit
def test_render_says_which_fonts_fell_back_and_what_failed(tmp_path):
    bench = Bench(tmp_path)
    extra = "<style>h1 { font-family: Gotham, Lora } #fare { font-family: Inter }</style><img src=a.png>"
    bench.write(html=PAGE + extra + "<script>draw()</script>")
    text = bench.render().text
    assert "“Gotham” is not installed. Its text is drawn in “Lora”." in text and text.count("not installed") == 1
    assert "a.png" in text and "draw is not defined" in text


def test_the_page_can_be_read_back_as_source_and_as_boxes_with_styles(tmp_path):
    bench = Bench(tmp_path)
    bench.write(html=PAGE)
    assert PAGE in bench.inspect(format="code").text
    text = bench.inspect(format="style", on="render", bbox=[20, 230, 120, 50]).text
    assert "[20, 230, 120, 50] `#swatch` margin: 20px; background-color: rgb(232, 113, 10)" in text
    assert "#fare" not in text


def test_a_wide_region_is_enlarged_in_parts(tmp_path):
    wide = browser.picture(page_of(PAGE + "<style>body { width: 1400px }</style>"), VIEWPORT).png
    output = Bench(tmp_path, target=wide).inspect(format="image", bbox=[0, 0, 1400, 60])
    assert [opened(image).size for image in output.images] == [(1400, 120)] * 2


def test_crop_takes_several_regions_and_saves_all_or_none(tmp_path):
    bench = Bench(tmp_path)
    regions = [{"bbox": [20, 230, 120, 50], "name": "swatch"}, {"bbox": [0, 0, 40, 40], "name": "corner"}]
    with pytest.raises(ToolFailure, match="cannot be a name"):
        bench.crop(regions=[*regions, {"bbox": [0, 0, 9, 9], "name": "../x"}])
    assert not (bench.workspace / "assets").exists()
    assert [opened(image).size for image in bench.crop(regions=regions).images] == [(120, 50), (40, 40)]


def test_crop_and_inspect_keep_the_pixels_of_a_retina_source(tmp_path):
    (source := tmp_path / "case").mkdir()
    retina = browser.picture(page_of(PAGE), VIEWPORT, density=2).png
    (source / "page_snapshot.png").write_bytes(retina)
    (source / "case.json").write_text('{"scale": 2}')
    tools = {tool.name: tool for tool in open_cell(tmp_path / "cell", source=source, tools=["atomic"])[1].tools}
    crop = tools["crop"].run(tools["crop"].arguments(bbox=[10, 10, 400, 40]))
    zoom = tools["inspect"].run(tools["inspect"].arguments(bbox=[10, 10, 400, 40], format="image"))
    wanted = np.asarray(opened(retina).convert("RGB"))[20:100, 20:820]
    assert all(np.array_equal(opened(*output.images), wanted) for output in (crop, zoom))
    assert "a width and height of 400 x 40 px" in crop.text


def test_diff_keeps_to_a_region(tmp_path):
    bench = Bench(tmp_path)
    bench.write(html=PAGE.replace("1284", "1784").replace("#e8710a", "#0a71e8"))
    assert bench.diff(mode="visual").found == 2
    assert boxes(bench.diff(mode="visual", bbox=[0, 220, 480, 80]).text) == [(20, 230, 120, 50)]
