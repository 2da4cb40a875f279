import json

import pytest

from vhsite.page.page import page_in

PAGE = '<!doctype html>\n<html><head></head><body><p class="a">Kiln at 900 °C</p></body></html>'
DRAFT = "<html><body>Draft</body></html>"
FENCED = f"```html\n{PAGE}\n```"


@pytest.mark.parametrize(
    "reply",
    [
        f"{PAGE}\n<|im_end|>",
        f"{PAGE}<|eot_id|><|eot_id|>",
        f"{PAGE}</s>",
        f"<s>{FENCED}</s>",
        f"{FENCED}<end_of_turn>\n<eos>",
        f"{PAGE}<｜end▁of▁sentence｜>",
        f"<|im_start|>assistant\n{PAGE}<|im_end|>\n<|im_start|>user\n{DRAFT}",
        f"<|begin_of_box|>{PAGE}<|end_of_box|>",
        f"<think>{DRAFT}</think><answer>{PAGE}</answer>",
        f"[THINK]{DRAFT}[/THINK]{PAGE}",
        f"<thinking>{DRAFT}</thinking>{json.dumps({'html': PAGE})}",
        f"<|channel|>analysis<|message|>{DRAFT}<|end|><|start|>assistant<|channel|>final<|message|>{PAGE}<|return|>",
        json.dumps(PAGE),
        json.dumps({"title": "Kiln", "html": PAGE, "reasoning": f"I began with {DRAFT}"}),
        json.dumps({"choices": [{"message": {"content": f"Here it is:\n{FENCED}"}}]}),
        json.dumps({"name": "write", "arguments": json.dumps({"path": "index.html", "content": PAGE})}),
        f"Here you are:\n```json\n{json.dumps({'code': PAGE}, indent=2)}\n```<|im_end|>",
        json.dumps({"code": PAGE}).replace("\\n", "\n"),
        json.dumps({"code": PAGE})[:-2],
    ],
)
def test_a_page_comes_out_of_its_wrapping_whole(reply):
    assert page_in(reply).html.decode().strip() == PAGE


@pytest.mark.parametrize(
    "styles", [{"html": PAGE, "css": "p{color:teal}"}, {"index.html": PAGE, "a.css": "p{color:teal}"}]
)
def test_styles_beside_the_page_in_json_are_joined_to_it(styles):
    page = page_in(json.dumps(styles))
    assert b"Kiln" in page.html and b"color:teal" in b"".join(page.files.values())


def test_reasoning_alone_is_no_page():
    assert page_in(f"<|channel|>analysis<|message|>{DRAFT}").is_empty


@pytest.mark.parametrize(
    "body", ["<p>End a turn with <|im_end|> here</p>", "<s>Old price</s>", '<pre>\n```json\n{"a": "<b>"}</pre>']
)
def test_a_page_about_tokens_or_json_stays_as_it_is(body):
    html = f"<html><body>{body}</body></html>"
    assert page_in(html).html.decode() == html


def test_a_fragment_loses_its_end_token():
    assert page_in("<p>Kiln</p>\n<|endoftext|>").html.strip().endswith(b"<p>Kiln</p>")
