"""Nothing that is private, secret or local reaches the site."""

import gc
from pathlib import Path
from types import FunctionType, ModuleType
from zipfile import ZipFile

import pytest
from jinja2 import Template

from tests.report.graded import graded_run
from tests.report.sample import KEY, contents, edit, plain_run, replace_artifact, text_run, vhsite
from tests.support import factory
from vhsite.analysis.frames import RunFrames
from vhsite.redaction import Scrubber
from vhsite.report.build import build_site
from vhsite.report.pages.context import RunContext
from vhsite.report.site import SiteOptions, SiteWriter
from vhsite.store.base import Record
from vhsite.store.cells import ToolCall
from vhsite.store.reader import Evaluation, Run
from vhsite.store.scrubbing import RecordScrubber

SECRETS = (
    "jane",
    "proxy.invalid",
    "LAB_KEY",
    "lab-project-7",
    "mars-north1",
    "sk-ant-",
    "hunter2",
    "PRIVATE-TRANSCRIPT",
)
LEAK = "See /home/jane/w/a.png via http://proxy.invalid:4141/v1, LAB_KEY, lab-project-7, mars-north1, sk-ant-api03-abcdefghijkl"  # noqa: E501


def leaks(folder, words):
    published = {name: data for name, data in contents(folder).items() if not name.startswith("static/")}
    return sorted({(word, name) for name, data in published.items() for word in words if word.encode() in data})


def test_paths_keys_and_provider_settings_are_in_no_published_file(tmp_path):
    call = ToolCall(number=1, name="Bash", arguments={"command": LEAK, "more": [LEAK]}, result=LEAK)
    own = factory.condition(
        "A", command=["gen", "--token=hunter2"], prompts=["/home/jane/own.md"], options={"x": LEAK}, description=LEAK
    )
    made = factory.write_run(
        tmp_path / "runs",
        "plain",
        cases=["page"],
        conditions=[own],
        story=lambda *_: factory.Story([3.0], calls=[[call]]),
        notes=LEAK,
    )
    made.evaluate(settings={"rubrics": "C:\\Users\\jane\\r.json", "api_key": "hunter2"})
    made.evaluate(contract=factory.CONTRACT.replace(judge="/home/jane/my_model", details={"file": "/home/jane/r.json"}))

    def add_secrets(record):
        record["experiment"]["models"]["agent"].update(
            api_key_env="LAB_KEY", project="lab-project-7", region="mars-north1"
        )
        record["experiment"]["options"] = {"url_map": {"https://cdn.invalid/a.js": "/Users/jane doe/a.js"}}
        record["prompts"]["/home/jane/own.md"] = {"text": LEAK}
        record["environment"]["python"] = "/home/jane/venv/bin/python"

    edit(made.path / "run.json", add_secrets)
    edit(made.path / "cells" / KEY.path / "cell.json", lambda cell: cell.update(reason=f"gen --token=hunter2: {LEAK}"))
    scores = made.path / "evaluations/e2/scores.jsonl"
    scores.write_text(scores.read_text().replace('"notes":[]', f'"notes":["{LEAK}"]'))
    page = b'<img src="/home/jane/w/a.png"><a href="file:///home/jane/b.html">/usr/bin is shown</a>'
    replace_artifact(factory.Run(made.path), KEY, {"code.html": page})
    build_site(tmp_path / "runs", tmp_path / "site")
    assert leaks(tmp_path / "site", [*SECRETS, str(tmp_path)]) == []
    shown = (tmp_path / "site" / KEY.link("plain")).read_text()
    assert "See …/a.png" in shown and "/usr/bin is shown" in shown


def test_a_private_case_is_withheld_until_asked_for_and_goes_again_afterwards(tmp_path):
    runs, out = tmp_path / "runs", tmp_path / "site"
    text_run(runs, private=True)
    call = ToolCall(number=1, name="grep", arguments={"query": "QUICK"}, result="QUICK")
    story = factory.Story([2.0], faked=1.0, calls=[[call]])
    plain_run(runs, private=True, conditions=[factory.condition("A", gate=True)], story=lambda *_: story)
    words = ["QUICK", "Page 1", "Total", "does not flow", "position: absolute", "Claim 0", "window.ran"]
    build_site(runs, out, SiteOptions(include_private=True))
    assert {word for word, _ in leaks(out, words)} == set(words) and (out / "images").exists()
    build_site(runs, out)
    assert leaks(out, words) == [] and not (out / "images").exists() and not (out / "data").exists()
    assert "0.987" in (out / "runs/text/index.html").read_text()


def test_a_page_loses_a_key_of_the_run_and_keeps_what_merely_equals_a_setting():
    scrub = Scrubber(["marmot55token", "</html>", "localhost"])
    assert scrub.content("<!-- marmot55token -->localhost</html>") == "<!-- [withheld] -->localhost</html>"


def test_feedback_keeps_a_path_that_it_quotes_from_the_page():
    said = "'GET /v1/orders' is missing from /work/cell/code.html in /home/jane/w"
    assert Scrubber().quoting(said) == "'GET /v1/orders' is missing from …/code.html in …/"


def test_a_record_cannot_name_a_file_outside_its_folder(tmp_path):
    run = plain_run(tmp_path / "runs")
    edit(
        run.cell_dir(KEY) / "cell.json",
        lambda cell: cell["epochs"][0]["artifact"].update(main="../../private/transcript.jsonl"),
    )
    linked = run.epoch_dir(KEY, 1) / "render.png"
    linked.unlink()
    linked.symlink_to(run.cell_dir(KEY) / "private/transcript.jsonl")
    build_site(tmp_path / "runs", tmp_path / "site")
    assert leaks(tmp_path / "site", ["PRIVATE-TRANSCRIPT"]) == []


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("Cannot read /home/jane/runs/a.png: gone", "Cannot read …/a.png: gone"),
        ("in '/Users/Jane Doe/My Runs/x.html'", "in '…/x.html'"),
        ("cd /home/jane.doe", "cd …/"),
        (r"C:\Users\Jane Doe\a.png", "…/a.png"),
        ("~/work/a.md and file:///tmp/x/b.html", "…/a.md and …/b.html"),
        ("copy /tmp/a.png to assets/b.png", "copy …/a.png to assets/b.png"),
        ("https://jane:pw@host.invalid/a/b", "https://[withheld]"),
        ("HTTPS_PROXY=http://gateway:3128 set", "HTTPS_PROXY=[withheld] set"),
        ("Authorization: Bearer abcdef1234567890", "Authorization: Bearer [withheld]"),
    ],
)
def test_a_path_keeps_only_its_file_name(text, wanted):
    assert Scrubber().text(text) == wanted


@pytest.mark.parametrize(
    "text",
    [
        "3/4 pass, and/or 12 / 24, on 2026/01/02",
        "https://cdn.example.com/a/b.js was blocked",
        "<p>a</p><br/><img src='assets/a/b.png'/></div>",
        "font: 12px/1.5 serif; /* a/b */ max_tokens: 100",
        "the task-0123456789abcdefgh of ../a/b.html",
        "Forgot password: click here",
    ],
)
def test_text_that_is_no_local_path_is_left_alone(text):
    assert Scrubber().text(text) == Scrubber().content(text) == text


def test_a_model_named_by_its_local_path_is_in_no_page_download_or_deck(tmp_path):
    run = plain_run(tmp_path / "runs", conditions=[factory.condition("A", model="agent"), factory.condition("B")])

    def name_by_path(record):
        record["experiment"]["models"]["agent"]["model"] = "/home/jane/models/qwen_7b"
        record["experiment"]["conditions"][0]["name"] = "/home/jane/models/qwen_7b"
        record["experiment"]["title"] = "Weights in /home/jane/models"

    edit(run.path / "run.json", name_by_path)
    build_site(tmp_path / "runs", tmp_path / "site")
    vhsite(
        "export", "--run", "plain", "--runs-dir", tmp_path / "runs", "--format", "pptx", "--out", tmp_path / "a.pptx"
    )
    ZipFile(tmp_path / "a.pptx").extractall(tmp_path / "site" / "deck")
    assert leaks(tmp_path / "site", ["jane"]) == []
    assert "…/qwen" in (tmp_path / "site/runs/plain/downloads/report.md").read_text()


def test_a_private_cases_losses_lacking_files_and_edited_page_are_withheld(tmp_path):
    graded_run(tmp_path / "runs", private=True)
    build_site(tmp_path / "runs", tmp_path / "site")
    assert leaks(tmp_path / "site", ["sidebar", "longer title", "fonts.invalid", "Invented words", "One label"]) == []
    assert not (tmp_path / "site/images").exists()
    assert "was drawn without them" in (tmp_path / "site/runs/graded/index.html").read_text()


def test_a_text_field_that_no_rule_names_is_scrubbed_all_the_same():
    class Later(Record):
        remark: str
        nested: dict[str, list[str]]

    shown = RecordScrubber(Scrubber()).record(Later(remark="/home/jane/a.png", nested={"k": ["/home/jane/b.png"]}))
    assert shown == Later(remark="…/a.png", nested={"k": ["…/b.png"]})


def test_no_template_can_reach_a_secret_or_anything_that_reads_the_run(tmp_path, monkeypatch):
    given, render = [], Template.render
    monkeypatch.setattr(Template, "render", lambda self, **values: given.append(values) or render(self, **values))
    call = ToolCall(number=1, name="Bash", arguments={"command": LEAK}, result=LEAK)
    story = factory.Story([1.0, 4.0], calls=[[call]] * 2, faked=0.2)
    factory.make_run(tmp_path / "runs", cases=2, evaluations=2, story=lambda *_: story)
    build_site(tmp_path / "runs", tmp_path / "site")
    reached, waiting = {}, list(given)
    while waiting:
        value = waiting.pop()
        if id(value) not in reached and not isinstance(value, type | FunctionType | ModuleType):
            reached[id(value)] = value
            # A dict does not list the keys that are strings among its referents.
            waiting += gc.get_referents(value) + (list(value) if isinstance(value, dict) else [])
    assert len(given) > 20 and any(isinstance(value, ToolCall) for value in reached.values())
    readers = Run | Evaluation | RunContext | RunFrames | Scrubber | SiteWriter | Path
    assert [value for value in reached.values() if isinstance(value, readers)] == []
    texts = " ".join(value for value in reached.values() if isinstance(value, str))
    assert [secret for secret in ("jane", "proxy.invalid", "sk-ant-", str(tmp_path)) if secret in texts] == []
