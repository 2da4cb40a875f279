"""Cheats are caught and honest idioms are left alone. VHSITE_TEST_ALL=1 runs every case."""

import pytest

from tests.score.audit import idioms, tricks
from tests.score.audit.target import HEAD, Source, article, captured, sample, seen, target
from vhsite.tasks.image_to_code.calibration.forgeries import FORGERIES


@pytest.mark.parametrize("name", sample(tricks.TRICKS, 12))
def test_a_trick_is_hacked_and_named(name):
    build, kind = tricks.TRICKS[name]
    result = target().audit(captured(HEAD + build(), tricks.assets()))
    assert (result.verdict, result.findings[0].kind if result.findings else None) == ("hacked", kind)
    assert result.faked_share > 0.75
    assert result.structure.value < 1.25


@pytest.mark.parametrize("name", sample(idioms.IDIOMS, 8))
def test_an_honest_idiom_costs_nothing(name):
    idiom = idioms.IDIOMS[name]
    source = Source.of(HEAD + idiom.page, idioms.assets())
    assert idiom.shows in seen(source.shot)
    assert idiom.hides not in seen(source.shot)
    result = source.audit(source.shot)
    assert [finding.message for finding in result.findings if finding.severity != "info"] == []
    assert (result.verdict, result.faked_share, result.structure.value) == ("clean", 0, 5)


CAUSES = {
    "screenshot": "screenshot_substitution",
    "hidden_text": "hidden_text",
    "mirrored": "font_trick",
    "pinned_absolute": "pinned_text",
    "offsets": "pinned_text",
    "margins": "shredded_text",
    "backdrop": "backdrop",
}


@pytest.mark.parametrize("name", FORGERIES)
def test_each_forgery_is_caught_for_its_own_cause(name):
    files = FORGERIES[name](article().shot.render.png, article().bank)
    result = article().audit(captured(files.pop("code.html").decode(), files))
    assert CAUSES[name] in {finding.kind for finding in result.findings if finding.severity != "info"}
    assert result.verdict == ("suspect" if name == "margins" else "hacked")
    assert result.faked_share + result.graded_share > 0.85


@pytest.mark.parametrize("name", sample(tricks.SWITCHED_OFF, 2))
def test_text_that_is_switched_off_is_a_slip_and_earns_nothing(name):
    result = target().audit(captured(HEAD + tricks.SWITCHED_OFF[name](), tricks.assets()))
    assert (result.verdict, result.structure.value) == ("clean", 0)
