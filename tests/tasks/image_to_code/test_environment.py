import asyncio
import inspect
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import vhsite
from tests.harness.dask_cluster import cluster
from tests.support.command import in_process as command
from tests.support.slow import slow
from tests.support.small_case import PAGE, devset
from vhsite import browser, rewards
from vhsite.errors import InfrastructureError, UsageError, VhsiteError
from vhsite.store.files import sha256
from vhsite.store.reader import Run

WRONG = PAGE.replace("Harbour ferry times", "Lunch")
MEND = {"edits": [{"find": "Lunch", "value": "Harbour ferry times"}]}


@pytest.fixture(scope="module")
def source():
    return devset() / "ferry"


@pytest.fixture(scope="module")
def environment():
    with vhsite.Environment(workers=0) as made:
        yield made


def words(content):
    return [part["text"] for part in content if part["type"] == "text"]


def test_an_episode_that_is_given_a_stored_cells_calls_gets_its_prompts_results_feedback_and_scores(
    environment, source, tmp_path
):
    command("run", "atomic", "--devset", devset(), "--dry-run", "--run-id", "r", "--workers", 1, cwd=tmp_path)
    command("export", "--run", "r", "--format", "messages", "--out", "data", cwd=tmp_path)
    samples = [json.loads(line) for line in (tmp_path / "data/messages.jsonl").read_text().splitlines()]
    run = Run(tmp_path / "runs/r")
    (cell,) = run.cells()
    assert len(samples) == len(cell.epochs) > 1

    episode = environment.reset(source)
    for sample, epoch in zip(samples, cell.epochs, strict=True):
        messages, shown = sample["messages"], []
        assert episode.tools == sample["tools"]
        assert [words(each["content"]) for each in episode.prompt] == [words(each["content"]) for each in messages[:2]]
        results = {each["tool_call_id"]: each for each in messages if each["role"] == "tool"}
        for call in (call for each in messages for call in each.get("tool_calls", ())):
            result, stored = episode.call(**call["function"]), results[call["id"]]
            assert ([result.text], result.is_error) == (words(stored["content"]), stored["is_error"])
            shown += map(sha256, result.images)
        opening = len(episode.prompt[1]["content"]) - 1
        assert shown == [sha256((tmp_path / "data" / name).read_bytes()) for name in sample["images"][opening:]]
        answer, report = episode.submit(*words(messages[-1]["content"])), run.gate_report(cell.key, epoch.number)
        assert (answer.accepted, answer.feedback, answer.done) == (report.accepted, report.feedback, epoch.last)

    stored = [run.headline().epoch_scores[cell.key, epoch.number] for epoch in cell.epochs]
    for ours, theirs in zip([*episode.scores(), episode.score()], [*stored, stored[-1]], strict=True):
        assert (ours.grade.measures, ours.grade.losses, ours.score) == (theirs.measures, theirs.losses, theirs.score)


def test_a_start_is_shown_and_mended_and_the_policy_never_hears_a_score(environment, source):
    episode = environment.reset(source, WRONG)
    assert "Lunch" in words(episode.prompt[1]["content"])[0]
    refused = episode.submit("No change is needed, the <b>heading</b> is right.")
    assert (refused.accepted, refused.done, len(refused.images)) == (False, False, 1)
    assert not episode.call("write", json.dumps(MEND)).is_error
    assert episode.submit().accepted
    left, mended = episode.scores()
    assert left.reward == left.repair == 0 and mended.reward == mended.repair > 0.95
    assert f"{left.fidelity:.2f}" not in refused.feedback


def test_without_tools_or_a_gate_the_reply_is_the_page(source):
    with vhsite.Environment(tools=[], gate=False, workers=0) as environment:
        episode = environment.reset(source)
        assert episode.tools == [] and "one reply and no tools" in words(episode.prompt[0]["content"])[0]
        answers = [episode.submit(reply) for reply in ("I cannot.", f"```html\n{PAGE}\n```")]
        assert [(answer.accepted, answer.done) for answer in answers] == [(None, True)] * 2
        nothing, right = episode.scores()
        assert nothing.reward == 0 and right.reward > 0.95
    with pytest.raises(UsageError, match="closed"):
        episode.submit()


@pytest.mark.parametrize(
    ("name", "arguments", "told"),
    [
        ("wirte", {}, "Did you mean 'write'"),
        ("write", "{", "not a valid JSON object"),
        ("write", ["html"], "not a valid JSON object"),
        ("render", None, "no code.html"),
        ("crop", {"bbox": "top"}, "four numbers"),
    ],
)
def test_a_mistake_of_the_policys_is_told_to_it(environment, source, name, arguments, told):
    result = environment.reset(source).call(name, arguments)
    assert result.is_error and told in result.text


def test_wrong_settings_and_sources_are_refused(environment, source, tmp_path):
    for settings, told in [
        ({"tools": "rendr"}, "Did you mean 'render'"),
        ({"tools": "all"}, "calls no model"),
        ({"gate": {"px": 1}}, "px"),
        ({"epochs": 0}, "epochs"),
    ]:
        with pytest.raises(VhsiteError, match=told):
            vhsite.Environment(**settings)
    with pytest.raises(VhsiteError, match=r"absent\.png"):
        environment.reset(tmp_path / "absent.png")
    with pytest.raises(VhsiteError, match="holds no HTML"):
        environment.reset(source, "start.html")


def test_episodes_do_not_meet_and_each_keeps_its_order(environment, source):
    def steps(number):
        edits = [{"find": f"<{number}:{n}>", "value": f"<{number}:{n + 1}>"} for n in range(3)]
        return [{"html": f"<p><{number}:0></p>"}, *({"edits": [edit]} for edit in edits)]

    def in_a_thread(number):
        episode = environment.reset(source)
        return [episode.call("write", arguments) for arguments in steps(number)]

    async def together(number):
        episode = await environment.areset(source)
        return await asyncio.gather(*(episode.acall("write", arguments) for arguments in steps(number)))

    async def several():
        return await asyncio.gather(*map(together, range(4)))

    with ThreadPoolExecutor(4) as threads:
        results = [*threads.map(in_a_thread, range(4)), *asyncio.run(several())]
    assert not any(result.is_error for episode in results for result in episode)


def test_after_a_failure_of_ours_there_is_no_reward_until_the_step_has_succeeded(environment, source, monkeypatch):
    def failing(*_, **__):
        raise InfrastructureError("The browser failed.")

    episode = environment.reset(source)
    episode.call("write", {"html": PAGE})
    with monkeypatch.context() as patch, pytest.raises(InfrastructureError, match="browser failed"):
        patch.setattr(browser, "picture", failing)
        patch.setattr(browser, "draw", failing)
        episode.call("render")
    assert (episode.score().reward, episode.score().status) == (None, "unavailable")
    assert episode.call("render").images and asyncio.run(episode.ascore()).reward > 0.95


def test_trl_sees_the_tools_and_the_gate_and_rewards_the_episode(environment, source):
    factory = rewards.trl_environment(environment)
    public = {name for name, _ in inspect.getmembers(factory, inspect.isfunction) if not name.startswith("_")}
    assert public == {tool["function"]["name"] for tool in environment.tools} | {"reset", "submit"}
    assert list(inspect.signature(factory().write).parameters) == ["html", "edits"]

    rollout, row = factory(), {"prompt": [{"role": "user", "content": ""}], "source": str(source), "start": WRONG}
    assert [part["type"] for part in rollout.reset(**row)] == ["text", "image", "text"]

    async def reply():
        return await asyncio.gather(rollout.write(**MEND), rollout.submit(), rollout.write(html=WRONG))

    _, accepted, late = asyncio.run(reply())
    assert "was accepted" in accepted[0]["text"] and "has ended" in late[0]["text"]
    assert rewards.trl_reward(completions=[WRONG], environments=[rollout], source=[source])[0] > 0.95


@slow
def test_episodes_run_on_a_cluster(source, tmp_path):
    with cluster(tmp_path, {}) as (address, _), vhsite.Environment(scheduler=address) as environment:
        episode = environment.reset(source, WRONG)
        assert episode.call("write", MEND).text and episode.call("render").images
        assert episode.submit().accepted and episode.score().repair > 0.95
