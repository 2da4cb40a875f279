import shutil

import numpy as np
from PIL import Image

from tests.support.small_case import open_cell, turn
from vhsite.source.images import pixels_of
from vhsite.store.base import Box
from vhsite.store.files import read_files
from vhsite.tasks.image_to_code.layout.analysis import analyse
from vhsite.tasks.image_to_code.layout.parts import Figure, Panel


def first_epoch(folder, **settings):
    context, rig = open_cell(folder, controller="ocr_flow", **settings)
    rig.controller.run_epoch(turn())
    return context, rig


def test_ocr_flow_sets_panels_in_css_and_a_paragraph_as_one_wrapping_element(tmp_path):
    _, rig = first_epoch(tmp_path, gate=True)
    snapshot = rig.workbench.snapshot()
    html = snapshot.files["code.html"].decode()
    assert ">Boats leave the north pier every hour from seven until dusk, and take bicycles free of charge.<" in html
    assert "background: #14406b" in html and "background: #dff0d8; border-radius" in html
    assert "position" not in html and "style=" not in html
    assert [pixels_of(data).shape[0] < 90 for name, data in snapshot.files.items() if name.endswith(".png")] == [True]
    assert rig.gate.check(snapshot, 1, None).accepted


def test_writing_is_erased_before_anything_is_cropped(tmp_path):
    context, _ = open_cell(tmp_path)
    source = analyse((context.workspace / "target.png").read_bytes())
    for line in (line for paragraph in source.page.paragraphs() for line in paragraph.lines):
        assert np.ptp(np.asarray(source.crop(line.box)), axis=(0, 1)).max() == 0


def test_a_picture_with_no_text_still_gives_a_page_of_its_size(tmp_path):
    Image.new("RGB", (120, 90), "#336699").save(tmp_path / "plain.png")
    snapshot = first_epoch(tmp_path, source=tmp_path / "plain.png")[1].workbench.snapshot()
    assert np.array_equal(
        pixels_of(snapshot.picture_files["render.png"]), np.asarray(Image.open(tmp_path / "plain.png"))
    )


def spoil(context):
    """Lose the figure and the heading, and move the text of the footer."""
    kept = context.state / "layout.json"
    page = Panel.model_validate_json(kept.read_bytes())
    for panel in page.panels():
        panel.parts = [] if panel.box == Box(0, 0, 480, 64) else panel.parts
        panel.parts = [part for part in panel.parts if not isinstance(part, Figure)]
    next(part for part in page.paragraphs() if part.lines[0].text.startswith("Return")).nudge = (15, 0)
    kept.write_text(page.model_dump_json())
    return page


def test_the_gated_baseline_repairs_a_page_from_the_gates_report_and_resumes_to_the_same_result(tmp_path):
    context, rig = first_epoch(tmp_path / "unbroken", gate=True)
    files = analyse(rig.gate.original.png).files(spoil(context))
    (context.workspace / "code.html").write_bytes(files["code.html"])
    report = rig.gate.check(rig.workbench.snapshot(), 1, None)
    assert {issue.component for issue in report.issues} == {"geometry", "appearance"}
    shutil.copytree(context.state, tmp_path / "resumed" / "state")

    notes = rig.controller.run_epoch(turn(2, report)).notes
    assert sorted(note.partition(":")[0] for note in notes) == [
        "Blocks moved to their place",
        "Missing lines added",
        "Regions restored from a crop",
    ]
    assert rig.gate.check(rig.workbench.snapshot(), 2, report).accepted

    resumed, other = open_cell(tmp_path / "resumed", controller="ocr_flow", gate=True)
    other.controller.run_epoch(turn(2, report))
    assert read_files(resumed.workspace) == read_files(context.workspace)
