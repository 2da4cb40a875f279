import re
import subprocess
import sys

from tests.cli import vhsite
from tests.standin import KEY

HEAVY = {"playwright", "rapidocr", "onnxruntime", "pandas", "numpy", "anthropic", "openai", "claude_agent_sdk", "mcp"}


def test_help_answers_without_importing_anything_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "vhsite", "--help"], capture_output=True, text=True
    )
    imported = set(re.findall(r"\| +(\w+)", done.stderr))
    assert "reevaluate" in done.stdout and "click" in imported
    assert not imported & HEAVY


def test_doctor_finds_the_browser_and_never_prints_a_key():
    report = vhsite("doctor", env={"ANTHROPIC_API_KEY": KEY}).stdout
    assert re.search(r"Browser +ok +Chromium \d+", report) and re.search(r"Key: anthropic +ok", report)
    assert KEY not in report


def test_doctor_fails_with_the_remedy():
    done = vhsite("doctor", "ladder", env={"VHSITE_CHROMIUM": "no-such-browser"}, code=1)
    assert "VHSITE_CHROMIUM is 'no-such-browser'" in done.stderr and "ANTHROPIC_API_KEY" in done.stdout
