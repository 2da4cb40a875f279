import base64
import json
import multiprocessing
import re
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import pytest
from PIL import Image

from tests.support.small_case import PAGE, devset
from vhsite import browser, rewards
from vhsite.errors import InfrastructureError, UsageError, VhsiteError

REPLY = f"```html\n{PAGE}\n```"


@pytest.fixture
def source():
    rewards.configure(workers=0)
    yield devset() / "ferry" / "page_snapshot.png"
    rewards.configure()
    rewards.close()


def test_trl_completions_are_text_or_messages(source):
    parts = [{"role": "assistant", "content": [{"type": "text", "text": REPLY}]}]
    from_a_tool = [{"role": "assistant", "content": "Done."}, {"role": "tool", "content": REPLY}]
    image = Image.open(source)
    found = rewards.trl_reward(
        prompts=[""] * 3,
        completions=[REPLY, parts, from_a_tool],
        images=[[image], [{"bytes": source.read_bytes(), "path": None}], [image]],
        source=["a dataset's name"] * 3,
        trainer_state=None,
    )
    assert found[0] == found[1] > 0.95
    assert found[2] == 0


def test_a_dataset_without_sources_is_refused(source):
    with pytest.raises(UsageError, match="source, image, images"):
        rewards.trl_reward(prompts=[""], completions=[REPLY], picture=[source])


def test_verl_gets_a_float(source):
    reward = rewards.compute_score(data_source="ui", solution_str=REPLY, ground_truth=str(source), extra_info=None)
    assert 0.95 < reward <= 1


def test_a_failure_of_ours_is_never_a_zero(source, monkeypatch):
    def failing(*_, **__):
        raise InfrastructureError("The browser failed.")

    monkeypatch.setattr(browser, "draw", failing)
    assert rewards.trl_reward(prompts=[""], completions=[REPLY], source=[source]) == [None]
    with pytest.raises(InfrastructureError, match="must not count as 0"):
        rewards.compute_score("ui", REPLY, source)


def test_a_column_of_base64_is_a_source(source):
    text = base64.b64encode(source.read_bytes()).decode()
    assert (
        rewards.trl_reward(completions=[REPLY], source=["https://example.org/" + "long/" * 60], image=[text])[0] > 0.95
    )


def test_verls_reward_kwargs_are_settings_and_unknown_ones_are_refused(source):
    sample = {"data_source": "ui", "solution_str": REPLY, "ground_truth": str(source), "extra_info": {}}
    call = partial(rewards.compute_score, **sample, reward_router_address="host:1", reward_model_tokenizer=None)
    assert call(crop=20) < 0.95 < call()
    with pytest.raises(VhsiteError, match="Did you mean 'editability_weight'"):
        call(editability_wieght=0.3)
    with pytest.raises(VhsiteError, match="Did you mean 'workers'"):
        rewards.configure(worker=2)


def test_settings_reach_a_spawned_process(source):
    rewards.configure(workers=0, crop=20)
    call = partial(rewards.trl_reward, completions=[REPLY], source=[source])
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        assert child.submit(call).result() == call()


class Trainer:
    """What `GRPOTrainer` shows of itself to a reward function."""

    def __init__(self, *reward_funcs):
        self.reward_funcs = reward_funcs

    def log_metric(self, name, value):
        pass


def test_beside_a_second_reward_our_failure_gives_no_advantage_and_no_penalty(source, monkeypatch):
    def call(found, *others):
        monkeypatch.setattr(rewards, "_pending", lambda *_: None)
        monkeypatch.setattr(rewards, "_rewards", lambda _: found)
        log_metric = Trainer(rewards.trl_reward, *others).log_metric
        return rewards.trl_reward(list("aaab"), [REPLY] * 4, source=[source] * 4, log_metric=log_metric)

    assert call([0.5, None, 1.0, 0.1]) == [0.5, None, 1.0, 0.1]
    assert call([0.5, None, 1.0, 0.1], len) == [0.5, 0.75, 1.0, 0.1]
    with pytest.raises(InfrastructureError, match="must not count as 0"):
        call([0.5, 0.5, 1.0, None], len)


def test_the_trainers_process_imports_no_browser_or_trainer(source):
    rewards.configure(workers=1)
    code = "import sys, vhsite; assert vhsite.rewards.compute_score('', '', sys.argv[1]) == 0; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, source], text=True).split()
    assert not {"trl", "verl", "torch", "playwright", "cv2", "onnxruntime"} & set(modules)


def said(text="", **calls):
    made = [{"type": "function", "function": {"name": name, "arguments": given}} for name, given in calls.items()]
    return {"role": "assistant", "content": text, "tool_calls": made}


def as_text(name, **arguments):
    call = json.dumps({"name": name, "arguments": arguments})
    return f"<tool_call>\n{call}\n</tool_call>\nuser\n<tool_response>\n{WRONG}\n</tool_response>\nassistant\n"


WRONG = PAGE.replace("Harbour ferry times", "Lunch")
MEND = {"edits": [{"find": "Lunch", "value": "Harbour ferry times"}]}
BARE, STYLE = (
    re.sub(r"(?s)<style>.*</style>", '<link rel="stylesheet" href="a.css">', WRONG),
    PAGE.split("style>")[1][:-2],
)
ROLLOUTS = {
    "a reply, then no change": [said(REPLY), {"role": "user", "content": WRONG}, said("The <b>title</b> is right.")],
    "a write and an edit": [said(write=json.dumps({"html": WRONG})), said(write=MEND), said(write="{"), said("Done.")],
    "a revert": [said(write={"html": PAGE}, snapshot={"name": "a"}), said(WRONG), said(revert={"name": "a"})],
    "another harness's files": [
        said(write_file={"path": "/app/a.css", "content": STYLE}, Write={"file_path": "/app/a.html", "content": BARE}),
        said(Edit={"file_path": "/app/a.html", "old_string": "Lunch", "new_string": "Harbour ferry times"}),
    ],
    "several edits in one call": [
        said(Write={"file_path": "a.html", "content": WRONG}),
        said(edit_file={"path": "a.html", "edits": [{"oldText": "Lunch", "newText": "Harbour ferry times"}]}),
    ],
    "an index, then another page": [
        said(Write={"file_path": "index.html", "content": PAGE}),
        said(Write={"file_path": "about.html", "content": WRONG}),
    ],
    "a shell": [{"content": [{"type": "tool_use", "name": "sh", "input": {"run": f"cat > a <<E\n{PAGE}\nE"}}]}],
    "verl's text": as_text("write", html=WRONG) + as_text("write", **MEND) + '<tool_call>\n{"name": "write", "arg',
    "Qwen's XML": f"<tool_call>\n<function=write>\n<parameter=html>\n{PAGE}\n</parameter>\n</function>\n</tool_call>",
}


@pytest.mark.parametrize("rollout", ROLLOUTS)
def test_the_last_page_of_a_rollout_is_found_wherever_it_was_written(source, rollout):
    assert rewards.trl_reward(completions=[ROLLOUTS[rollout]], source=[source])[0] > 0.99


def test_a_better_page_that_came_earlier_or_from_a_tool_earns_nothing(source):
    completions = [WRONG, [said(write={"html": PAGE}), said(WRONG)], as_text("render")]
    plain, spoilt, echoed = rewards.trl_reward(completions=completions, source=[source] * 3)
    assert plain == spoilt < 0.9 and echoed == 0


def test_with_a_start_the_reward_is_the_repair(source):
    completions = ["No change is needed.", [said(write=MEND)]]
    left, mended = rewards.trl_reward(completions=completions, source=[source] * 2, start=[WRONG] * 2)
    assert left == 0 and mended > 0.95
