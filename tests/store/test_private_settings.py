"""A run holds only the harmless part of its settings outside `private/`, and a copy without them says what it lacks."""

import shutil

import pytest

from tests.harness.lab import JUDGED, Lab, counts_up
from tests.support.standin import StandIn
from vhsite.errors import VhsiteError
from vhsite.store.experiment import Condition, Experiment, ModelProfile
from vhsite.store.scrubbing import known_secrets
from vhsite.validation import validate


def drop_private_folders(run_folder):
    for folder in sorted(run_folder.rglob("private"), reverse=True):
        shutil.rmtree(folder)


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ({"top_k": 5, "thinking": {"type": "enabled"}, "safe": [True, None]}, None),
        ({"authorization": "hunter"}, {"authorization": "[withheld]"}),
        ({"routes": [{"via": "hunter", "weight": 2}]}, {"routes": [{"via": "[withheld]", "weight": 2}]}),
        ({"keys": {"k3y-9f2a": 1}}, {"keys": {"[withheld]": 1}}),
    ],
)
def test_extra_body_keeps_its_numbers_and_known_words_alone(given, shown):
    profile = ModelProfile(model="m", extra_body=given)
    public = profile.public()
    assert public.extra_body == (shown or given) and (public.withheld is None) == (shown is None)
    assert public.identity_id == profile.identity_id and public.public() == public


def test_a_word_that_the_run_shows_as_a_name_is_not_hidden_as_a_secret():
    profile = ModelProfile(
        provider="openrouter",
        model="anthropic/claude-5",
        base_url="https://jane:pa55word@gw.invalid/v1?key=abc%2Fdef1",
        extra_body={"provider": {"order": ["Anthropic"]}, "user": "Bearer t0ken-77"},
    )
    condition = Condition(
        id="c", name="c", controller="command", command=["gen", "anthropic/claude-5", "--key=K3Y-441"]
    )
    found = known_secrets(Experiment(name="e", task="t", conditions=[condition], models={"agent": profile}))
    assert found >= {"pa55word", "gw.invalid", "abc/def1", "t0ken-77", "K3Y-441"}
    assert not found & {"Anthropic", "anthropic/claude-5"}


def test_a_copy_of_an_unfinished_run_is_not_resumed(tmp_path):
    lab = Lab(tmp_path, a=1)
    with StandIn(counts_up) as model:
        lab.env |= model.environment()
        lab.vhsite(*lab.start("asker"), "--confirm", "--max-cost=0", code=1)
        drop_private_folders(lab.path)
        assert "lacks its private/ folders" in lab.resume("--confirm", "--max-cost=1", code=1).stderr
        assert model.requests == []


def test_a_copy_is_scored_again_unless_that_would_call_a_profile_that_is_withheld(tmp_path):
    lab = Lab(tmp_path, a=1)
    with StandIn(counts_up) as model:
        lab.env |= model.environment()
        lab.vhsite(*lab.start(), *JUDGED, "--set=models.judge.extra_body.metadata.user_id=lab-7731", "--confirm")
        drop_private_folders(lab.path)
        asked, again = len(model.requests), ["reevaluate", "--run", "r", "--workers", "1", "--confirm"]
        assert "in a private/ folder that this copy lacks" in lab.vhsite(*again, code=1).stderr
        lab.vhsite(*again, "--set=evaluation.judged=false")
        assert len(model.requests) == asked
    lab.vhsite("verify", "--run", "r")


def test_a_key_in_a_home_file_or_among_a_variables_settings_is_a_known_secret():
    files = {".app/config": 'url = "{base_url}"\ntoken = "f00d1234beef5678cafe"\ntimeout_milliseconds = 5'}
    variables = {"APP": '{"search": "0123456789abcdefXYZ"}'}
    condition = Condition(id="c", name="c", controller="command", env=variables, home_files=files)
    assert condition.secrets() == {"f00d1234beef5678cafe", "0123456789abcdefXYZ"}


def test_a_refused_profile_is_not_repeated_with_its_key():
    with pytest.raises(VhsiteError, match=r"^x.toml: `headers_env` takes the names .* values\.$") as refusal:
        validate(ModelProfile, {"model": "m", "headers_env": {"Authorization": "Bearer abc-123"}}, "x.toml")
    assert "abc-123" not in str(refusal.value)
