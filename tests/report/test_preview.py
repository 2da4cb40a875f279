"""A candidate's page shows with its own files, and can neither run nor ask for anything else."""

import re
import socket

import pytest
from playwright.sync_api import expect

from tests.report.sample import KEY, contents, plain_run, replace_artifact
from tests.support import factory
from vhsite.report.build import build_site

expect.set_options(timeout=30_000)
SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="33" height="11"><script>window.ran=1</script><rect id="r" width="9" height="9"/></svg>'  # noqa: E501


def candidate(outside):
    return f"""<!doctype html><meta http-equiv="refresh" content="0;url={outside}/refresh">
    <link rel="preconnect" href="{outside}"><link rel="stylesheet" href="{outside}/a.css">
    <link rel="stylesheet" href="css/main.css?v=2"><script src="{outside}/a.js"></script>
    <style>@import "{outside}/b.css"; @font-face {{font-family: F; src: url({outside}/f.woff2)}}</style>
    <body onload="top.ran=1" style="font-family: F; background: url('{outside}/b.png')">
    <h1>Hello</h1><script>top.ran = 1; location = "{outside}/script"</script>
    <a id="away" href="{outside}/link" target="_top" ping="{outside}/ping">Away</a>
    <img id="photo" src="./assets/my%20photo.png"><img id="set" srcset="assets/my%20photo.png 2x">
    <img id="logo" src="/assets/logo.svg"><img src="{outside}/c.png" srcset="{outside}/d.png 1x, {outside}/e.png 2x">
    <svg><use href="assets/logo.svg#r"/><image href="{outside}/g.png"/></svg>
    <iframe src="{outside}/frame"></iframe><object data="{outside}/o"></object><video src="{outside}/v.mp4"></video>
    <div><template shadowrootmode="open"><img src="{outside}/shadow.png"></template></div>
    <noscript><img src="{outside}/noscript.png"></noscript>""".encode()


@pytest.fixture(scope="module")
def outside():
    """A socket that stands for the rest of the world. A connection would wait in its queue."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        yield listener


@pytest.fixture(scope="module")
def folder(site, outside, tmp_path_factory):
    run = plain_run(tmp_path_factory.mktemp("runs"))
    files = {
        "code.html": candidate(f"http://127.0.0.1:{outside.getsockname()[1]}"),
        "css/main.css": b'@import "more.css"; h1 { background: url("../assets/my photo.png") }',
        "css/more.css": b'@import url(main.css); h1 { color: rgb(1, 2, 3) } h1::after { content: "\xc3\xa9" }',
        "assets/my photo.png": factory.picture("p.png", "photo", (60, 48))[1]["p.png"],
        "assets/logo.svg": SVG.encode(),
    }
    replace_artifact(run, KEY, files)
    return build_site(run.path.parent, site.parent / "preview").index.parent


@pytest.mark.parametrize("served", [False, True])
def test_a_preview_uses_its_own_files_and_reaches_nothing_else(watched, folder, host, outside, served):
    base = f"{host}preview/" if served else f"{folder.as_uri()}/"
    # The sandbox also blocks the listeners that Playwright puts into the frame to watch its own click.
    with watched(base, ignored="Blocked script execution in 'about:srcdoc'") as page:
        page.goto(KEY.link("plain") + "#artifact")
        frame = page.frame_locator("iframe")
        expect(frame.locator("h1")).to_have_css("color", "rgb(1, 2, 3)")
        assert (
            frame.locator("h1").evaluate("h => getComputedStyle(h).backgroundImage").startswith('url("data:image/png')
        )
        for name, width in (("photo", 60), ("set", 30), ("logo", 33)):
            expect(frame.locator(f"#{name}")).to_have_js_property("naturalWidth", width)
        assert frame.locator("use").evaluate("use => use.getBBox().width") == 9
        frame.locator("#away").click()
        page.wait_for_timeout(300)
        expect(frame.locator("h1")).to_have_text("Hello")
        assert page.locator("iframe").get_attribute("sandbox") == ""
        assert not re.search(r"<script|\son\w+=|127\.0\.0\.1", page.locator("iframe").get_attribute("srcdoc"))
        assert page.evaluate("[window.ran, document.querySelector('iframe').contentDocument]") == [None, None]
    with pytest.raises(BlockingIOError):
        outside.accept()


def test_no_file_of_a_candidate_is_published_in_a_form_that_a_browser_would_run(folder):
    for name, data in contents(folder).items():
        assert b"<script>top.ran" not in data and b"<script>window.ran" not in data, name
        assert not name.endswith(".svg") or name == "static/icon.svg"
