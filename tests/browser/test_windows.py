import pytest

from tests.score.audit.target import seen
from tests.support.pages import page_of
from vhsite import browser
from vhsite.browser import drawing, visit
from vhsite.browser.tab import may_act
from vhsite.primitives.viewport import Viewport

FORM = (
    '<link rel=stylesheet href=a.css><input value=one autofocus><a href="">self</a><div style="height:900px">end</div>'
)


@pytest.fixture
def made(monkeypatch):
    """The windows that are made from here on."""
    real, windows = visit._new_context, []
    monkeypatch.setattr(visit, "_new_context", lambda *given: windows.append(given[1]) or real(*given))
    return windows


def test_a_page_in_a_warm_window_is_as_in_a_fresh_one(capture, folder, made, monkeypatch):
    (folder / "a.css").write_text("body { background: red }")
    capture(f'{FORM}<img src="file:///nothing.png"><img src="https://cdn.invalid/a">', edited_picture=True)
    (folder / "a.css").write_text("body { background: teal }")
    made.clear()
    warm = capture(FORM)
    assert made == []
    monkeypatch.setattr(drawing, "may_act", lambda html: True)
    fresh = capture(FORM)
    assert len(made) == 1
    assert (warm.render, warm.words, warm.edits) == (fresh.render, fresh.words, fresh.edits)


def test_a_warm_window_takes_each_pages_own_size(made, monkeypatch):
    css = "body { height: 150vh; background: linear-gradient(red, blue) } @media (device-width: 90px) { b { color: teal"
    page = page_of(f"<style>{css}</style><b>Words that wrap</b>")
    sizes = [Viewport(200, 120), Viewport(90, 300), Viewport(400, 60)]
    with monkeypatch.context() as patch:
        patch.setattr(drawing, "may_act", lambda html: True)
        fresh = [browser.picture(page, size) for size in sizes]
    browser.picture(page, sizes[-1])
    made.clear()
    assert [browser.picture(page, size) for size in sizes] == fresh
    assert made == []


def test_a_page_with_a_script_gets_a_window_of_its_own(capture):
    page = "<script>document.write(localStorage.left ?? 'nothing'); localStorage.left = 'something'</script>"
    assert [seen(capture(page)) for _ in range(2)] == ["nothing"] * 2


def test_no_script_runs_in_a_shared_window_even_if_it_was_overlooked(capture, monkeypatch):
    monkeypatch.setattr(drawing, "may_act", lambda html: False)
    assert seen(capture("still <script>document.write('ran')</script>")) == "still"


def test_a_window_is_not_shared_between_colour_schemes():
    page = page_of("<style>@media (prefers-color-scheme: dark) { html { background: #000 } }</style>")
    light, dark = (browser.picture(page, Viewport(50, 50, scheme)) for scheme in ("light", "dark"))
    assert light.png != dark.png


@pytest.mark.parametrize(
    "html",
    ["<SCRIPT>", "<img src=a\nonerror = a()>", "<svg/onload=a()>", "<iframe srcdoc=a>", "<meta http-equiv=Refresh>"],
)
def test_whatever_could_act_is_noticed(html):
    assert may_act(html.encode())
    assert may_act(html.encode("utf-16"))


TAG = '<meta name="viewport" content="width=device-width, initial-scale=1">'
TOUCH = "<style>p { display: none } @media (hover: none) and (max-width: 400px) { p { display: block } }</style>"


@pytest.mark.parametrize(
    ("device", "tag", "width", "said"),
    [
        ("phone", TAG, 390, ["Menu", "Touch"]),
        ("phone", "", 980, ["Menu"]),
        ("app", "", 390, ["Menu", "Touch"]),
        ("desktop", TAG, 390, ["Menu"]),
    ],
)
def test_a_phone_has_touch_and_widens_a_page_without_the_viewport_tag(device, tag, width, said):
    page = page_of(f"<!doctype html>{tag}{TOUCH}<h1 style='text-align:right'>Menu</h1><p>Touch</p>")
    drawn = browser.draw(page, Viewport(390, 700, device=device))
    shown = [word for word in drawn.words if word.ink]
    assert (drawn.render.width, [word.text for word in shown]) == (width, said)
    assert shown[0].ink.right == pytest.approx(width - 8, abs=4)
    assert any("viewport" in note for note in drawn.render.notes) == (width == 980)


def test_a_carousel_is_pictured_before_it_turns_or_said_to_be_changing(capture):
    turn = "function turn() { slide.textContent = 'Second'; %s }"
    by_interval = capture(f"<p id=slide>First</p><script>{turn % ''} setInterval(turn, 2000)</script>")
    assert ([word.text for word in by_interval.words], by_interval.render.notes) == (["First"], ())
    chained = capture(f"<p id=slide>First</p><script>{turn % 'setTimeout(turn, 2000)'} setTimeout(turn, 2000)</script>")
    assert "still changing" in chained.render.notes[0]


def test_pages_in_a_phones_warm_window_are_as_in_fresh_ones(made, monkeypatch):
    phone, text = Viewport(390, 600, device="phone"), "<p>Departures and arrivals, hour by hour. " * 9
    wide, tall = '<div style="width:1500px;height:50vh;background:teal"></div>', '<div style="height:300vh"></div>End'
    pages = [page_of(html) for html in (text, TAG + wide + text, wide + tall, TAG + text)]
    warm = [browser.picture(page, phone) for page in pages]
    assert len(made) == 1
    monkeypatch.setattr(drawing, "may_act", lambda html: True)
    assert [browser.picture(page, phone) for page in pages] == warm
