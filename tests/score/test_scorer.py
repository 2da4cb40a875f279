import asyncio
import base64
import io
import json
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from click.testing import CliRunner
from PIL import Image

import vhsite
from tests.support.slow import slow
from tests.support.small_case import PAGE, devset
from vhsite import browser
from vhsite.cli import main
from vhsite.errors import InfrastructureError, UsageError, VhsiteError
from vhsite.processes import WorkerTimeout
from vhsite.score import reading
from vhsite.score.page_score import reward_of
from vhsite.store.scores import Measure

REPLY = f"<think>Perhaps `<p>` will do.</think>Here is the page:\n\n```html\n{PAGE}\n```\n\nEnjoy!"
WORSE = PAGE.replace("<footer>Return ticket 12.50</footer>", "")
HANGS = PAGE + "<script>for (;;) {}</script>"


@pytest.fixture(scope="module")
def source():
    return devset() / "ferry" / "page_snapshot.png"


@pytest.fixture(scope="module")
def scorer():
    with vhsite.Scorer(workers=1) as made:
        yield made


@pytest.fixture
def here():
    with vhsite.Scorer(workers=0) as made:
        yield made


def test_a_batch_keeps_its_order_and_a_page_that_fails_gets_zero(scorer, source):
    results = scorer.score_many(source, [WORSE, "", REPLY, "I cannot help with that.", "<think>```html\n<p>a"])
    assert [result.status for result in results] == ["ok", "empty", "ok", "empty", "empty"]
    assert [result.reward for result in results[1::2]] == [0, 0]
    assert 0.3 < results[0].reward < 0.95 < results[2].reward == results[2].fidelity
    assert Image.open(io.BytesIO(results[2].render)).size == (480, 300)
    assert pickle.loads(pickle.dumps(results[2])).text_geometry == 5


def test_every_field_equals_that_of_the_command(scorer, source, tmp_path):
    (tmp_path / "worse.html").write_text(WORSE)
    printed = json.loads(
        CliRunner().invoke(main, ["score", str(source), str(tmp_path / "worse.html"), "--json"]).stdout
    )
    result = scorer.score(source, WORSE)
    assert {name: getattr(result, name) for name in printed} == printed
    assert scorer.rewards([(source, tmp_path / "worse.html")]) == [printed["reward"]]


def test_a_source_may_be_a_path_bytes_or_an_image_with_its_density(here, source):
    retina = Image.open(source).resize((960, 600), Image.Resampling.NEAREST)
    retina.info["dpi"] = (144, 144)
    results = here.score_pairs((each, WORSE) for each in (str(source), source.read_bytes(), retina))
    assert len({result.reward for result in results}) == 1


def test_a_source_may_be_base64(here, source):
    data = source.read_bytes()
    plain = base64.b64encode(data).decode()
    forms = [data, plain, f"data:image/png;base64,{plain}", base64.encodebytes(data).decode()]
    forms.append(base64.urlsafe_b64encode(data).decode().rstrip("="))
    assert len(set(here.rewards((each, WORSE) for each in forms))) == 1
    with pytest.raises(VhsiteError, match="names no file, and is not base64"):
        here.score("Make this page. " * 99, PAGE)


@pytest.mark.parametrize("call", ["score_many", "ascore_many"])
def test_closing_during_a_call_says_so(source, call):
    scorer = vhsite.Scorer(workers=1)
    threading.Timer(0.3, scorer.close).start()
    with pytest.raises(UsageError, match="closed"):
        asyncio.run(getattr(scorer, call)(source, [HANGS] * 5))


def test_a_worker_that_is_stuck_is_our_failure(here, source, monkeypatch):
    def stuck(*_, **__):
        raise WorkerTimeout("It took more than 120 s.")

    monkeypatch.setattr(browser, "draw", stuck)
    assert here.score(source, PAGE).reward is None


def test_threads_and_async_code_may_share_a_scorer(scorer, source):
    async def in_a_loop():
        return [*await scorer.ascore_many(source, [WORSE]), scorer.score(source, WORSE)]

    with ThreadPoolExecutor(2) as threads:
        results = [*threads.map(lambda _: scorer.score(source, WORSE), range(2)), *asyncio.run(in_a_loop())]
    assert len({result.reward for result in results}) == 1


def test_a_reply_that_names_a_file_does_not_earn_its_score(here, source):
    with pytest.warns(UserWarning, match="pass a pathlib.Path"):
        assert here.score(source, str(source.with_name("src.html"))).reward == 0


def test_a_hanging_page_gets_zero_and_the_next_is_unharmed(scorer, source):
    hung = scorer.score(source, HANGS, timeout=0.5)
    assert (hung.reward, hung.status, hung.notes[0]) == (0, "page_timeout", "The page was not done after 0.5 s.")
    assert scorer.score(source, PAGE).passed


@pytest.mark.parametrize("failures", [2, 3])
def test_a_failure_of_ours_is_retried_and_then_none(here, source, monkeypatch, failures):
    real, calls = browser.draw, []

    def failing(*arguments, **options):
        calls.append(1)
        if len(calls) <= failures:
            raise InfrastructureError("The browser failed.")
        return real(*arguments, **options)

    monkeypatch.setattr(browser, "draw", failing)
    result = here.score(source, PAGE)
    if failures == 2:
        assert result.passed
    else:
        assert (result.reward, result.score, result.canvas, result.status) == (None, None, None, "unavailable")
        assert "The browser failed" in result.notes[0]


def test_a_source_is_prepared_once_and_few_are_kept(source, monkeypatch):
    real, prepared = reading.read_source, []
    monkeypatch.setattr(
        reading, "read_source", lambda case, truth: prepared.append(case.record.name) or real(case, truth)
    )
    with vhsite.Scorer(workers=0, cached_sources=1) as small:
        for each in (source, source, source.read_bytes(), source):
            small.score_many(each, ["", ""])
    assert prepared == ["page_snapshot", "The source's bytes", "page_snapshot"]


@slow
def test_pages_are_drawn_while_a_new_source_is_read_and_score_the_same(here, source, monkeypatch):
    real, early = vhsite.Scorer._draw_early, []
    monkeypatch.setattr(vhsite.Scorer, "_draw_early", lambda *given: early.append(real(*given)) or early[-1])
    pages, unread = [WORSE, source.with_name("src.html"), "", REPLY], Image.open(source).convert("RGB")
    unread.putpixel((479, 299), (254, 255, 255))
    with vhsite.Scorer(workers=2) as two:
        two.score_pairs([(source, PAGE), (source.parent, PAGE)])
        early.clear()
        results = two.score_many(unread, pages)
    assert early[0].result()
    assert results == here.score_many(unread, pages)


def test_wrong_requests_are_refused_by_name(here, source):
    with pytest.raises(VhsiteError, match="The source's bytes: not a PDF or an image"):
        here.score(b"not a picture", PAGE)
    with pytest.raises(UsageError, match="list of pages"):
        here.score_many(source, PAGE)
    with pytest.raises(VhsiteError, match="editability_weight"):
        vhsite.Scorer(editability_weight=2)
    with pytest.raises(VhsiteError, match="asset_hosts"):
        vhsite.Scorer(asset_hosts="fonts.example")
    here.close()
    with pytest.raises(UsageError, match="closed"):
        here.score(source, PAGE)


@pytest.mark.parametrize(("weight", "expected"), [(0, 0.8), (0.5, 0.5), (1, 0.2)])
def test_editability_takes_its_share_of_fidelity(weight, expected):
    measures = {"fidelity": Measure(value=0.8), "editability": Measure(value=0.25)}
    assert reward_of(measures, weight) == expected


def descendants():
    return set(psutil.Process().children(recursive=True))


@slow
def test_a_hanging_page_delays_no_other_and_no_process_is_left(source):
    before = descendants()
    with vhsite.Scorer(workers=1) as own, ThreadPoolExecutor(1) as thread:
        own.score(source, PAGE)
        hanging = thread.submit(
            own.score, source, PAGE + "<script>addEventListener('load', () => { for (;;); })</script>"
        )
        time.sleep(0.5)
        assert own.score(source, PAGE).passed
        assert hanging.result().reward == 0
        started = descendants() - before
        assert sum("vhsite.processes" in process.cmdline() for process in started if process.is_running()) == 2
    assert [each for each in psutil.wait_procs(started, timeout=10)[1] if each.status() != psutil.STATUS_ZOMBIE] == []


@slow
def test_a_worker_that_is_killed_is_replaced(source):
    before = descendants()
    with vhsite.Scorer(workers=1) as own, ThreadPoolExecutor(1) as thread:
        expected = own.score(source, WORSE).reward
        (worker,) = set(psutil.Process().children()) - before
        batch = thread.submit(own.score_many, source, [WORSE] * 3)
        worker.kill()
        assert [result.reward for result in batch.result()] == [expected] * 3


@slow
def test_a_cluster_gives_the_same_values(here, source):
    distributed = pytest.importorskip("distributed")
    pages = [WORSE, source.with_name("src.html"), ""]
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, dashboard_address=None) as cluster,
        vhsite.Scorer(scheduler=cluster.scheduler_address) as remote,
    ):
        assert remote.score_many(source.parent, pages) == here.score_many(source.parent, pages)
