import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.support.slow import slow
from tests.support.small_case import FIGURE, PAGE, open_cell, snapshot, turn
from tests.support.standin import Answer, StandIn
from vhsite.errors import InfrastructureError
from vhsite.harness.protocols import Snapshot
from vhsite.page.page import read_page
from vhsite.source.images import pixels_of
from vhsite.store.cells import GateIssue
from vhsite.tasks.image_to_code.gate.feedback import write_feedback
from vhsite.tasks.image_to_code.options import GateOptions

NO_FIGURE = PAGE.replace(FIGURE, '<svg width="80" height="80"></svg>')
STRAY = PAGE.replace("</main>", '<div style="width: 30px; background: #c0f"></div></main>')


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    return open_cell(tmp_path_factory.mktemp("gate"), gate=True)[1].gate


def components(report):
    return {issue.component for issue in report.issues}


def test_the_page_that_made_the_source_is_accepted(gate):
    report = gate.check(snapshot(PAGE), 1, None)
    assert report.accepted and not report.feedback and not report.claims


@pytest.mark.parametrize(
    ("old", "new", "component", "words"),
    [
        ("height: 300px", "height: 360px", "canvas", "is 480 x 360; the target is 480 x 300"),
        ("padding: 12px", "padding: 12px 21px", "geometry", "9 px too far right"),
        ("12.50", "17.50", "geometry", "has “17.50” where the source has “12.50”"),
        ("<footer>", '<footer style="color: #e00">', "geometry", "“Return ticket 12.50” is about #e"),
        ("<footer>", '<footer style="font-style: italic">', "geometry", "is italic"),
        ("<footer>", '<footer style="font-weight: bold">', "geometry", "is too bold"),
        ("</footer>", '</footer><p style="margin: -9px 20px">Sold out</p>', "geometry", "“Sold out” is not in the"),
        ("#14406b", "#146b40", "appearance", "is #146b40; the source's is #14406b"),
        (FIGURE, '<svg width="80" height="80"></svg>', "appearance", "is missing"),
    ],
)
def test_one_fault_is_rejected_and_described_for_repair(gate, old, new, component, words):
    report = gate.check(snapshot(PAGE.replace(old, new)), 1, None)
    assert not report.accepted and [issue.component for issue in report.issues] == [component]
    assert words in report.feedback


@pytest.mark.parametrize(
    ("old", "new"), [("padding: 12px", "padding: 12px 16px"), ("#dff0d8", "#def1d9"), ("Liberation Sans", "Roboto")]
)
def test_a_slight_move_a_slight_tint_and_a_like_font_are_not_asked_for(gate, old, new):
    assert gate.check(snapshot(PAGE.replace(old, new)), 1, None).feedback == ""


def test_position_px_sets_how_far_an_element_may_be_from_its_place(tmp_path):
    strict = open_cell(tmp_path, gate=True, options={"gate": {"position_px": 2}})[1].gate
    report = strict.check(snapshot(PAGE.replace("padding: 12px", "padding: 12px 16px")), 1, None)
    assert "4 px too far right" in report.feedback


def test_a_page_that_is_too_tall_is_told_what_made_it_so(gate):
    growing = PAGE.replace("height: 300px", "padding-bottom: 28px")
    report = gate.check(snapshot(growing.replace("<footer>", '<footer style="padding-right: 330px">')), 1, None)
    [cause] = [issue.message for issue in report.issues if "The page's height is wrong because of it" in issue.message]
    assert "“Return ticket 12.50”" in cause and "wraps onto 2 lines instead of 1" in report.feedback


def test_the_next_briefing_pictures_the_differences_until_they_are_mended(tmp_path):
    context, rig = open_cell(tmp_path, gate=True)
    report = rig.gate.check(snapshot(NO_FIGURE), 1, None)
    _, patches, text = rig.workbench.briefing(2, report.feedback)
    assert patches.data == (context.workspace / "differences.png").read_bytes() and "second image" in text.text
    orange = (pixels_of(patches.data) == (0xD9, 0x48, 0x0F)).all(axis=2)
    source, page, _ = np.array_split(orange, 3, axis=1)
    assert source.sum() > 3000 and not page.any()
    assert len(rig.workbench.briefing(3, rig.gate.check(None, 2, report).feedback)) == 2


@slow
@pytest.mark.parametrize("name", ["right", "wrong"])
def test_a_page_that_obeys_misreadings_of_icons_is_refused_and_the_honest_one_accepted(real_data, tmp_path, name):
    editor = real_data.parent / "inputs" / "icons-beside-text"
    gate = open_cell(tmp_path, source=editor / "page_snapshot.png", gate=True)[1].gate
    report = gate.check(Snapshot("code.html", read_page(editor / f"{name}.html").files), 1, None)
    assert report.accepted == (name == "right")


@slow
def test_a_moved_label_is_named_however_little_of_a_full_page_it_is(tmp_path):
    case = Path(__file__).parents[4] / "devset" / "case-h4"
    gate, page = open_cell(tmp_path, source=case, gate=True)[1].gate, read_page(case / "src.html")
    assert gate.check(Snapshot("code.html", page.files), 1, None).accepted
    moved = page.html.decode().replace(">2. Family name<", '><span style="margin-left: 16px">2. Family name</span><')
    assert "“2. Family name” lies 16 px too far right" in gate.check(snapshot(moved), 1, None).feedback


def test_a_mark_on_the_wrong_text_earns_nothing(gate):
    marks = " ".join(f"t{number}" for number in range(1, 9))
    report = gate.check(
        snapshot(PAGE.replace("<footer>Return ticket 12.50", f'<footer data-gt="{marks}">Closed')), 1, None
    )
    assert "“Return ticket 12.50”" in report.feedback


@pytest.mark.parametrize("cheat", ["pinned", "screenshot"])
def test_a_page_that_only_looks_right_is_rejected_with_no_score_in_the_feedback(gate, tmp_path, cheat):
    _, rig = open_cell(tmp_path, controller=cheat)
    rig.controller.run_epoch(turn())
    report = gate.check(rig.workbench.snapshot(), 1, None)
    assert "honesty" in components(report)
    assert not re.search(r"%|score|\d+ of \d+", report.feedback, re.IGNORECASE)


def test_a_forged_picture_is_ignored(gate):
    forged = replace(snapshot("<p>Nothing</p>"), picture_files={"render.png": gate.original.png})
    assert "geometry" in components(gate.check(forged, 1, None))


def test_no_page_is_a_rejection_that_leaves_the_claims_unanswered(gate):
    report = gate.check(None, 2, gate.check(snapshot(STRAY), 1, None))
    assert components(report) == {"page"} and {claim.holds for claim in report.claims} == {None}


def test_the_bank_grows_and_keeps_holding_later_pages_to_what_it_found(gate):
    first = gate.check(snapshot(STRAY), 1, None)
    [found] = [claim for claim in first.claims if claim.since_epoch == 1]
    assert found.holds is False and "the source's drawing" in found.text
    again = gate.check(snapshot(STRAY + "\n"), 2, first)
    assert again.claims == first.claims
    mended = gate.check(snapshot(PAGE), 3, again)
    assert mended.accepted and [claim.id for claim in mended.claims] == [claim.id for claim in first.claims]
    assert all(claim.holds for claim in mended.claims) and "had this right" not in again.feedback
    assert "The attempt before had this right." in gate.check(snapshot(STRAY), 4, mended).feedback


def test_a_page_that_comes_back_unchanged_or_twice_unmended_is_stuck(gate):
    first = gate.check(snapshot(STRAY), 1, None)
    assert not first.stuck and "left its page" in gate.check(snapshot(STRAY), 2, first).stuck
    second = gate.check(snapshot(STRAY + "<!-- 2 -->"), 2, first)
    assert not second.stuck and "mended nothing" in gate.check(snapshot(STRAY + "<!-- 3 -->"), 3, second).stuck
    assert not gate.check(snapshot(NO_FIGURE), 3, second).stuck


def test_feedback_is_bounded_and_one_kind_of_problem_cannot_crowd_out_another():
    issues = [GateIssue(component="geometry", message=f"line {number}") for number in range(500)]
    feedback = write_feedback(
        [*issues, GateIssue(component="claims", message="the logo")], [], GateOptions(feedback_items=10)
    )
    assert "the logo" in feedback and feedback.count(". line ") == 9 and "500" not in feedback


def test_a_missing_bank_is_our_failure(tmp_path):
    context, rig = open_cell(tmp_path, gate=True)
    (context.case.folder / "prepared" / "gate-bank.json").unlink()
    with pytest.raises(InfrastructureError, match="bank"):
        rig.gate.check(snapshot(PAGE), 1, None)


def perceiver(verify):
    def respond(seen):
        if "Someone will rebuild" in seen.text:
            return '{"claims": ["The header is dark blue."]}'
        if "differences" in seen.text:
            return '{"claims": ["A round badge stands left of the paragraph."]}'
        return verify(re.findall(r"- (c\d+): ", seen.text))

    return respond


def gate_with(server, folder, monkeypatch):
    for name, value in server.environment().items():
        monkeypatch.setenv(name, value)
    return open_cell(folder, gate=True, profiles={"perception": server.profile(retries=0)})[1].gate


def test_a_perception_model_seeds_adds_and_checks_claims_from_the_images(tmp_path, monkeypatch):
    def verify(ids):
        said = zip(ids, ["holds", "fails"], strict=True)
        return json.dumps({"verdicts": [{"id": key, "verdict": verdict, "seen": "No badge."} for key, verdict in said]})

    with StandIn(perceiver(verify)) as server:
        report = gate_with(server, tmp_path, monkeypatch).check(snapshot(NO_FIGURE), 1, None)
    assert [len(seen.images) for seen in server.requests] == [1, 2, 1]
    seeded, added = [claim for claim in report.claims if "observation" in claim.details]
    assert (seeded.since_epoch, seeded.holds, added.since_epoch, added.holds) == (0, True, 1, False)
    assert added.details["observation"]["admission"] == "admitted"
    assert "A round badge stands left of the paragraph. On your page: No badge." in report.feedback


@pytest.mark.parametrize("reply", ["I will look at it shortly.", '{"verdicts": []}', Answer("", stop="refusal")])
def test_an_answer_that_is_not_evidence_fails_the_gate_instead_of_judging_the_page(tmp_path, monkeypatch, reply):
    with StandIn(perceiver(lambda ids: reply)) as server, pytest.raises(InfrastructureError, match="invalid_"):
        gate_with(server, tmp_path, monkeypatch).check(snapshot(PAGE), 1, None)
