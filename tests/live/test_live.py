import io
import re

import pytest
from PIL import Image, ImageDraw
from playwright.sync_api import expect

from tests.harness.lab import until
from tests.live.served import LiveServer
from tests.support import small_case
from tests.support.command import rows, vhsite
from tests.support.slow import slow
from vhsite.live.guard import MAX_UPLOAD_BYTES

WATCHING = re.compile(r"/runs/live-[^/]+$")


def button(page, name):
    return page.get_by_role("button", name=name)


def link(page, name):
    return page.get_by_role("link", name=name)


def choose(page, live, *conditions):
    page.goto(live.url)
    page.uncheck("[value=ocr_flow_gated]")
    for condition in conditions:
        page.check(f"[value={condition}]")


def upload(page, name, data):
    page.set_input_files("[name=upload]", {"name": name, "mimeType": "application/octet-stream", "buffer": data})


def sheets(kind, *sizes):
    """A PNG, or a PDF with a page of each size."""
    pictures = [Image.new("RGB", size, "white") for size in sizes]
    for picture in pictures:
        ImageDraw.Draw(picture).text((10, 10), "Harbour timetable", fill="black", font_size=20)
    saved = io.BytesIO()
    pictures[0].save(saved, kind, save_all=kind == "PDF", append_images=pictures[1:])
    return saved.getvalue()


def hidden_fields(page):
    return {name: page.locator(f"[name={name}]").first.input_value() for name in ("token", "ticket")}


@slow
def test_an_upload_is_run_once_watched_and_opened_with_a_way_back(live, page):
    page.goto(live.url)
    before = live.run_ids()
    upload(page, "--my <b>shot #1.PNG", (small_case.devset() / "ferry/page_snapshot.png").read_bytes())
    page.fill("input[name=viewport]", "480 x 500")
    page.select_option("[name=color_scheme]", "dark")
    button(page, "Start").dblclick()
    expect(page.locator("h1")).to_have_text("--my _b_shot #1")
    expect(button(page, "Stop")).to_be_visible()

    expect(page.get_by_alt_text("The render of epoch 1")).to_have_js_property("naturalWidth", 480)
    expect(page.locator(".events")).to_contain_text("epoch started")
    expect(page.locator("figcaption")).to_contain_text(re.compile("window 480x500.*colour scheme dark"))
    expect(page.get_by_role("status").first).to_have_text("Finished")
    run = live.run_on(page)
    fidelity = run.evaluation().final_scores[run.record.cells[0]].measures["fidelity"].value
    expect(page.locator(".scores")).to_contain_text(re.compile(rf"Fidelity\s*{fidelity:.3f}"))
    assert live.run_ids() - before == {run.id} and run.record.experiment.title == "--my _b_shot #1"

    link(page, "Open the result").click()
    expect(page).to_have_url(re.compile(r"/site/runs/live-.*/ocr_flow_gated/r1/"))
    link(page, "Back to the live view").click()
    expect(page).to_have_url(WATCHING)
    assert not (live.folder / "site").exists()


def test_a_paid_run_confirmed_twice_and_stopped_during_a_call_is_one_run_in_its_true_state(live, page):
    choose(page, live, "L1_direct_api")
    before, asked = live.run_ids(), len(live.model.requests)
    button(page, "Start").dblclick()
    expect(page.locator(".lede")).to_contain_text(re.compile(r"\$\d.* to \$\d.* with\s+claude-"))
    assert len(live.model.requests) == asked and live.run_ids() == before

    live.model.inject("hang")
    ticket = hidden_fields(page)
    button(page, "Confirm and start").dblclick()
    expect(page).to_have_url(WATCHING)
    status, address = live.post("/confirm", ticket)  # as from a browser without scripts
    assert status == 303 and page.url.endswith(address)
    until(lambda: len(live.model.requests) > asked)
    expect(page.locator(".status")).to_have_text("running")
    button(page, "Stop").click()

    expect(page.locator("#stage")).to_have_text("Stopped")
    expect(page.locator(".status")).to_have_text("stopped")
    expect(page.locator("#spending")).to_contain_text("at least $0.0000 (1 unsettled")
    run = live.run_on(page)
    [cell] = run.cells()
    assert live.run_ids() - before == {run.id} and len(live.model.requests) == asked + 1
    assert (cell.status, cell.usage.partial) == ("stopped", True)
    status, text = live.post("/confirm", ticket)
    assert status == 400 and "already been used" in text and f"/runs/{run.id}" in text


@slow
def test_a_stopped_run_that_the_command_line_resumes_is_seen_to_finish(live, page):
    choose(page, live, "L1_direct_api")
    button(page, "Start").click()
    page.fill("[name=max_cost]", "0")
    button(page, "Confirm and start").click()
    expect(page.locator("#stage")).to_have_text("Stopped")
    run = live.run_on(page)
    vhsite("run", "--run-id", run.id, "--resume", "--confirm", "--max-cost=1", cwd=live.folder, env=live.environment)
    expect(page.locator("#stage")).to_have_text("Finished")
    expect(page.locator(".status")).to_have_text("ok")
    expect(page.locator(".notice")).to_have_count(0)
    link(page, "Open the result").click()
    expect(page.locator("h1")).to_contain_text("L1_direct_api")


@slow
def test_a_run_that_its_cap_stopped_is_resumed_from_its_page(live, page):
    choose(page, live, "L1_direct_api")
    button(page, "Start").click()
    page.fill("[name=max_cost]", "0.01")
    button(page, "Confirm and start").click()
    expect(page.locator("#stage")).to_have_text("Stopped")
    expect(page.locator(".notice")).to_contain_text("Stopped by the cap of $0.01")
    assert "--" not in page.inner_text("main")

    button(page, "Resume").click()
    expect(page.locator("[name=max_cost]")).to_have_value("0.01")
    page.fill("[name=max_cost]", re.search(r"a cap of \$(\S+) is enough", page.inner_text("main"))[1])
    button(page, "Confirm and start").click()
    expect(page.locator("#stage")).to_have_text("Finished")
    assert [row["score"] for row in rows(live.runs, live.run_on(page).id)] == [5]


@slow
def test_the_same_order_sent_twice_is_one_run_and_a_wide_page_of_a_pdf_is_shown_whole(live, page):
    choose(page, live, "screenshot")
    upload(page, "Timetable.pdf", sheets("PDF", (300, 200), (900, 100)))
    page.fill("[name=page]", "3")
    button(page, "Start").click()
    expect(page.get_by_role("alert")).to_contain_text(re.compile(r"Timetable\.pdf: .*2"))
    assert str(live.runs) not in page.inner_text("main")

    page.fill("[name=page]", "2")
    sent = dict(page.evaluate("[...new FormData(document.forms[0])].filter(([name]) => name != 'upload')"))
    _, address = live.post("/runs", sent)
    button(page, "Start").click()
    expect(page).to_have_url(re.compile(f"{address}$"))
    expect(page.locator("h1")).to_have_text("Timetable, page 2")
    render = page.get_by_alt_text("The render of epoch 1")
    expect(render).not_to_have_js_property("naturalWidth", 0)
    expect(page.locator("#stage")).to_have_text("Finished")
    shown = render.evaluate("image => image.clientWidth / image.clientHeight")
    assert shown == pytest.approx(9, rel=0.05)


def test_a_condition_that_does_not_apply_is_explained_and_the_form_keeps_all_that_was_chosen(live, page):
    choose(page, live, "pdf_pipeline", "L1_direct_api")
    before = live.run_ids()
    upload(page, "timetable.png", sheets("PNG", (300, 200)))
    page.fill("[name=scale]", "2")
    button(page, "Start").click()
    expect(page.get_by_role("alert")).to_contain_text("pdf_pipeline needs a PDF, which 'timetable' lacks")

    page.uncheck("[value=pdf_pipeline]")
    button(page, "Start").click()
    expect(page.locator(".lede")).to_contain_text("cost for timetable")
    link(page, "Choose again").click()
    expect(page.locator("[name=case] :checked")).to_have_text("timetable (uploaded)")
    expect(page.locator("[name=condition]:checked")).to_have_value("L1_direct_api")
    expect(page.locator("[name=scale]")).to_have_value("2")
    assert live.run_ids() == before


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [("viewport", "wide", "Window: expected WIDTHxHEIGHT"), ("crop", "1,2", "Crop: "), ("page", "2", "is not a PDF")],
)
def test_a_setting_that_is_wrong_is_named(live, page, field, value, words):
    choose(page, live, "pinned")
    page.fill(f"input[name={field}]", value)
    button(page, "Start").click()
    expect(page.get_by_role("alert")).to_contain_text(words)


def test_a_file_that_is_no_image_is_refused_by_name(live, page):
    page.goto(live.url)
    upload(page, "notes.png", b"just words")
    button(page, "Start").click()
    expect(page.get_by_role("alert")).to_contain_text("notes.png: ")


@slow
def test_with_no_key_the_estimate_offers_a_dry_run_which_outlives_the_server(page, tmp_path):
    live = LiveServer(tmp_path)
    with live.running():
        choose(page, live, "L1_direct_api")
        button(page, "Start").click()
        expect(page.get_by_role("alert")).to_contain_text("ANTHROPIC_API_KEY")
        expect(button(page, "Confirm and start")).to_have_count(0)
        assert "claude-" in page.inner_text(".lede") and "--" not in page.inner_text("main")
        button(page, "Try a dry run").click()
        expect(page.locator("#stage")).to_have_text("Finished")
        expect(page.locator(".banner")).to_contain_text("Simulated")
        watching = page.url
        page.goto(live.url)
    with live.running():
        assert page.request.get(live.url.partition("?")[0]).status == 403
        page.request.get(live.url)  # as in another tab
        button(page, "Start").click()
        expect(page.get_by_role("alert")).to_contain_text("restarted")
        link(page, "open an earlier one").click()
        link(page, "ferry").click()
        expect(page).to_have_url(watching)
        expect(link(page, "Open the result")).to_be_visible()


@pytest.mark.parametrize("path", ["runs/live-gone", "site/nothing.html", "runs/x/cells/a/epochs/b/render.png"])
def test_an_address_that_leads_nowhere_is_a_page_with_a_way_on(live, page, path):
    assert not page.goto(live.url.replace("/?", f"/{path}?")).ok
    link(page, "Start a new run").click()
    expect(page.locator("h1")).to_have_text("Start a run")


def test_without_the_token_of_the_printed_address_nothing_is_shown_or_started(live):
    token = re.search(r'name="token" value="(.*?)"', live.send("GET", "/")[1])[1]
    before = live.run_ids()
    for path in ("/", "/?token=wrong", "/all", "/site/index.html"):
        assert live.send("GET", path, Cookie="")[0] == 403
    assert live.post("/runs", {"case": "ferry", "condition": "pinned", "token": token}, Cookie="")[0] == 403
    assert live.send("GET", f"/?{live.url.partition('?')[2]}", Cookie="")[0] == 200
    assert live.run_ids() == before


def test_other_origins_forged_forms_and_huge_uploads_are_refused(live):
    status, text = live.send("GET", "/")
    order = {"case": "ferry", "condition": "pinned"}
    signed = {**order, "token": re.search(r'name="token" value="(.*?)"', text)[1]}
    before = live.run_ids()
    assert status == 200
    assert live.send("GET", "/", Host="elsewhere.example")[0] == 403
    assert live.send("GET", "/", Sec_Fetch_Site="cross-site")[0] == 403
    assert live.post("/runs", signed, Origin="http://elsewhere.example")[0] == 403
    assert live.post("/runs", order)[0] == 403
    assert live.post("/runs", {**signed, "case": "_uploads/0123456789ab/../../../site/index.html"})[0] == 400
    assert live.send("POST", "/runs", Content_Length=str(2 * MAX_UPLOAD_BYTES))[0] == 413
    assert live.send("GET", "/site/../runs/")[0] == 404
    assert live.run_ids() == before
