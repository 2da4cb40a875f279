import numpy as np
import pytest
from pydantic import ValidationError

from tests.support.toolbench import PAGE, Bench, opened, source
from vhsite.errors import VhsiteError
from vhsite.harness.protocols import ToolFailure
from vhsite.page.page import collect
from vhsite.store.files import sha256, version_of
from vhsite.tasks.image_to_code.tools import expand


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def test_sets_expand_and_a_misspelt_name_gets_a_suggestion():
    assert len(expand(["atomic"])) == 9
    assert expand(["perception", "grep", "write"]) == ["grep", "inspect", "align", "diff", "inpaint", "write"]
    with pytest.raises(VhsiteError, match="Did you mean 'inspect'"):
        expand(["inpsect"])


def test_render_returns_the_picture_and_names_the_version_that_it_drew(bench):
    bench.write(html=f"```html\n{PAGE}```")
    output = bench.render()
    assert list(output.images) == [source().render.png] == [(bench.workspace / "render.png").read_bytes()]
    assert output.observation.artifact_version == version_of(collect(bench.workspace).files)
    assert output.observation.inputs == {"render": sha256(output.images[0])}
    bench.write(selector="h1", action="remove")
    assert not (bench.workspace / "render.png").exists()


def test_a_tall_render_comes_in_slices_that_say_where_they_begin(bench):
    bench.write(html='<!doctype html><body style="margin:0;height:4500px">')
    output = bench.render()
    assert [opened(png).size for png in output.images] == [(480, 2000), (480, 2000), (480, 500)]
    assert "y = 0, 2000, 4000" in output.text


def test_a_change_behind_the_tools_back_is_never_answered_from_an_old_render(bench):
    page, style = bench.workspace / "code.html", bench.workspace / "look.css"
    page.write_text('<!doctype html><link rel="stylesheet" href="look.css"><p>')
    versions = []
    for colour in ("#ff0000", "#0000ff"):
        style.write_text(f"html {{ background: {colour} }}")
        output = bench.inspect(format="colour", on="render")
        assert f"{colour} 100%" in output.text
        versions.append(output.observation.artifact_version)
    assert versions[0] != versions[1] == version_of(collect(bench.workspace).files)
    page.unlink()
    with pytest.raises(ToolFailure, match=r"no code\.html"):
        bench.inspect(format="colour", on="render")


def test_a_failed_edit_or_an_empty_document_leaves_the_page_alone(bench):
    bench.write(html=PAGE)
    for arguments in (
        {"edits": [{"selector": "h1", "action": "remove"}, {"find": "absent", "value": ""}]},
        {"html": " "},
        {},
    ):
        with pytest.raises(ToolFailure):
            bench.write(**arguments)
    assert bench.html == PAGE


@pytest.mark.parametrize(
    "bbox", [[20, 230, 120, 50], "20, 230, 120, 50", "[20,230,120,50]", {"x": 20, "y": 230, "w": 120, "h": 50}]
)
def test_crop_saves_exactly_the_region_however_it_is_written(bench, bbox):
    output = bench.crop(bbox=bbox, name="assets/my swatch.png", on="Source")
    assert opened((bench.workspace / "assets/my-swatch.png").read_bytes()).getcolors() == [(6000, (232, 113, 10))]
    assert output.observation.artifact_version is None


@pytest.mark.parametrize("bbox", [[1, 2, 3], [0, 0, 0, 5], [0, 0, -4, 5], [0, 0, "inf", 5], "left", 7, [[1], 2, 3, 4]])
def test_a_malformed_bbox_is_told_the_form(bench, bbox):
    with pytest.raises(ValidationError, match="x, y, width, height"):
        bench.crop(bbox=bbox)


def test_a_bbox_past_the_edge_is_cut_with_a_word_and_one_outside_is_refused(bench):
    assert "cut to fit" in bench.crop(bbox=[400, 200, 470, 290]).text
    with pytest.raises(ToolFailure, match="480 x 300"):
        bench.crop(bbox=[500, 0, 10, 10])


@pytest.mark.parametrize("name", ["../out", "/out", "a/../../out", "..", ".hidden", "a\\b", "a\0b", "x" * 300])
def test_a_name_cannot_be_a_path(bench, tmp_path, name):
    bench.write(html=PAGE)
    before = set(tmp_path.rglob("*"))
    for call in (
        lambda: bench.crop(bbox=[0, 0, 9, 9], name=name),
        lambda: bench.snapshot(name=name),
        lambda: bench.revert(name=name),
    ):
        with pytest.raises(ToolFailure, match="cannot be a name"):
            call()
    assert set(tmp_path.rglob("*")) == before


def test_no_link_leads_out_of_the_workspace(bench, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "page.html").write_text("<p>kept</p>")
    (bench.workspace / "assets").symlink_to(outside)
    (bench.workspace / "code.html").symlink_to(outside / "page.html")
    for call in (lambda: bench.crop(bbox=[0, 0, 9, 9]), lambda: bench.write(html=PAGE), bench.render, bench.snapshot):
        with pytest.raises(ToolFailure):
            call()
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"page.html": "<p>kept</p>"}


def test_a_target_inside_the_workspace_is_never_overwritten(tmp_path):
    target = tmp_path / "workspace" / "assets" / "shot.png"
    target.parent.mkdir(parents=True)
    target.write_bytes(source().render.png)
    with pytest.raises(ToolFailure, match="the target itself"):
        Bench(tmp_path, protected=target).crop(bbox=[0, 0, 9, 9], name="shot")


def test_revert_restores_the_page_and_its_assets_in_a_later_epoch_and_can_be_undone(bench, tmp_path):
    bench.crop(bbox=[20, 230, 9, 9], name="logo")
    bench.write(html='<img src="assets/logo.png">')
    saved = collect(bench.workspace)
    bench.snapshot(name="good one")
    bench.crop(bbox=[0, 0, 9, 9], name="logo")
    bench.write(html="<p>worse</p>")
    later = Bench(tmp_path)
    with pytest.raises(ToolFailure, match="Did you mean 'good-one'"):
        later.revert(name="god-one")
    later.revert(name="good one")
    assert collect(bench.workspace) == saved
    later.revert(name="before-revert")
    assert bench.html == "<p>worse</p>"


def test_inpaint_takes_the_words_off_their_ground(bench):
    banner = np.asarray(opened(bench.inpaint(bbox=[0, 0, 480, 60], name="banner").images[0])).astype(int)
    assert np.abs(banner - (0x12, 0x3A, 0x6B)).max() <= 8
    blank = np.asarray(opened(bench.inpaint(bbox=[0, 220, 200, 80], erase=[18, 228, 124, 54]).images[0]))
    assert blank.min() >= 245
    with pytest.raises(ToolFailure, match="No text was found"):
        bench.inpaint(bbox=[0, 220, 200, 80])
