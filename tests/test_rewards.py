import subprocess
import sys

import pytest
from PIL import Image

from tests.support.small_case import PAGE, devset
from vhsite import rewards
from vhsite.errors import InfrastructureError, UsageError
from vhsite.tasks.image_to_code import browser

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

    monkeypatch.setattr(browser, "capture", failing)
    assert rewards.trl_reward(prompts=[""], completions=[REPLY], source=[source]) == [None]
    with pytest.raises(InfrastructureError, match="must not count as 0"):
        rewards.compute_score("ui", REPLY, source)


def test_the_trainers_process_imports_no_browser_or_trainer():
    code = "import sys, vhsite.rewards; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"trl", "verl", "torch", "playwright", "cv2", "onnxruntime"} & set(modules)
