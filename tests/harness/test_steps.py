"""The pictures that are kept of an epoch's tool calls."""

from types import SimpleNamespace

from PIL import Image

from tests.support.command import vhsite
from tests.support.small_case import PAGE, devset
from tests.support.standin import Answer, StandIn
from tests.support.standin.cell import png
from vhsite.harness.protocols import ToolOutput
from vhsite.harness.steps import Steps
from vhsite.harness.tool_calls import CallLog
from vhsite.store.reader import open_run

RED = "<body style='background:#f00'>"


def test_each_call_keeps_what_it_showed_and_the_page_that_it_left(tmp_path):
    def agent(seen):
        calls = [("write", {"html": RED}), ("render", {}), ("write", {"html": PAGE})]
        return Answer(tools=calls) if seen.turn == 1 else "Done."

    options = "--devset", devset(), "--runs-dir", tmp_path, "--run-id", "r", "--workers", 1, "--replicates", 1
    with StandIn(agent) as server:
        vhsite("run", "verification", "--condition", "H0P0", "--confirm", *options, env=server.environment())
    run = open_run(tmp_path, "r")
    [cell] = run.cells()
    first, looked, last = cell.final.tool_calls

    def middle(picture):
        with Image.open(run.epoch_dir(cell.key, 1) / picture.path) as image:
            return image.convert("RGB").getpixel((image.width // 2, image.height // 2))

    for picture in (first.after, *looked.pictures):
        red, green, _ = middle(picture)
        assert red > 240 and green < 16
    assert (first.pictures, len(looked.pictures), looked.after) == ([], 1, None)
    assert last.after == cell.final.pictures[0]


def test_a_change_that_a_batch_of_calls_made_is_shown_on_its_last(tmp_path):
    page = {}
    steps = Steps(SimpleNamespace(draft=page.copy, picture=lambda draft: png()))
    log = CallLog(tmp_path, lambda *event: None, keep_step=steps.keep)
    page["code.html"] = b"first"
    with log.batch():
        for name in ("ls", "write_file"):
            log.add(name, {}, ToolOutput(""), False, None)
    page["code.html"] = b"later"
    assert [bool(call.after) for call in steps.pictured(log.calls, None)] == [False, True]
