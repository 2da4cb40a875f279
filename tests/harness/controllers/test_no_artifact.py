"""An epoch that leaves nothing says why."""

import pytest

from tests.support.standin import Answer, script
from tests.support.standin.cell import TinyCell


@pytest.mark.parametrize(
    ("controller", "answers", "reason"),
    [
        ("single", ["I see a page."], "The reply held no artifact."),
        ("tool_loop", ["I see a page."], "The model never called a tool"),
        ("tool_loop", [Answer(tools=[("look", {})]), "I saw it."], "used its tools, but wrote no artifact"),
    ],
)
def test_the_reason_tells_a_useless_reply_from_unused_tools(standin, tmp_path, controller, answers, reason):
    standin.responder = script(*answers)
    cell = TinyCell(tmp_path, controller, standin.profile(), tools=["look"] if controller == "tool_loop" else [])
    assert reason in cell.run().unavailable
