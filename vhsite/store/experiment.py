"""Records of what was asked for: the resolved experiment, its cases, and the run's manifest."""

from __future__ import annotations

from datetime import datetime
from typing import ClassVar, Literal

from pydantic import Field, JsonValue

from vhsite.store.base import CellKey, Picture, Record, digest_of

FORMAT_VERSION = 2


class Price(Record):
    """US dollars per million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cache_read: float | None = Field(None, ge=0)
    cache_write: float | None = Field(None, ge=0)


class ModelProfile(Record):
    """One way to reach one model. It names the variable that holds the key, never the key."""

    OPERATIONAL: ClassVar[frozenset[str]] = frozenset(
        {"description", "api_key_env", "region", "project", "concurrency", "retries", "timeout", "price"}
    )
    """The keys that change only speed, price or who pays. Every other key is part of the identity."""

    provider: Literal["anthropic", "bedrock", "vertex", "openai"] = "anthropic"
    model: str = Field(min_length=1)
    description: str = ""
    base_url: str | None = None
    """A proxy or local server. Never published."""
    api_key_env: str | None = None
    region: str | None = None
    project: str | None = None
    max_tokens: int = Field(32_000, gt=0)
    effort: str | None = None
    concurrency: int = Field(16, gt=0)
    """How many cells may use this provider at once."""
    retries: int = Field(4, ge=0)
    timeout: float = Field(600, gt=0)
    price: Price | None = None

    @property
    def identity(self) -> dict[str, JsonValue]:
        """All that changes the model's replies. Unset keys are left out, so that a new key changes no old identity."""
        keys = self.model_dump(mode="json", exclude=set(self.OPERATIONAL))
        keys["base_url"] = (self.base_url or "").rstrip("/")
        return {key: value for key, value in keys.items() if value not in (None, "", {}, [])}

    @property
    def identity_id(self) -> str:
        """A short hash of the identity, which may be published."""
        return digest_of(self.identity)[:12]


class Limits(Record):
    """What one cell may use."""

    epochs: int = Field(1, gt=0)
    turns: int = Field(40, gt=0)
    """Model replies per epoch."""
    seconds: float = Field(900, gt=0)
    """Time per epoch."""
    cost_usd: float | None = Field(None, gt=0)
    """The agent's spending over the whole cell."""


class Condition(Record):
    """One way of producing a result."""

    id: str
    """Safe in paths and URLs."""
    name: str
    """As the user wrote it."""
    description: str = ""
    role: Literal["treatment", "baseline", "control"] = "treatment"
    controller: str
    model: str | None = None
    """The name of the agent's model profile."""
    prompts: list[str] = []
    """The modules of the system prompt, in order."""
    tools: list[str] = []
    native_tools: list[str] = []
    """The Agent SDK's own tools, such as Bash."""
    command: list[str] = []
    """The program of the `command` controller. Never published."""
    gate: bool = False
    limits: Limits = Limits()
    replicates: int = Field(1, gt=0, le=1000)
    input: str = "image"
    """What the condition is given, in words for readers."""
    factors: dict[str, int] = {}
    """Its level on each axis of a factorial design."""
    ablates: str | None = None
    """The condition from which this one takes a tool away."""
    options: dict[str, JsonValue] = {}
    """Settings that the task defines."""


class Experiment(Record):
    name: str
    task: str
    title: str = ""
    notes: str = ""
    """Markdown, shown on the run's page."""
    conditions: list[Condition]
    models: dict[str, ModelProfile] = {}
    evaluation: dict[str, JsonValue] = {}
    """The evaluator's settings, which the task defines."""
    options: dict[str, JsonValue] = {}
    """Other settings that the task defines."""

    def condition(self, condition_id: str) -> Condition:
        return next(condition for condition in self.conditions if condition.id == condition_id)


class PromptModule(Record):
    """One part of a system prompt, exactly as the model got it."""

    text: str
    translations: dict[str, str] = {}
    """For readers, by language code. Never sent to a model."""


class CaseRecord(Record):
    """The manifest of one input: `cases/<id>/case.json`."""

    id: str
    name: str
    title: str = ""
    sha256: str
    """Covers everything that the user supplied for the case."""
    size: int
    """Bytes of the source."""
    pictures: list[Picture] = []
    """The source as readers should see it."""
    text: str | None = None
    """The file that holds the source, where the source is text."""
    tags: dict[str, str] = {}
    private: bool = False
    """The site withholds the content of this case and of its cells unless told otherwise."""
    details: dict[str, JsonValue] = {}
    """Facts that the task defines, such as the viewport."""


class RunRecord(Record):
    """The manifest of a run: `run.json`. Written once, before any work."""

    format_version: int = FORMAT_VERSION
    id: str
    created: datetime
    origin: Literal["run", "import"] = "run"
    simulated: bool = False
    experiment: Experiment
    prompts: dict[str, PromptModule] = {}
    environment: dict[str, str] = {}
    """Versions of vhsite, Python and whatever the task depends on, such as the browser and fonts."""
    cases: list[str]
    cells: list[CellKey]
    """Every planned cell. A pair that is absent does not apply, such as a reference for a case that has none."""
