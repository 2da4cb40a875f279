import pytest

from vhsite.errors import VhsiteError
from vhsite.textio import decode, read_json, read_text

CHINESE = "<p>本周六上午九点在社区活动中心举行居民大会，请各位居民准时参加。</p>\n"
JAPANESE = "<p>今週の土曜日に図書館で読書会を開きます。どなたでも参加できます。</p>\n"
RUSSIAN = "<p>Библиотека открыта каждый день, кроме воскресенья.</p>\n"
WESTERN = "<p>“Café crème” – 3 €, größer</p>\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((CHINESE, name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-32", "gbk")),
        *((WESTERN, name) for name in ("cp1252", "utf-16-le", "utf-16-be")),
        (JAPANESE, "shift_jis"),
        (RUSSIAN, "cp1251"),
    ],
)
def test_text_reads_the_same_however_it_was_saved(text, encoding):
    assert decode(text.replace("\n", "\r\n").encode(encoding), "file") == text


def test_errors_name_the_file(tmp_path):
    path = tmp_path / "case.json"
    with pytest.raises(VhsiteError, match=r"case\.json: cannot be read"):
        read_text(path)
    path.write_text("{,}")
    with pytest.raises(VhsiteError, match=r"case\.json: not valid JSON.*line 1"):
        read_json(path)
    with pytest.raises(VhsiteError, match=r"case\.json: .*the limit is"):
        read_text(path, limit=2)


def test_utf8_wins_over_what_a_page_declares():
    page = f'<meta charset="windows-1251">{WESTERN}'
    assert decode(page.encode(), "file") == page
    assert decode(b"", "file") == ""
