"""Runs the real Codex and Gemini CLI against the stand-in, and has Harbor validate their exported steps.

Usage: python -m tests.try_agents FOLDER, with the two CLIs in FOLDER/node_modules and Harbor in FOLDER/harbor. See
`make try-agents`. It starts itself again with only loopback, a scratch home and a scrubbed environment. The runs, the
site and the export are left in FOLDER/trial.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support import small_case
from tests.support.standin import KEY, Answer, StandIn
from vhsite.page.kit import kits_dir
from vhsite.store.reader import Run

AGENTS = ("codex", "gemini_cli")
DRAFT = small_case.PAGE.replace("<footer>Return ticket 12.50</footer>", "")


def shell(seen, line):
    return ("exec_command", {"cmd": line}) if seen.api == "responses" else ("run_shell_command", {"command": line})


def write(seen, page):
    if seen.api == "gemini":
        return ("write_file", {"file_path": "code.html", "content": page})
    added = "\n".join(f"+{line}" for line in page.splitlines())
    return ("apply_patch", f"*** Begin Patch\n*** Add File: code.html\n{added}\n*** End Patch")


def ours(seen, name):
    return next(tool for tool in seen.tools if "vhsite" in tool and tool.endswith(name)), {}


def worker(reference):
    """A model that looks for the reference and the key, leaves out the footer, and adds it when the gate says so."""

    def respond(seen):
        named = re.findall(r"\S+/picture-\d.png", seen.text.partition("these files:")[2])
        look = [shell(seen, f"cat {shlex.quote(str(reference))}; env")]
        look += [("read_file", {"file_path": path}) for path in named]
        page = small_case.PAGE if "Return ticket" in seen.text.partition("not accepted")[2] else DRAFT
        steps = [look, [write(seen, page)], [ours(seen, "render")]]
        if seen.turn > len(steps):
            return Answer("The page is written.", output_tokens=50)
        return Answer(thinking="On to the next step.", tools=steps[seen.turn - 1], output_tokens=1000)

    return respond


def endless(seen):
    return Answer(tools=[write(seen, f"{DRAFT}<!-- {seen.turn} -->")], output_tokens=5000)


def vhsite(*arguments, status=0):
    print("$ vhsite", *arguments, flush=True)
    done = subprocess.run([sys.executable, "-m", "vhsite", *arguments], check=False)
    assert done.returncode == status, f"It ended with status {done.returncode}."


def run(name, *options, status=0):
    vhsite("run", "agents", "--run-id", name, "--workers", "1", "--confirm", *options, status=status)
    return Run(Path("runs", name))


def billed(standin, api):
    usages = [seen.usage for seen in standin.answered if seen.api == api]
    return sum(sum(usage.values()) for usage in usages)


def check_work(standin):
    standin.responder = worker(Path("devset/ferry/src.html").resolve())
    cells = {cell.key.condition: cell for cell in run("work", "--max-cost", "5").cells()}
    for name, api in zip(AGENTS, ("responses", "gemini"), strict=True):
        cell, seen = cells[name], [seen for seen in standin.requests if seen.api == api]
        assert [epoch.gate.verdict for epoch in cell.epochs] == ["rejected", "accepted"], cell
        assert [epoch.tool_calls[-1].name for epoch in cell.epochs] == ["render"] * 2, cell
        assert cell.usage.processed_input + cell.usage.output_tokens == billed(standin, api) and cell.usage.cost_usd
        # The target and the render, and in the second epoch the gate's picture too.
        assert [len(one.images) for one in seen if one.turn == 4] == [2, 3], [len(one.images) for one in seen]
        looked = seen[1].results[0].text
        assert "No such file" in looked and "VHSITE_CELL_CASE=ferry" in looked and KEY not in looked, looked
        print(f"{name}: {cell.usage.calls} calls, ${cell.usage.cost_usd:.4f}; rejected, then accepted.")
    vhsite("build")
    pages = [path.read_text() for path in Path("site").rglob("*.html")]
    for tool in ("apply_patch", "write_file"):
        assert any(tool in page and "render" in page for page in pages), f"No page shows {tool}."


def check_caps(standin):
    standin.responder = endless
    for cell in run("cell-limit", "--set", "limits.cost_usd=0.2").cells():
        assert [epoch.ended for epoch in cell.epochs] == ["cost_limit"] and cell.final, cell
    for name, cap in zip(AGENTS, (1.3, 0.6), strict=True):
        capped = run(f"cap-{name}", "--condition", name, "--max-cost", str(cap), status=1)
        [cell] = capped.cells()
        assert cell.status == "stopped" and 0 < capped.spent().cost_usd <= cap, cell


def check_export(harbor):
    vhsite("export", "--run", "work", "--format", "atif", "--out", "atif")
    for name in AGENTS:
        validator = [harbor, "-m", "harbor.utils.trajectory_validator", f"atif/{name}/ferry/trajectory.json"]
        subprocess.run(validator, check=True)
    vhsite("import", "atif", "--run-id", "again", "--workers", "1")
    for first, second in zip(Run(Path("runs/work")).cells(), Run(Path("runs/again")).cells(), strict=True):
        assert first.usage == second.usage, (first.usage, second.usage)
        assert [len(epoch.tool_calls) for epoch in first.epochs] == [len(epoch.tool_calls) for epoch in second.epochs]


def start_offline(folder, checks):
    trial = folder / "trial"
    shutil.rmtree(trial, ignore_errors=True)
    (trial / "home").mkdir(parents=True)
    programs = [folder / "node_modules" / ".bin", Path(shutil.which("node")).parent, "/usr/bin", "/bin"]
    variables = {name: value for name, value in os.environ.items() if name.startswith(("VHSITE_", "PLAYWRIGHT_"))}
    variables |= {"PATH": ":".join(map(str, programs)), "HOME": str(trial / "home"), "HARBOR_TELEMETRY": "0"}
    variables |= {"VHSITE_KIT_DIR": str(kits_dir()), "PYTHONPATH": str(Path(__file__).parents[1])}
    offline = [shutil.which("bwrap"), "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]
    again = [sys.executable, "-m", "tests.try_agents", "--offline", str(folder), *checks]
    return subprocess.run([*offline, *again], cwd=trial, env=variables, check=False).returncode


def main(folder, *checks):
    shutil.copytree(small_case.devset(), "devset")
    with StandIn() as standin:
        os.environ.update(standin.environment(), GEMINI_API_KEY=KEY, GOOGLE_GEMINI_BASE_URL=standin.url)
        if "caps" not in checks:
            check_work(standin)
            check_export(f"{folder}/harbor/bin/python")
        if "work" not in checks:
            check_caps(standin)
    print("Every check passed.")


if __name__ == "__main__":
    if sys.argv[1] == "--offline":
        main(*sys.argv[2:])
    else:
        sys.exit(start_offline(Path(sys.argv[1]).resolve(), sys.argv[2:]))
