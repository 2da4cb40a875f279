import http.client
import os
import re
import subprocess
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import small_case
from tests.support.command import COMMAND
from tests.support.standin import StandIn
from vhsite.live.guard import MAX_UPLOAD_BYTES
from vhsite.store.reader import run_folders
from vhsite.tasks.image_to_code.browser.launch import find_chromium, sandboxed

PATIENCE = 120_000


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    folder = tmp_path_factory.mktemp("live")
    with StandIn(lambda seen: small_case.PAGE) as model:
        command = [*COMMAND, "serve", "--live", "--port", "0", "--devset", str(small_case.devset())]
        env = {**os.environ, **model.environment(), "VHSITE_WORKERS": "1"}
        with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True) as server:
            try:
                url = server.stdout.readline().strip()
                assert url.startswith("http://127.0.0.1:")
                yield SimpleNamespace(url=url, host=url.split("/")[2], model=model, runs=folder / "runs")
            finally:
                server.terminate()


@pytest.fixture
def page(live):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), chromium_sandbox=sandboxed())
        page = browser.new_page()
        page.set_default_timeout(PATIENCE)
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        assert page.goto(live.url).ok
        yield page
        browser.close()
    assert errors == []


def send(live, method, path, body=None, **headers):
    connection = http.client.HTTPConnection(live.host)
    connection.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
    response = connection.getresponse()
    return response.status, response.read().decode()


def test_an_upload_is_run_watched_and_opened(live, page):
    png = (small_case.devset() / "ferry/page_snapshot.png").read_bytes()
    page.set_input_files("[name=upload]", {"name": "--my <b>shot #1.PNG", "mimeType": "image/png", "buffer": png})
    page.get_by_role("button", name="Start").click()
    expect(page.locator("h1")).to_have_text("--my _b_shot #1", timeout=PATIENCE)
    expect(page.get_by_role("button", name="Stop")).to_be_visible()

    render = page.get_by_alt_text("The render of epoch 1")
    expect(render).to_have_js_property("naturalWidth", 480, timeout=PATIENCE)
    expect(page.locator(".events")).to_contain_text("epoch started")
    page.get_by_role("link", name="Open the result").click()
    expect(page).to_have_url(re.compile(r"/site/runs/live-.*/ocr_flow_gated/r1/"))
    expect(page.locator("h1")).to_contain_text("ocr_flow_gated")


def test_a_paid_run_shows_its_estimate_and_waits_to_be_confirmed(live, page):
    page.uncheck("[value=ocr_flow_gated]")
    page.check("[value=L1_direct_api]")
    before = run_folders(live.runs)
    page.get_by_role("button", name="Start").click()
    expect(page.locator(".lede")).to_contain_text(re.compile(r"\$\d.* to \$\d"), timeout=PATIENCE)
    assert live.model.requests == [] and run_folders(live.runs) == before

    form = urlencode({name: page.input_value(f"[name={name}]") for name in ("token", "ticket")})
    page.get_by_role("button", name="Confirm and start").click()
    expect(page.get_by_role("link", name="Open the result")).to_be_visible(timeout=PATIENCE)
    status, text = send(live, "POST", "/confirm", form, Content_Type="application/x-www-form-urlencoded")
    assert (status, len(live.model.requests)) == (400, 1) and "already been used" in text


def test_a_file_that_is_no_image_is_refused_by_name(live, page):
    page.set_input_files("[name=upload]", {"name": "notes.png", "mimeType": "image/png", "buffer": b"just words"})
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_role("alert")).to_contain_text("notes.png: ", timeout=PATIENCE)


def test_other_origins_forged_forms_and_huge_uploads_are_refused(live):
    form = {"Content_Type": "application/x-www-form-urlencoded"}
    status, text = send(live, "GET", "/")
    order = urlencode(
        {"token": re.search(r'name="token" value="(.*?)"', text)[1], "case": "ferry", "condition": "pinned"}
    )
    before = run_folders(live.runs)
    assert status == 200
    assert send(live, "GET", "/", Host="elsewhere.example")[0] == 403
    assert send(live, "GET", "/", Sec_Fetch_Site="cross-site")[0] == 403
    assert send(live, "POST", "/runs", order, Origin="http://elsewhere.example", **form)[0] == 403
    assert send(live, "POST", "/runs", "case=ferry&condition=pinned", **form)[0] == 403
    assert send(live, "POST", "/runs", Content_Length=str(2 * MAX_UPLOAD_BYTES), **form)[0] == 413
    assert send(live, "GET", "/site/../runs/")[0] == 404
    assert run_folders(live.runs) == before
