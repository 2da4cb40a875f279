"""`vhsite doctor`: check that this machine can do the work."""

from __future__ import annotations

from collections.abc import Iterator
from importlib.util import find_spec
from typing import NamedTuple

import click

from vhsite.errors import VhsiteError

_EXTRAS = {
    "agent": ("claude_agent_sdk", "the L2 and L3 conditions"),
    "openai": ("openai", "OpenAI-compatible endpoints"),
    "bedrock": ("botocore", "Amazon Bedrock"),
    "vertex": ("google", "Google Vertex AI"),
    "cluster": ("distributed", "--scheduler"),
    "web": ("fastapi", "serve --live"),
    "deck": ("pptx", "export --format pptx"),
}
_SCRIPTS = "Aé Я Ω ع 汉 あ 한 😀"


class _Finding(NamedTuple):
    subject: str
    state: str
    """`ok`, `absent` for something optional, or `FAILED`."""
    detail: str


@click.command("doctor")
@click.argument("experiment", required=False)
def command(experiment: str | None) -> None:
    """Check the browser, fonts, extras and model settings.

    With EXPERIMENT, also check its file and each of its model profiles. No model is called.

    \b
      vhsite doctor
    """
    from vhsite.cli._console import print_table

    findings = [*_browser(), *_ocr(), *_fonts(), *_extras(), *(_experiment(experiment) if experiment else _keys())]
    print_table("", ["Check", "State", "Detail"], findings, left=3)
    if failed := [finding for finding in findings if finding.state == "FAILED"]:
        raise VhsiteError(f"{failed[0].subject}: {failed[0].detail}")


def _browser() -> Iterator[_Finding]:
    from vhsite.tasks.image_to_code import browser
    from vhsite.tasks.image_to_code.browser.launch import find_chromium, sandboxed

    try:
        found = f"{browser.environment()['browser']}, {find_chromium() or 'from Playwright'}"
        yield _Finding("Browser", "ok", f"{found}; its sandbox is {'on' if sandboxed() else 'off'}")
    except VhsiteError as error:
        yield _Finding("Browser", "FAILED", str(error))


def _ocr() -> Iterator[_Finding]:
    try:
        import onnxruntime
        from rapidocr import RapidOCR  # noqa: F401 (whether it loads is the check)
    except ImportError as error:
        yield _Finding("OCR", "FAILED", f"RapidOCR cannot be loaded: {error}")
    else:
        yield _Finding("OCR", "ok", f"RapidOCR on ONNX Runtime {onnxruntime.__version__}")


def _fonts() -> Iterator[_Finding]:
    import shutil

    from vhsite.tasks.image_to_code.browser.fonts import font_summary, missing_fonts

    if not shutil.which("fc-list"):
        yield _Finding("Fonts", "absent", "They cannot be checked without fontconfig.")
    elif missing := missing_fonts(_SCRIPTS):
        yield _Finding("Fonts", "absent", f"These would be drawn as boxes: {'; '.join(missing)}")
    else:
        yield _Finding("Fonts", "ok", font_summary())


def _extras() -> Iterator[_Finding]:
    from vhsite.harness.controllers.sandbox import obstacle

    for extra, (module, purpose) in _EXTRAS.items():
        if find_spec(module):
            yield _Finding(f"Extra: {extra}", "ok", f"For {purpose}")
        else:
            yield _Finding(f"Extra: {extra}", "absent", f"For {purpose}: pip install '.[{extra}]'")
    trouble = obstacle()
    yield _Finding("Bash sandbox", "absent" if trouble else "ok", trouble or "An agent's shell can be confined")


def _keys() -> Iterator[_Finding]:
    from vhsite.models.providers.credentials import KEY_VARIABLES, endpoint
    from vhsite.store.experiment import ModelProfile

    for provider in ("anthropic", "openai"):
        target = endpoint(ModelProfile.model_validate({"provider": provider, "model": "any"}))
        where = " and a base URL are" if target.base_url else " is"
        detail = f"A key{where} set" if target.key else f"Set {KEY_VARIABLES[provider][0]} for paid runs"
        yield _Finding(f"Key: {provider}", "ok" if target.key else "absent", detail)


def _experiment(name: str) -> Iterator[_Finding]:
    from vhsite.cli._overrides import DEFAULT_TASK
    from vhsite.harness.planning.experiment_file import find_experiment, read_recipe
    from vhsite.harness.planning.plan import Choices, resolve_experiment
    from vhsite.models import prices
    from vhsite.models.providers import credentials

    experiment = resolve_experiment(read_recipe(*find_experiment(name, DEFAULT_TASK)), Choices())
    yield _Finding("Experiment", "ok", ", ".join(condition.name for condition in experiment.conditions))
    for role, profile in experiment.models.items():
        try:
            credentials.check(role, profile)
        except VhsiteError as error:
            yield _Finding(f"Model: {role}", "FAILED", str(error))
        else:
            price = "known" if prices.known(profile) else "unknown, so costs will be unavailable"
            yield _Finding(f"Model: {role}", "ok", f"{profile.model} through {profile.provider}; its price is {price}")
