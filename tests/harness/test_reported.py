"""What an import takes from another harness's `trajectory.json` and `result.json`."""

import json

import pytest

from tests.support.standin.cell import png
from vhsite.harness.reported import read_reported
from vhsite.store.base import Usage


def agent(epoch=None, **metrics):
    call = {"tool_call_id": "c", "function_name": "shell", "arguments": {"cmd": "ls \ud83d", "ratio": float("nan")}}
    picture = {"type": "image", "source": {"media_type": "image/png", "path": "seen.png"}}
    outside = {"type": "image", "source": {"media_type": "image/png", "path": "../outside.png"}}
    results = [{"content": [{"type": "text", "text": "code.html"}, picture, outside]}]
    step = {"source": "agent", "message": "Looking.", "tool_calls": [call], "observation": {"results": results}}
    return step | {"metrics": metrics, "extra": {"epoch": epoch}}


def read(tmp_path, epochs=1, warn=pytest.fail, **files):
    folder = tmp_path / "case"
    folder.mkdir()
    (folder / "seen.png").write_bytes(png())
    (tmp_path / "outside.png").write_bytes(png(colour="red"))
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return read_reported(folder, epochs, warn)


@pytest.mark.parametrize(
    "result",
    [
        {"agent_result": {"n_input_tokens": 100, "n_cache_tokens": 60, "n_output_tokens": 7, "cost_usd": 0.5}},
        {"usage": {"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 7}, "total_cost_usd": 0.5},
        {"usage": {"input_tokens": 100, "cached_input_tokens": 60, "output_tokens": 7}, "cost": 0.5},
        {"input_tokens": 40, "cache_read_tokens": 60, "output_tokens": 7, "cost_usd": 0.5},
        {"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 60}, "completion_tokens": 7, "cost": 0.5},
    ],
)
def test_every_usual_way_to_count_the_cache_gives_the_same_usage(tmp_path, result):
    [epoch] = read(tmp_path, result=result)
    assert epoch.usage == Usage(input_tokens=40, cache_read_tokens=60, output_tokens=7, cost_usd=0.5)


def test_what_is_not_reported_is_not_zero(tmp_path):
    [epoch] = read(tmp_path, result={"cost": "n/a", "input_tokens": -1, "accepted": True})
    assert epoch.usage is None


def test_steps_give_calls_and_only_the_folders_own_pictures(tmp_path):
    steps = [{"source": "user", "message": "Go."}, agent(prompt_tokens=10, completion_tokens=2), agent()]
    [epoch] = read(tmp_path, trajectory={"steps": steps})
    assert epoch.usage == Usage(calls=2, input_tokens=10, output_tokens=2, cost_usd=None, partial=True)
    assert [(call.name, call.result) for call in epoch.steps.calls] == [
        ("shell", "code.html\n[image, not supplied]")
    ] * 2
    assert len(epoch.steps.pictures) == 1 and epoch.to_bytes()


@pytest.mark.parametrize(("marks", "costs"), [((1, 2), [0.25, 0.25]), ((None, None), [None, 0.5])])
def test_a_total_is_not_spread_over_epochs_by_guess(tmp_path, marks, costs):
    steps = [agent(mark, prompt_tokens=5, completion_tokens=1, cost_usd=0.25) for mark in marks]
    epochs = read(tmp_path, 2, trajectory={"steps": steps, "final_metrics": {"total_cost_usd": 0.5}})
    assert [epoch.usage and epoch.usage.cost_usd for epoch in epochs] == costs
    assert epochs[-1].usage_is_total == (None in costs)


def test_a_trajectory_in_another_format_is_named_and_the_cost_is_kept(tmp_path):
    warnings = []
    [epoch] = read(tmp_path, warn=warnings.append, trajectory={"history": []}, result={"cost_usd": 2})
    assert "trajectory.json: not ATIF: 'steps' is missing" in warnings[0]
    assert epoch.steps is None and epoch.usage.only_cost
