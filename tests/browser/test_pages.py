"""What a picture of a page shows, and which words are found in it."""

import pytest
from PIL import Image

from tests.score.audit.target import seen
from vhsite import browser
from vhsite.browser import chromium, fonts
from vhsite.errors import VhsiteError

RED = [255, 0, 0]


def test_a_page_of_clocks_dice_and_motion_looks_the_same_every_time(capture):
    page = """<style>@keyframes spin{to{rotate:1turn}}</style><p id=out></p><input autofocus>
        <p style="animation:spin 1s infinite">turning</p><marquee>passing</marquee><p id=count>0</p><script>
        out.textContent = [new Date().toISOString(), (1234.5).toLocaleString(),
            Math.random(), crypto.randomUUID()].join(' ');
        setInterval(() => count.textContent++, 100)</script>"""
    shot = capture(page)
    assert seen(shot).startswith("2025-01-15T12:00:00.000Z 1,234.5 0.")
    assert seen(shot).endswith(" 25")
    assert capture(page).render.png == shot.render.png


def test_a_viewport_high_hero_keeps_its_height_in_a_full_page_picture(capture):
    shot = capture('<div style="height:100vh;background:red"></div><div style="height:2000px">below</div>')
    assert (shot.render.width, shot.render.height) == (400, 2300)
    assert shot.pixels[299, 200].tolist() == RED != shot.pixels[300, 200].tolist()
    assert 300 <= shot.words[0].ink.y < 320


def test_the_last_row_of_a_very_tall_page_appears(capture):
    shot = capture("".join(f'<div style="height:100px;background:rgb(255,{n},200)">{n}</div>' for n in range(200)))
    assert shot.pixels[50::100, 200, 1].tolist() == list(range(200))
    assert seen(shot).split() == [str(n) for n in range(200)]


def test_content_in_an_inner_scroller_is_noted_and_not_seen(capture):
    shot = capture("""<style>html{height:100%;overflow:hidden}body{height:100%;overflow:auto}</style>
        <div style="height:3000px">top</div>bottom""")
    assert (shot.render.height, seen(shot)) == (300, "top")
    assert "inner scroller" in shot.render.notes[0]


def test_lazy_and_revealed_content_far_down_is_shown(capture, folder):
    Image.new("RGB", (50, 50), "red").save(folder / "late pic.png")
    shot = capture("""<div style="height:6000px"></div><img loading=lazy src="late pic.png" style="display:block">
        <p style="content-visibility:auto">skipped</p><p id=late style="opacity:0">revealed</p><script>
        onscroll = () => { if (late.getBoundingClientRect().top < innerHeight) late.style.opacity = 1 }</script>""")
    assert shot.pixels[6010, 10].tolist() == RED
    assert seen(shot) == "skipped revealed"
    assert shot.render.used == ("code.html", "late pic.png")


def test_freezing_a_page_keeps_its_canvas_and_hides_its_noscript(capture):
    shot = capture("""<canvas id=c style="display:block">fallback</canvas><noscript>off</noscript>word
        <hr style="margin:400px"><script>
        const g = c.getContext('2d'); g.fillStyle = 'red'; g.fillRect(0, 0, 99, 99)</script>""")
    assert shot.pixels[9, 9].tolist() == shot.textless[9, 9].tolist() == RED
    assert seen(shot) == "word"


def test_a_page_is_not_frozen_while_it_waits_for_a_file_or_an_animation(capture, folder):
    (folder / "data.json").write_text('"fetched"')
    shot = capture("""<style>@keyframes go{to{opacity:.5}}</style><p id=out></p><p id=veil style="animation:go 9s">wait
        </p><script>veil.onanimationend = () => veil.remove();
        setTimeout(async () => out.textContent = await (await fetch('data.json')).json(), 2400)</script>""")
    assert seen(shot) == "fetched"


def test_a_fixed_bar_stays_at_the_foot_of_the_window_on_a_tall_page(capture):
    shot = capture('<div style="height:900px"></div><div style="position:fixed;bottom:0">bar</div>')
    assert shot.words[0].ink.bottom == pytest.approx(295, abs=2)


def test_odd_field_names_and_half_characters_do_not_break_the_measuring(capture):
    shot = capture("""<form>Guests<b>Rooms</b><input name=children><input name=style>
        <input name=attributes></form><p id=out></p><script>out.textContent = out.title = 'a\\ud83db'</script>
        <code>\\ud83d</code>""")
    assert seen(shot) == "GuestsRooms a\ufffdb \\ud83d"


def test_words_are_found_as_they_are_painted(capture):
    shot = capture("""<b>Bo</b>ld <i style="text-transform:uppercase">loud</i> <span>café</span> 中文
        <input value="typed"><input placeholder="hint"><input type=password value="secret">
        <select><option>one<option>two</select>
        <div><template shadowrootmode=open>shadow <slot></slot></template>slotted</div>
        <svg height=20><text y=15 fill=red>drawn</text></svg><p dir=rtl>שלום עולם</p>
        <p style="writing-mode:vertical-rl;margin:0">縦書</p><p style="width:50px;margin:0">over-long</p>""")
    assert seen(shot) == "Bold LOUD café 中 文 typed hint one shadow slotted drawn שלום עולם 縦 書 over- long"
    words = {word.text: word for word in shot.words}
    assert words["drawn"].colour == (255, 0, 0)
    assert words["שלום"].ink.x > words["עולם"].ink.x
    assert words["縦"].vertical and words["縦"].ink.y < words["書"].ink.y
    assert words["Bold"].ink.height == pytest.approx(12, abs=1)


def test_words_lie_on_their_ink_when_a_right_to_left_page_overflows(capture):
    shot = capture('<html dir=rtl><p style="width:700px">first</p>')
    assert shot.render.width == 700
    assert shot.words[0].ink.right == pytest.approx(700, abs=3)


def test_the_environment_names_the_browser_and_no_path():
    found = browser.environment()
    assert found["browser"].startswith("Chromium 1")
    assert "/" not in "".join(found.values())


def test_scripts_that_have_no_font_are_named(monkeypatch):
    monkeypatch.setattr(fonts, "_coverage", lambda kit: (b"\1" * 0x250).ljust(0x110000, b"\0"))
    assert browser.missing_fonts("plain café") == []
    assert browser.missing_fonts("Hi 中文かな 🙂") == [
        "Chinese, Japanese and Korean (not in the kit)",
        "Emoji (not in the kit)",
    ]


def test_a_setting_that_names_no_program_is_refused(monkeypatch, tmp_path):
    monkeypatch.setenv("VHSITE_CHROMIUM", str(tmp_path / "absent"))
    with pytest.raises(VhsiteError, match="VHSITE_CHROMIUM"):
        chromium.find_chromium()


@pytest.mark.parametrize(("user", "sandbox"), [(0, False), (1000, True)])
def test_the_sandbox_is_used_unless_root(monkeypatch, user, sandbox):
    monkeypatch.delenv("VHSITE_NO_SANDBOX", raising=False)
    monkeypatch.setattr("os.geteuid", lambda: user)
    assert chromium.launch_options()["chromium_sandbox"] is sandbox
