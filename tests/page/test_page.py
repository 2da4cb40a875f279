import pytest

from vhsite.errors import VhsiteError
from vhsite.page.page import collect, read_page
from vhsite.store.files import write_files

PAGE = '<!DOCTYPE html>\n<html><head><meta charset="utf-8"></head>\n<body><p>Crème “brûlée”</p></body></html>'


def saved(folder, data, **files):
    write_files(folder, {"page.html": data if isinstance(data, bytes) else data.encode(), **files}, durable=False)
    return read_page(folder / "page.html").files


@pytest.mark.parametrize(
    "data",
    [
        PAGE.encode(),
        PAGE.encode("utf-8-sig"),
        PAGE.encode("utf-16"),
        PAGE.replace("\n", "\r\n").encode(),
        PAGE.replace("utf-8", "ISO-8859-1").encode("cp1252"),
        f"Here it is:\n```html\n{PAGE}\n```\nEnjoy.".encode(),
        f"<think><html><p>draft</p></html></think>\n{PAGE}".encode(),
        f"{PAGE}\n```".encode(),
    ],
)
def test_a_page_saved_any_way_reads_as_the_clean_one(tmp_path, data):
    assert saved(tmp_path, data) == {"code.html": PAGE.encode()}


@pytest.mark.parametrize("fragment", ["<p>Hello</p>", "Hello\n<p>there</p>"])
def test_a_fragment_is_kept_whole_and_laid_out_in_standards_mode(tmp_path, fragment):
    html = saved(tmp_path, fragment)["code.html"].decode()
    assert html.startswith("<!DOCTYPE html>") and html.endswith(fragment)


def test_assets_are_followed_through_attributes_stylesheets_and_scripts(tmp_path):
    html = """<html><link rel=stylesheet href="css/a.css?v=2"><img src="my%20logo.png" srcset="x1.png 1x, x2.png 2x">
    <div style="background: url(&quot;图.png&quot;)"></div><svg><image href="/root.png"/></svg>
    <a href="other.html">unused.png</a><script>photo.src = 'late.png'</script></html>"""
    files = {"css/a.css": b'@import "b.css";', "css/b.css": b"@import url(a.css); p{background:url(../bg\\ 1.png)}"}
    used = ["my logo.png", "x1.png", "x2.png", "图.png", "root.png", "late.png", "bg 1.png"]
    others = dict.fromkeys([*used, "other.html", "unused.png"], b"")
    assert set(saved(tmp_path, html, **files, **others)) == {"code.html", *files, *used}


def test_assets_can_be_taken_from_another_folder(tmp_path):
    write_files(tmp_path, {"epochs/1/page.html": b'<img src="a.png">', "a.png": b"a"}, durable=False)
    assert read_page(tmp_path / "epochs/1/page.html", tmp_path).files["a.png"] == b"a"


def test_nothing_outside_the_folder_and_nothing_hidden_is_taken(tmp_path):
    folder = tmp_path / "page"
    folder.mkdir()
    (tmp_path / "outside.png").write_bytes(b"x")
    (folder / "link.png").symlink_to(tmp_path / "outside.png")
    (folder / "up").symlink_to(tmp_path)
    (folder / "loop.png").symlink_to(folder / "loop.png")
    names = ["../outside.png", "%2e%2e/outside.png", tmp_path / "outside.png", "link.png", "up/outside.png", ".env"]
    html = "".join(f'<img src="{name}">' for name in [*names, "loop.png", "a%00b", "x" * 900])
    assert list(saved(folder, html, **{".env": b"x"})) == ["code.html"]


@pytest.mark.parametrize("target", ["id_ed25519", ".env", "auth.json"])
def test_a_page_that_is_a_link_to_another_kind_of_file_is_refused(tmp_path, target):
    (tmp_path / target).write_text("<p>A secret")
    (tmp_path / "step.html").symlink_to(target)
    (tmp_path / "src.html").symlink_to("step.html")
    with pytest.raises(VhsiteError, match=rf"src\.html: this is a link to '{target}'"):
        read_page(tmp_path / "src.html")


@pytest.mark.parametrize("target", ["other.htm", "9f" * 20])
def test_a_page_may_be_a_link_to_a_page_or_into_a_cache(tmp_path, target):
    (tmp_path / target).write_text("<p>Shared")
    (tmp_path / "src.html").symlink_to(target)
    assert b"Shared" in read_page(tmp_path / "src.html").html


def test_assets_past_the_limit_are_refused_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr("vhsite.page.page.MAX_ASSET_BYTES", 10)
    with pytest.raises(VhsiteError, match=r"page\.html: a page may use at most"):
        saved(tmp_path, '<img src="big.png">', **{"big.png": bytes(11)})


def test_a_workspace_gives_its_page_and_what_the_render_loaded(tmp_path):
    assert collect(tmp_path) is None
    write_files(tmp_path, {"code.html": b"<p>x", "n1.png": b"1", "target.png": b"2"}, durable=False)
    assert collect(tmp_path).with_files(tmp_path, ["n1.png", "../n1.png"]).files == {
        "code.html": b"<p>x",
        "n1.png": b"1",
    }
