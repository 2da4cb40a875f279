"""Checks the browser, OCR, the kit and optional packages."""

from __future__ import annotations

from collections.abc import Iterator
from importlib.util import find_spec

from vhsite import browser
from vhsite.browser.chromium import find_chromium, passed_over, sandboxed
from vhsite.doctor import Diagnosis
from vhsite.errors import VhsiteError
from vhsite.harness.controllers.sandbox import obstacle
from vhsite.models.providers.catalog import PROVIDERS
from vhsite.page.kit import installed_kit
from vhsite.store.scores import SETUP

_EXTRAS = {
    "agent": (["claude_agent_sdk"], "the L2 and L3 conditions"),
    "openai": (PROVIDERS["openai"].modules, "OpenAI, Azure, OpenRouter and local servers"),
    "gemini": (PROVIDERS["gemini"].modules, "Gemini"),
    "bedrock": (PROVIDERS["bedrock"].modules, "Amazon Bedrock"),
    "vertex": (PROVIDERS["vertex"].modules, "Google Vertex AI"),
    "cluster": (["distributed"], "--scheduler"),
    "web": (["fastapi"], "serve --live"),
    "deck": (["pptx"], "export --format pptx"),
}


def check_machine() -> list[Diagnosis]:
    return [_browser(), _ocr(), _kit(), *_extras(), _sandbox()]


def _browser() -> Diagnosis:
    try:
        found = f"{browser.environment()['browser']}, {find_chromium() or 'from Playwright'}"
    except VhsiteError as error:
        return Diagnosis("Browser", "FAILED", str(error))
    state = f"{found}; its sandbox is {'on' if sandboxed() else 'off'}"
    return Diagnosis("Browser", "ok", ". ".join([state, *passed_over()]))


def _ocr() -> Diagnosis:
    try:
        import onnx  # noqa: F401 (whether it loads is the check)
        import onnxruntime
        from rapidocr import RapidOCR  # noqa: F401
    except ImportError as error:
        return Diagnosis("OCR", "FAILED", f"RapidOCR cannot be loaded: {error}")
    return Diagnosis("OCR", "ok", f"RapidOCR on ONNX Runtime {onnxruntime.__version__}")


def _kit() -> Diagnosis:
    try:
        kit = installed_kit()
    except VhsiteError as error:
        return Diagnosis("Kit", "FAILED", str(error))
    if kit is None:
        return Diagnosis("Kit", "absent", f"Pages get this machine's fonts, and no library. Run: {SETUP}")
    return Diagnosis("Kit", "ok", f"{len(kit.contents.fonts)} font families and the libraries, in {kit.folder}")


def _extras() -> Iterator[Diagnosis]:
    for extra, (modules, purpose) in _EXTRAS.items():
        if all(find_spec(module) for module in modules):
            yield Diagnosis(f"Extra: {extra}", "ok", f"For {purpose}")
        else:
            yield Diagnosis(f"Extra: {extra}", "absent", f"For {purpose}: pip install '.[{extra}]'")


def _sandbox() -> Diagnosis:
    if trouble := obstacle():
        return Diagnosis("Bash sandbox", "absent", trouble)
    return Diagnosis("Bash sandbox", "ok", "An agent's shell can be confined")
