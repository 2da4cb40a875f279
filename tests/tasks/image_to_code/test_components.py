"""Components, shared files and lacking libraries, from an experiment, an import and a `Scorer`."""

import json
import re

import pytest

import vhsite as library
from tests.support.command import rows, vhsite
from tests.support.slow import slow
from tests.support.small_case import PAGE, devset, open_cell
from tests.support.toolbench import Bench
from vhsite.errors import VhsiteError
from vhsite.harness.protocols import ToolFailure
from vhsite.store.experiment import Condition, Experiment
from vhsite.store.files import write_files
from vhsite.tasks.image_to_code.agent.workbench import single_call_prompt
from vhsite.tasks.image_to_code.task import ImageToCode

STYLE, BODY = re.search("<style>(.*)</style>.*<body>(.*)</body>", PAGE, re.DOTALL).groups()
APP = f"export default function App() {{\n  return <>{BODY}</>;\n}}\n"
REPLY = f"```jsx\n{APP}```\n\n```css\n{STYLE}\n```\n"
LINKED = PAGE.replace(f"<style>{STYLE}</style>", '<link rel="stylesheet" href="shared.css">')
LACKING = PAGE + '<script src="https://unpkg.com/no-such-library"></script>'


def test_an_experiment_asks_for_react_and_takes_it_from_the_reply(tmp_path):
    context, setup = open_cell(tmp_path, options={"framework": "react"})
    system, _ = single_call_prompt(context.experiment, context.case)
    assert "one `jsx` code block" in system and "lucide-react" in system and "Poppins" in system
    setup.workbench.take_reply(REPLY)
    snapshot = setup.workbench.snapshot()
    assert (snapshot.main, snapshot.fault, snapshot.files["App.jsx"].decode()) == ("App.jsx", None, APP)
    assert f"````jsx\n{APP}" in setup.workbench.briefing(2, "Try again.")[1].text


def test_react_is_refused_before_any_work_without_the_kit(tmp_path, monkeypatch):
    monkeypatch.setenv("VHSITE_KIT_DIR", str(tmp_path))
    conditions = [Condition(id="c", name="c", controller="reference")]
    with pytest.raises(VhsiteError, match=r"needs the kit\. Run: vhsite setup"):
        ImageToCode().check(Experiment(name="e", task="t", conditions=conditions, options={"framework": "react"}))


def test_the_agents_tools_write_edit_search_and_restore_a_component(tmp_path):
    bench = Bench(tmp_path)
    assert "Wrote App.jsx" in bench.write(html=APP).text
    bench.snapshot(name="good")
    bench.write(edits=[{"find": "12.50", "value": "{6 * 7} crowns"}])
    assert "42 crowns" in bench.grep(query="crowns", on="render").text
    bench.write(edits=[{"find": "</footer>", "value": ""}])
    with pytest.raises(ToolFailure, match=r"App\.jsx could not be drawn\. It does not compile\..*\(\d+:\d+\)"):
        bench.render()
    bench.revert(name="good")
    assert "Drew App.jsx" in bench.render().text and (bench.workspace / "App.jsx").read_text() == APP


@slow
def test_asking_for_more_than_is_on_offer_is_the_models_fault_only_in_training(tmp_path, monkeypatch):
    (tmp_path / "shared.css").write_text(STYLE)
    pages = [LINKED, LACKING, f'import "no-such-library";\n{APP}']
    with library.Scorer(workers=0, assets=tmp_path) as scorer:
        trained = scorer.score_many(devset() / "ferry", pages)
    assert [(each.status, each.passed) for each in trained] == [("ok", True), ("ok", True), ("compile_error", False)]
    with library.Scorer(workers=0, imported=True) as scorer:
        imported = scorer.score_many(devset() / "ferry", pages)
    assert [each.reward is None for each in imported] == [False, True, True] and not imported[0].passed
    assert imported[1].notes[0].endswith("Use --fetch-assets.")
    assert trained[0].signature == imported[0].signature + "|assets:yes"


@slow
def test_without_the_kit_plain_html_has_another_signature_and_tailwind_no_score(tmp_path):
    write_files(tmp_path, {"a.html": PAGE.encode(), "b.html": b'<script src="https://cdn.tailwindcss.com"></script>'})
    command = "score", devset() / "ferry", "a.html", "b.html", "--json", "--workers", 1
    plain, styled = json.loads(vhsite(*command, cwd=tmp_path, env={"VHSITE_KIT_DIR": "none"}, code=1).stdout)
    assert plain["passed"] and "|kit:none|" in plain["signature"]
    assert styled["reward"] is None and styled["notes"][0].endswith("Use vhsite setup.")


@slow
def test_components_and_built_apps_are_imported_and_each_row_is_signed(tmp_path):
    pages = {
        "react/ferry.jsx": f'import "./look.css";\n{APP}',
        "react/look.css": STYLE,
        "built/ferry/dist/index.html": '<!doctype html><script type=module src="/assets/index.js"></script>',
        "built/ferry/dist/assets/index.js": f"document.documentElement.innerHTML = {json.dumps(PAGE)}",
        "shared/ferry.html": LINKED,
        "lacking/ferry.html": LACKING,
    }
    write_files(tmp_path / "pages", {name: text.encode() for name, text in pages.items()})
    write_files(tmp_path / "assets", {"shared.css": STYLE.encode()})
    command = "import", "pages", "--devset", devset(), "--assets", "assets", "--run-id", "r", "--workers", 1
    assert "1 of 4 pages has no score" in vhsite(*command, cwd=tmp_path).stdout
    found = rows(tmp_path / "runs", "r")
    assert {row["condition"]: row["score"] for row in found} == {"react": 5, "built": 5, "shared": 5, "lacking": None}
    (signature,) = {row["signature"] for row in found}
    assert signature.startswith(found[0]["contract"] + "|kit:")
    caption = vhsite("export", "--run", "r", "--format", "latex", cwd=tmp_path).stdout
    assert signature.split("|")[1] in caption and "|" not in caption.partition("caption")[2].partition("\n")[0]
