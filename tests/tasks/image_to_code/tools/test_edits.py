import pytest

from vhsite.harness.protocols import ToolFailure
from vhsite.tasks.image_to_code.tools.arguments import Edit
from vhsite.tasks.image_to_code.tools.edits import apply_edits


def edited(document, *edits):
    return apply_edits(document, [Edit.model_validate(edit) for edit in edits])[0]


@pytest.mark.parametrize(
    ("edit", "result"),
    [
        ({"action": "replace", "value": "<i>n</i>"}, "<i>n</i>"),
        ({"action": "set_html", "value": "<i>n</i>"}, '<p id="a"><i>n</i></p>'),
        ({"action": "set_text", "value": "<i> & co"}, '<p id="a">&lt;i&gt; &amp; co</p>'),
        ({"action": "set_attribute", "name": "title", "value": "a<b"}, '<p id="a" title="a&lt;b">x</p>'),
        ({"action": "remove_attribute", "name": "id"}, "<p>x</p>"),
        ({"action": "set_style", "value": "color: red"}, '<p id="a" style="color: red">x</p>'),
        ({"action": "append", "value": "<br>"}, '<p id="a">x<br></p>'),
        ({"action": "prepend", "value": "<br>"}, '<p id="a"><br>x</p>'),
        ({"action": "before", "value": "<hr>"}, '<hr><p id="a">x</p>'),
        ({"op": "insert-after", "html": "<hr>"}, '<p id="a">x</p><hr>'),
        ({"action": "delete"}, ""),
    ],
)
def test_each_action_changes_its_element(edit, result):
    assert edited('<div><p id="a">x</p></div>', {"selector": "#a", **edit}) == f"<div>{result}</div>"


def test_the_rest_of_the_document_is_left_as_written():
    document = (
        '<!DOCTYPE html>\n<html lang="en">\n<style>a > b { content: "&" }</style>\n'
        '  <div style="white-space:pre" class="z  a"><b>a</b>    <b>b</b>\n\n</div><!-- note -->\n'
        '<script>if (a < b) x = "</p>"</script><img src="a.png" alt="">1 &lt; 2<h1>old</h1></html>\n'
    )
    assert edited(document, {"selector": "h1", "action": "set_text", "value": "new"}) == document.replace("old", "new")


def test_omitted_end_tags_do_not_nest_the_elements():
    document = "<ul><li>a<li>b<li>c</ul><table><tr><td>1<td>2<tr><td>3</table>"
    result = edited(
        document,
        {"selector": "li:nth-child(2)", "action": "remove"},
        {"selector": "tr:first-child", "action": "after", "value": "<tr><td>new</td></tr>"},
    )
    rows = "<tr><td>1</td><td>2</td></tr><tr><td>new</td></tr><tr><td>3</td></tr>"
    assert result == f"<ul><li>a</li><li>c</li></ul><table>{rows}</table>"


def test_css_goes_into_a_style_element_unescaped():
    rule = 'a > b::after { content: "&" }'
    for action in ("set_text", "append"):
        assert (
            edited("<style></style>", {"selector": "style", "action": action, "value": rule})
            == f"<style>{rule}</style>"
        )


def test_a_style_is_merged_so_that_the_new_declaration_wins():
    document = '<p style="margin-top:1px; background:url(data:image/png;base64,AA); margin:0; color:red">x</p>'
    result = edited(document, {"selector": "p", "action": "set_style", "value": "margin-top: 8px; color:"})
    assert result == '<p style="background: url(data:image/png;base64,AA); margin: 0; margin-top: 8px">x</p>'


def test_source_text_is_replaced_once_or_everywhere():
    assert edited("a{gap:8px} b{gap:9px}", {"find": "8px", "value": "2px"}) == "a{gap:2px} b{gap:9px}"
    assert edited("a{gap:8px} b{gap:9px}", {"old": "gap", "new": "top", "all": True}) == "a{top:8px} b{top:9px}"


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ({"selector": "h9", "action": "remove"}, "nothing matches"),
        ({"selector": "p", "action": "remove"}, "matches in 2 places"),
        ({"find": "<p>", "value": ""}, "matches in 2 places"),
        ({"selector": "p[", "action": "remove"}, "cannot select"),
        ({"selector": "p::before", "action": "remove"}, "cannot select"),
        ({"selector": "br", "action": "append", "value": "x"}, "cannot hold content"),
        ({"selector": "br"}, "needs a `value`"),
        ({"selector": "br", "action": "set_style", "value": "red"}, "not a declaration"),
        ({"selector": "br", "action": "set_attribute", "name": 'a"b', "value": "x"}, "attribute's `name`"),
        ({"value": "x"}, "either `selector` or `find`"),
    ],
)
def test_an_edit_that_cannot_be_made_says_why(edit, words):
    with pytest.raises(ToolFailure, match=r"^Edit 2: ") as failure:
        edited("<p>a</p><p>b</p><br>", {"find": ">a<", "value": ">c<"}, edit)
    assert words in str(failure.value)
