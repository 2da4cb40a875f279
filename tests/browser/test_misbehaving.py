"""A page that misbehaves ends with a named status, reaches nothing, and leaves the next page unharmed."""

import asyncio
import select
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest
from PIL import Image
from playwright.async_api import Error as PlaywrightError

from tests.score.audit.target import seen
from tests.support.pages import page_of
from vhsite import browser
from vhsite.browser import drawing, tab, visit
from vhsite.browser.chromium import BrowserHost, NoChromium, host
from vhsite.browser.limits import LIMITS, time_limit
from vhsite.errors import InfrastructureError
from vhsite.page.outside import Outside
from vhsite.page.page import read_page
from vhsite.primitives.viewport import Viewport

HOG = "<script>const kept = []; for (;;) kept.push(new Uint8Array(2 ** 25).fill(1))</script>"
SWARM = "<body><script>setTimeout(() => document.body.innerHTML = '<p>'.repeat(3000))</script>"
STALL = "<script>window.Promise = new Proxy(Promise, {construct: (Real) => new Real(() => {})})</script>"
OWN_WINDOW = "<script></script>"
BRIEFLY = {"load_cpu_seconds": 0.3}
FAULTS = {
    "endless script": ("<script>for (;;) alert(1)</script>", "page_timeout", BRIEFLY),
    "endless timer": ("<script>setTimeout(() => { for (;;); }, 900)</script>", "page_timeout", BRIEFLY),
    "memory hog": (HOG, "page_crashed", {"memory_bytes": 400 << 20}),
    "ten million pixels": ('<div style="height:10000000px"></div>', "page_too_large", {}),
    "500,000 nodes": ("<i></i>" * 500_000, "page_too_many_nodes", {}),
    "nodes made by a script": (SWARM, "page_too_many_nodes", {"nodes": 2000}),
    "a promise that is never kept": (STALL, "page_timeout", {"idle_seconds": 0.5}),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_page_past_a_limit_gets_a_named_fault(capture, monkeypatch, name):
    body, fault, limits = FAULTS[name]
    with monkeypatch.context() as patch:
        for limit, value in limits.items():
            patch.setattr(LIMITS, limit, value)
        shot = capture(body)
    assert (shot.render.fault, shot.render.png, len(shot.render.notes)) == (fault, None, 1)
    assert seen(capture("next page")) == "next page"


def test_the_time_that_this_process_stands_still_is_not_the_pages(capture, monkeypatch):
    real = tab.Tab._settle

    async def suspended(*arguments):
        time.sleep(1.2)  # Nothing of ours runs meanwhile, as after Ctrl-Z.
        await asyncio.sleep(2 * visit.TICK_SECONDS)
        await real(*arguments)

    monkeypatch.setattr(tab.Tab, "_settle", suspended)
    monkeypatch.setattr(visit, "TICK_SECONDS", 0.05)
    with time_limit(1):
        assert seen(capture("patient")) == "patient"


def test_the_time_that_measuring_takes_is_not_the_pages(capture, monkeypatch):
    real = drawing.measure

    async def slowly(*arguments):
        await asyncio.sleep(1.2)
        return await real(*arguments)

    monkeypatch.setattr(drawing, "measure", slowly)
    monkeypatch.setattr(visit, "TICK_SECONDS", 0.05)
    with time_limit(1):
        assert seen(capture("patient")) == "patient"


def test_waiting_by_its_own_choice_is_the_pages_time(capture):
    with time_limit(0.5):
        assert capture(STALL).render.notes == ("The page was not done after 0.5 s.",)


def test_a_page_without_html_is_a_fault():
    assert browser.picture(page_of("I cannot."), Viewport(400, 300)).fault == "empty"


def test_dialogs_windows_downloads_and_redirects_are_prevented_and_named(capture, folder):
    (folder / "other.html").write_text("elsewhere")
    shot = capture("""<meta http-equiv=refresh content="0;url=other.html">before <a id=a download href=other.html></a>
        <script>alert(1); confirm(2); open('other.html'); a.click(); location = 'other.html'; location = 'about:blank';
        onbeforeunload = () => 'stay'</script> after""")
    assert seen(shot) == "before after"
    for action in ("open a dialog", "open a window", "navigate away"):
        assert action in " ".join(shot.render.notes)


@pytest.fixture
def listener():
    """A loopback port of our own, TCP and UDP, that never answers; and whether anything has come to it."""
    with socket.create_server(("127.0.0.1", 0)) as stream, socket.socket(type=socket.SOCK_DGRAM) as packets:
        packets.bind(stream.getsockname())
        yield f"127.0.0.1:{stream.getsockname()[1]}", lambda: bool(select.select([stream, packets], [], [], 0.3)[0])


def test_no_request_reaches_a_loopback_server(capture, listener):
    address, reached = listener
    shot = capture(f"""<link rel=stylesheet href="http://{address}/font.css"><link rel=preconnect href="http://{address}">
        <link rel=prefetch href="http://{address}/next"><img src="http://{address}/image">
        <iframe src="http://{address}/frame"></iframe>text<script>
        fetch('http://{address}/fetch'); new WebSocket('ws://{address}/socket'); navigator.sendBeacon('http://{address}/b');
        new Worker(URL.createObjectURL(new Blob(["fetch('http://{address}/worker'); new WebSocket('ws://{address}/w')"])));
        const peer = new RTCPeerConnection({{iceServers: [{{urls: 'stun:{address}'}}]}});
        peer.createDataChannel('x'); peer.setLocalDescription()</script>""")
    assert not reached()
    assert seen(shot) == "text"
    asked = [*shot.render.blocked, *(stand_in.address for stand_in in shot.render.stand_ins)]
    names = {url.rsplit("/", 1)[-1] for url in asked}
    assert names >= {"font.css", "image", "frame", "fetch", "socket", "webrtc:"}


def test_the_browser_reaches_nothing_even_without_interception(listener):
    address, reached = listener

    async def unguarded(chromium):
        async with await chromium.browser.new_context() as context:
            page = await context.new_page()
            return await page.evaluate(f"""async () => {{
                const peer = new RTCPeerConnection({{iceServers: [{{urls: ['stun:{address}']}}]}});
                peer.createDataChannel('x');
                await peer.setLocalDescription();
                await new Promise((done) => setTimeout(done, 500));
                return fetch('http://{address}/', {{mode: 'no-cors'}}).then(() => 'answered', () => 'refused');
            }}""")

    assert host().run(unguarded) == "refused"
    assert not reached()


def test_files_outside_the_folder_are_not_served(capture, folder):
    outside = folder.parent / "outside.png"
    Image.new("RGB", (60, 60), "red").save(outside)
    (folder / "link.png").symlink_to(outside)
    sources = ["../outside.png", "..%2Foutside.png", "link.png", outside, outside.as_uri()]
    shot = capture("".join(f'<img src="{source}">' for source in sources))
    assert not (shot.pixels == (255, 0, 0)).all(axis=2).any()
    assert (shot.render.used, shot.render.blocked) == (("code.html",), (outside.as_uri(),))


def test_a_mapped_url_is_answered_with_the_given_bytes(capture):
    page = '<script src="https://cdn.invalid/kit?v=3"></script><script src="https://cdn.invalid/other"></script>'
    shot = capture(page, outside=Outside({"https://cdn.invalid/kit": b"document.write('styled')"}))
    assert (seen(shot), shot.render.blocked) == ("styled", ("https://cdn.invalid/other",))


def test_a_style_s_picture_is_listed_only_if_the_page_still_wants_it(capture):
    shot = capture("""<style>
        .a { background: url(https://cdn.invalid/overridden.png) } .b { background: url(overridden.png) }
        .c { background: url(https://cdn.invalid/wanted.png) } .d::before { content: url(wanted.png) }
        </style><p class=a>one<p class=b>two<p class=c>three<p class=d>four<img src="https://cdn.invalid/tag.png">
        <script>document.body.offsetHeight</script><style>.a, .b { background: none }</style>""")
    greyed = [stand_in.address for stand_in in shot.render.stand_ins]
    assert greyed == ["https://cdn.invalid/tag.png", "https://cdn.invalid/wanted.png"]
    assert "The page asked for files that its folder lacks: wanted.png." in shot.render.notes


def test_every_blocked_request_is_counted(capture):
    shot = capture("".join(f'<link rel=stylesheet href="https://cdn.invalid/{number:02}">' for number in range(60)))
    assert shot.render.notes[0].endswith("https://cdn.invalid/04 and 55 more.")


def version_of_a_new_browser():
    async def version(chromium):
        return chromium.browser.version

    with closing(BrowserHost()) as own:
        return own.run(version)


def test_chromium_starts_under_a_long_temporary_folder(folder, monkeypatch):
    deep = folder / ("t" * 100)
    deep.mkdir()
    monkeypatch.setenv("TMPDIR", str(deep))
    monkeypatch.setattr(tempfile, "tempdir", str(deep))
    assert version_of_a_new_browser()


def test_threads_each_get_their_own_page(folder):
    def height_of(height):
        (folder / f"{height}.html").write_text(f'<body style="margin:0;height:{height}px">')
        return browser.picture(read_page(folder / f"{height}.html"), Viewport(100, 100)).height

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(height_of, [200, 300, 400])) == [200, 300, 400]


def test_a_browser_that_dies_under_a_page_is_replaced(capture, monkeypatch):
    real, deaths = visit._new_context, [True]

    async def dying(chromium, *window):
        context = await real(chromium, *window)
        if deaths and deaths.pop():
            chromium.process.kill()
        return context

    monkeypatch.setattr(visit, "_new_context", dying)
    assert seen(capture(f"survived{OWN_WINDOW}")) == "survived"
    assert not deaths


def test_a_browser_that_fails_on_every_page_is_our_fault(capture, monkeypatch):
    async def failing(chromium, *window):
        raise PlaywrightError("no contexts today")

    monkeypatch.setattr(visit, "_new_context", failing)
    with pytest.raises(InfrastructureError, match="no contexts today"):
        capture(f"honest{OWN_WINDOW}")


def test_an_error_in_our_own_measuring_is_not_blamed_on_the_page(capture, monkeypatch):
    monkeypatch.setattr(drawing, "read_pieces", lambda rows: 1 / 0)
    with pytest.raises(InfrastructureError, match="could not be measured"):
        capture("honest")


START = "from vhsite.browser import environment; environment(); print(flush=True); input()"


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_no_chromium_outlives_a_killed_python():
    with subprocess.Popen([sys.executable, "-c", START], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as python:
        python.stdout.readline()
        family = psutil.Process(python.pid).children(recursive=True)
        python.kill()
    assert len(family) > 2
    deadline = time.monotonic() + 60
    while any(map(is_running, family)) and time.monotonic() < deadline:
        time.sleep(0.2)
    assert list(filter(is_running, family)) == []


def test_without_a_chromium_the_message_gives_the_command(tmp_path, monkeypatch):
    monkeypatch.delenv("VHSITE_CHROMIUM", raising=False)
    for name in ("PATH", "PLAYWRIGHT_BROWSERS_PATH"):
        monkeypatch.setenv(name, str(tmp_path))
    with pytest.raises(NoChromium, match="-m playwright install --with-deps chromium"):
        version_of_a_new_browser()
