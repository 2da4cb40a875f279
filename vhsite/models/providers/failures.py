"""Says whose fault a failed call is, and which limit it met, from the status and the words of the provider's error."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from vhsite.errors import InfrastructureError
from vhsite.models.providers import catalog
from vhsite.store.experiment import ModelProfile

FailureKind = Literal[
    "passing",  # the provider's, and worth another attempt
    "provider",  # the provider's, and this request will fail again
    "settings",  # the user's: every call of the profile will fail
    "too_large",  # the request does not fit the model's context
]

CHECK_KEY = "Check the key."
CHECK_MODEL = "Check the model's name and the base URL."
CHECK_ACCOUNT = "Add credit to the account or raise its limit, then resume."
RAISE_RATE = "The account's rate limit is below one request. Lower `max_tokens`, or have the limit raised."
CHECK_SETTINGS = "Change that setting in the model's profile."
USE_RESPONSES = 'Set api = "responses" in the model\'s profile, and a base URL that has that API.'

# An exhausted account comes with the status of a rate limit as often as with one of its own.
_NO_CREDIT = re.compile(
    r"insufficient_quota|enforced_spend_limit_reached|credit balance is too low|exceeded_current_quota_error"
    r"|reached your (specified )?(workspace )?API usage limits",
    re.I,
)
_FILTERED = re.compile(
    r"blocked by content filtering|content_policy_violation"
    r"|\"code\": \"(content_filter|invalid_prompt)\"|flagged_input",
    re.I,
)

# The longest reply that the model ever gives.
_CEILING = re.compile(
    r"supports at most (\d+) (?:completion|output) tokens"
    r"|max_tokens: \d+ > (\d+), which is the maximum"
    r"|range of max_tokens (?:is|should be) \[1, ?(\d+)\]"
    r"|max_\w*tokens\W* must be (?:less than or equal to|at most|<=) \W?(\d+)"
    r"|maximum tokens you requested exceeds the model limit of (\d+)",
    re.I,
)
_EXCLUSIVE_CEILING = re.compile(r"maxOutputTokens .* to (\d+) \(exclusive\)")
# The context that the prompt and the reply share, and the prompt's part of it.
_CONTEXT = re.compile(
    r"context length (?:is only|is|of) (\d+)|max_model_len\D*(\d+)|\+ \d+ > (\d+)|`max_new_tokens` must be <= (\d+)"
)
_PROMPT = re.compile(
    r"(\d+) (?:in the messages|in your prompt|of \w+ input|tokens from the input|`inputs` tokens)"
    r"|(?:has|contains|passed) (\d+) input tokens"
    r"|context limit: (\d+) \+"
)


class Failure(Exception):
    """One attempt failed. Its text is not yet fit to publish."""

    def __init__(
        self,
        message: str,
        *,
        status: int | None = None,
        retry_after: float = 0,
        kind: FailureKind | None = None,
        remedy: str = "",
        body: object = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after
        self.kind: FailureKind = kind or ("provider" if _is_lasting(status) else "passing")
        self.remedy = remedy
        self.body = body
        """The provider's error as it came."""


class NoToken(Failure):
    """The reply did not begin in the time that was allowed."""


class ProviderError(InfrastructureError):
    """The provider gave no reply, and will not. `status` is None when there was no HTTP answer."""

    def __init__(self, message: str, failure: Failure | None = None) -> None:
        super().__init__(message)
        self.status = failure.status if failure else None
        self.failure = failure


class RequestTooLarge(ProviderError):
    """The conversation has outgrown what the provider takes in one request."""


class SettingsRefused(ProviderError):
    """Every call of this profile will fail until the user changes something. The message says what."""

    profile = ""
    """The profile's name."""


@dataclass(frozen=True)
class _Sign:
    """Words in an error that show what kind it is."""

    words: str
    kind: FailureKind
    remedy: str = ""
    also_with: int | None = None
    """A status that otherwise means a passing fault: llama.cpp refuses with 500, and OpenAI with 429."""

    def comes_with(self, status: int | None) -> bool:
        if status is None:  # Inside a stream the request was accepted, so only its size can be at fault.
            return self.kind == "too_large" or self.also_with == 429
        return _is_lasting(status) or status == self.also_with


# For requests refused as invalid. The first match decides.
_SIGNS = (
    _Sign(r"Request too large.*tokens per min", "settings", RAISE_RATE, also_with=429),
    _Sign(r"tokens per minute", "settings", RAISE_RATE),
    _Sign(
        r"too long|too many (images|tokens)|too much media|context[ _](length|limit|window|size)"
        r"|exceed the configured limit|maximum number of tokens allowed|exceeded model token limit"
        r"|longer than the maximum model length|`max_new_tokens` must be|maximum number of images",
        "too_large",
    ),
    _Sign(r"API[ _]key[ _](not valid|invalid)", "settings", CHECK_KEY),
    _Sign(r"v1/responses|not a chat model", "settings", USE_RESPONSES),
    _Sign(
        r"not a valid model|invalid model|model identifier is invalid|model_not_found|model not exist",
        "settings",
        CHECK_MODEL,
    ),
    _Sign(r"enable-auto-tool-choice", "settings", "Start the server with these options."),
    _Sign(r"requires? --jinja", "settings", "Start the server with --jinja.", also_with=500),
    _Sign(r"(not|n't) support (tool|function)|support tool use", "settings", "Choose a model that can call tools."),
    _Sign(
        r"(not|n't) support (image|vision|multimodal)|support image input|not a multimodal model"
        r"|image(_url| input) is (only|not) supported|unknown variant `image_url`",
        "settings",
        "Choose a model that can see images.",
        also_with=500,
    ),
    _Sign(r"At most \d+ image", "settings", "Start the server with a higher --limit-mm-per-prompt."),
    _Sign(
        r"unsupported[ _](parameter|value)|(unrecognized|unknown) (request )?(argument|parameter|name|field)"
        r"|extra inputs are not permitted|\b(temperature|top_p|seed|effort|reasoning_effort)\b",
        "settings",
        CHECK_SETTINGS,
    ),
)


def classify(status: int | None, body: object, headers: Mapping[str, str] | None = None) -> Failure:
    """The failure that a provider's error stands for. `status` is None for an error inside a stream."""
    where = f"HTTP {status}" if status else "the stream ended in an error"
    text = _as_text(body)
    kind, remedy = _kind_of(status, text)
    wait = _wait(headers or {}, text)
    return Failure(f"{where}: {words_of(body)}", status=status, retry_after=wait, kind=kind, remedy=remedy, body=body)


def is_content_filter(body: object) -> bool:
    """Whether the error is a content filter's block, which is a refusal by the model and not a failure."""
    return _FILTERED.search(_as_text(body)) is not None


def given_up(name: str, profile: ModelProfile, failure: Failure, attempts: int = 1) -> ProviderError:
    """The error to raise when no more attempts will be made. Its message can be published."""
    tries = f" after {attempts} attempts" if attempts > 1 else ""
    target = catalog.endpoint(profile)
    model = catalog.redact(profile.model, target)
    message = f"{model} gave no reply{tries}: {publishable(failure, target)}. {failure.remedy}".rstrip()
    if failure.kind == "too_large":
        return RequestTooLarge(message, failure)
    if failure.kind == "settings":
        error = SettingsRefused(message, failure)
        error.profile = name
        return error
    return ProviderError(message, failure)


def publishable(failure: Failure, target: catalog.Endpoint) -> str:
    """The failure's words, short and without keys or addresses."""
    return catalog.redact(str(failure), target)[:300].rstrip(".")


def words_of(body: object) -> str:
    """The message inside an error's wrappers. OpenRouter keeps that of the provider behind it in `metadata.raw`."""
    while isinstance(body, dict | list) and body:
        if isinstance(body, list):
            body = body[0]
        elif isinstance(metadata := body.get("metadata"), dict) and metadata.get("raw"):
            body = parsed(metadata["raw"])
        else:
            body = body.get("error") or body.get("message") or body.get("detail") or str(body)
    return " ".join(str(body or "no explanation").split())


def _kind_of(status: int | None, text: str) -> tuple[FailureKind, str]:
    if status == 402 or _NO_CREDIT.search(text):
        return "settings", CHECK_ACCOUNT
    if status in (401, 403):
        return "settings", CHECK_KEY
    for sign in _SIGNS:
        if sign.comes_with(status) and re.search(sign.words, text, re.I):
            return sign.kind, sign.remedy
    if status in (404, 405):
        return "settings", CHECK_MODEL
    if status == 413:
        return "too_large", ""
    if _is_lasting(status) or (status is None and "invalid_request_error" in text):
        return "provider", ""
    return "passing", ""


def _is_lasting(status: int | None) -> bool:
    return status is not None and status < 500 and status not in (408, 409, 429)


def _wait(headers: Mapping[str, str], text: str) -> float:
    """The seconds for which the provider asks to be left alone. Gemini gives them in the body."""
    in_body = re.search(r"retryDelay\W+(\d+(?:\.\d+)?)s", text)
    try:
        seconds = float(headers.get("retry-after") or (in_body[1] if in_body else 0))
    except ValueError:
        return 0.0
    return seconds if 0 < seconds < math.inf else 0.0


def _as_text(body: object) -> str:
    return body if isinstance(body, str) else json.dumps(body, ensure_ascii=False, default=str)


def parsed(raw: object) -> object:
    """The value of a text that is JSON. Anything else as it is."""
    try:
        return json.loads(raw) if isinstance(raw, str) else raw
    except ValueError:
        return raw


def stated_ceiling(words: str) -> int | None:
    """The model's longest reply, if the error names it."""
    if found := _EXCLUSIVE_CEILING.search(words):
        return int(found[1]) - 1
    return next(iter(_numbers(_CEILING, words)), None)


def stated_room(words: str, estimate: int, max_tokens: int = 0) -> int | None:
    """The context less the prompt, if the error names the context. `estimate` stands in for a prompt left uncounted."""
    contexts = _numbers(_CONTEXT, words)
    if not contexts:
        return None
    prompt = sum(_numbers(_PROMPT, words)) or estimate
    if prompt + max_tokens == contexts[0] + 1:  # vLLM may stop counting at the first token that is too many.
        prompt = max(prompt, estimate)
    return contexts[0] - prompt


def _numbers(pattern: re.Pattern[str], words: str) -> list[int]:
    return [int(number) for found in pattern.finditer(words) for number in found.groups() if number]
