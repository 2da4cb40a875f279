"""Records of what was asked for: the resolved experiment, its cases, and the run's manifest."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, JsonValue, model_validator

from vhsite.redaction import WITHHELD, harmless_part, spellings_of, strings_withheld
from vhsite.resources import ProviderName
from vhsite.store.base import CellKey, Files, Picture, Record, digest_of
from vhsite.store.cells import Artifact

FORMAT_VERSION = 3
MAX_REPLICATES = 1000
DEFAULT_MAX_TOKENS = 32_000
"""A profile that keeps this is lowered to its model's own limit."""

VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]

# The fields of a request that say what is asked, or how much can be billed.
_OWN_FIELDS = {
    *("model", "models", "messages", "input", "contents", "system", "instructions", "tools"),
    *("stream", "stream_options", "background", "n", "best_of", "candidatecount", "candidate_count"),
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "maxoutputtokens", "max_new_tokens", "n_predict"),
}


class Price(Record):
    """US dollars per million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cache_read: float | None = Field(None, ge=0)
    cache_write: float | None = Field(None, ge=0)


class ModelProfile(Record):
    """One way to reach one model. It names the variable that holds the key, never the key."""

    OPERATIONAL: ClassVar[frozenset[str]] = frozenset(
        {"description", "api_key_env", "region", "project", "concurrency", "retries", "timeout", "price", "shared"}
    )
    """The keys that change only speed, price, who pays or who may call. Every other key is part of the identity."""
    PUBLIC: ClassVar[frozenset[str]] = frozenset(
        {"provider", "model", "description", "max_tokens", "effort", "concurrency", "retries", "timeout", "price"}
        | {"api", "temperature", "top_p", "seed", "box_scale", "shared", "withheld"}
    )
    """The keys that are known to be harmless. Every other key is stored under `private/`, and never published."""

    provider: ProviderName = "anthropic"
    model: str = Field(min_length=1)
    description: str = ""
    base_url: str | None = None
    """A proxy or local server."""
    env_url: str | None = None
    """What the provider's variable said when the work began, which stands for a missing `base_url`. None if unknown."""
    api_key_env: str | None = None
    region: str | None = None
    project: str | None = None
    max_tokens: int = Field(DEFAULT_MAX_TOKENS, gt=0)
    effort: str | None = None
    concurrency: int = Field(16, gt=0)
    """How many cells may use this provider at once."""
    retries: int = Field(4, ge=0)
    timeout: float = Field(600, gt=0)
    price: Price | None = None
    api: Literal["chat", "responses"] | None = None
    """Which of OpenAI's two APIs to speak, where the provider's default is not wanted."""
    deployment: str | None = None
    """The name under which Azure serves `model`."""
    temperature: float | None = Field(None, ge=0)
    top_p: float | None = Field(None, gt=0, le=1)
    seed: int | None = Field(None, ge=0)
    """Of the first replicate. Each later one adds 1."""
    extra_body: dict[str, JsonValue] = {}
    """Further fields for each request, in the provider's own terms."""
    headers_env: dict[HeaderName, str] = {}
    """For each further HTTP header, the variable that holds its value."""
    box_scale: Literal["pixels", "thousandths"] | None = None
    """The units in which the model is asked for boxes. None takes those that its family was trained on."""
    shared: bool = True
    """Whether the agents of other profiles may call it through their tools."""
    withheld: str | None = None
    """The `identity_id` of the whole profile, where this is only its public part and so cannot be called."""

    @model_validator(mode="after")
    def _check_settings(self) -> Self:
        if self.api and self.provider not in ("openai", "azure"):
            raise ValueError("`api` is only for the providers openai and azure")
        if self.deployment and self.provider != "azure":
            raise ValueError("`deployment` is only for the provider azure")
        if not all(name.isidentifier() and len(name) <= 64 for name in self.headers_env.values()):
            raise ValueError("`headers_env` takes the names of environment variables, not the headers' values")
        fields = list(self.extra_body)
        for name in ("generationConfig", "generation_config"):
            if isinstance(inner := self.extra_body.get(name), dict):
                fields += inner
        if taken := [name for name in fields if name.lower() in _OWN_FIELDS]:
            raise ValueError(f"`extra_body` cannot set `{taken[0]}`: the request and the cost cap depend on it")
        return self

    @property
    def identity(self) -> dict[str, JsonValue]:
        """All that changes the model's replies. Unset keys are left out, so that a new key changes no old identity."""
        keys = self.model_dump(mode="json", exclude={*self.OPERATIONAL, "env_url"})
        keys["base_url"] = (self.base_url or self.env_url or "").rstrip("/")
        return {key: value for key, value in keys.items() if value not in (None, "", {}, [])}

    @property
    def identity_id(self) -> str:
        """A short hash of the identity, which may be published."""
        return self.withheld or digest_of(self.identity)[:12]

    def public(self) -> ModelProfile:
        """The profile with only what is known to be harmless. It keeps its `identity_id`."""
        shown = ModelProfile(
            **{key: getattr(self, key) for key in self.PUBLIC},
            env_url=None if self.env_url else self.env_url,
            extra_body=harmless_part(self.extra_body),
            headers_env=dict.fromkeys(self.headers_env, WITHHELD.strip("[]")),
        )
        return shown if shown.identity_id == self.identity_id else shown.replace(withheld=self.identity_id)

    def secrets(self) -> set[str]:
        """The texts that `public` leaves out, in the forms in which a message may repeat them."""
        found = {self.api_key_env, self.project, self.region, self.deployment, *spellings_of(self.base_url)}
        found |= {*spellings_of(self.env_url)}
        return {secret for secret in found | strings_withheld(self.extra_body) if secret and secret not in self.model}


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

    PUBLIC: ClassVar[frozenset[str]] = frozenset(
        {"id", "name", "description", "role", "controller", "model", "prompts", "tools", "native_tools", "gate"}
        | {"confined"}
        | {"limits", "replicates", "input", "factors", "ablates", "step", "series", "options", "withheld"}
    )
    """The keys that are known to be harmless. Every other key is stored under `private/`, and never published."""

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
    """The program of the `command` controller."""
    command_files: dict[str, str] = {}
    """The hash of each file or folder that `command` named or imported when the run was planned."""
    command_folder: str | None = None
    """Where vhsite was started then."""
    env: dict[VariableName, str] = {}
    """Variables for the program."""
    home_files: dict[str, str] = {}
    """The text of each file, by its path, that the program finds in a home folder of its own."""
    stdin: Literal["", "{prompt}", "{briefing}", "{feedback}", "{system}", "{source}"] = ""
    """The file that is its standard input."""
    ignore_stdout: bool = False
    """What it prints is never the artifact."""
    confined: bool = False
    """It has no network, and sees only the system, itself and its cell."""
    readable: list[str] = []
    """Further files and folders that a confined program may read."""
    gate: bool = False
    limits: Limits = Limits()
    replicates: int = Field(1, gt=0, le=MAX_REPLICATES)
    input: str = "image"
    """What the condition is given, in words for readers."""
    factors: dict[str, int] = {}
    """Its level on each axis of a factorial design."""
    ablates: str | None = None
    """The condition from which this one takes a tool away."""
    step: int | None = Field(None, ge=0, lt=2**53)
    """Its place in training, where it is a checkpoint."""
    series: str = ""
    """The training run that a checkpoint belongs to, where there are several."""
    options: dict[str, JsonValue] = {}
    """Settings that the task defines."""
    withheld: str | None = None
    """The `private_id` of the whole condition, where this is only its public part and so cannot be run."""

    @property
    def private_id(self) -> str | None:
        """A short hash of the keys that are not public. None if it sets none."""
        keys = self.model_dump(mode="json", exclude={*self.PUBLIC, "command_folder"}, exclude_defaults=True)
        return digest_of(keys)[:12] if keys else self.withheld

    def public(self) -> Condition:
        """The condition with only what is known to be harmless. It keeps its `private_id`."""
        return Condition(**{key: getattr(self, key) for key in self.PUBLIC} | {"withheld": self.private_id})

    def secrets(self) -> set[str]:
        """Its command and variables, in the forms in which a message may repeat them, and any keys in its files."""
        whole = {shlex.join(self.command), " ".join(self.command), str(self.command)} if self.command else set()
        # Of a text with settings or placeholders, only the words that could be keys.
        texts = "\n".join([*self.env.values(), *self.home_files.values()])
        whole |= {word for word in re.findall(r"[\w.+~-]{16,}", texts) if re.search(r"\d", word)}
        return whole | strings_withheld(
            [word for word in (*self.command, *self.env.values()) if "{" not in word], shortest=12
        )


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

    def public(self) -> Experiment:
        models = {name: profile.public() for name, profile in self.models.items()}
        return self.replace(models=models, conditions=[condition.public() for condition in self.conditions])

    def seen_by(self, agent: str | None) -> Experiment:
        """The experiment with only the profiles that the agent of this profile may call."""
        return self.replace(models={name: own for name, own in self.models.items() if own.shared or name == agent})


class PrivateSettings(Record):
    """`private/settings.json` of a run or an evaluation: the whole of what its manifest holds the public part of."""

    models: dict[str, ModelProfile] = {}
    conditions: list[Condition] = []

    @classmethod
    def of(cls, models: Mapping[str, ModelProfile], conditions: Iterable[Condition] = ()) -> Self:
        """Those of the profiles and conditions that are more than their public part."""
        return cls(
            models={name: profile for name, profile in models.items() if profile != profile.public()},
            conditions=[condition for condition in conditions if condition != condition.public()],
        )


class PromptModule(Record):
    """One part of a system prompt, exactly as the model got it."""

    text: str
    translations: dict[str, str] = {}
    """For readers, by language code. Never sent to a model."""


class Choice(Record):
    """One setting with which a case is read or drawn, and why it has its value."""

    setting: str
    value: str
    reason: str


class Doubt(Record):
    """A sign that a case may have been read wrongly."""

    kind: str
    message: str
    remedy: str
    """The option that mends it, if the sign is right."""

    @property
    def sentence(self) -> str:
        return f"{self.message} If so, use {self.remedy}."


class CaseRecord(Record):
    """The manifest of one input: `cases/<id>/case.json`."""

    id: str
    name: str
    title: str = ""
    sha256: str
    """Covers everything that the user supplied for the case, and how it was read."""
    supplied_sha256: str | None = None
    """Covers only what the user supplied, where that differs. A run resumes for as long as this holds."""
    size: int
    """Bytes of the source."""
    pictures: list[Picture] = []
    """The source as readers should see it."""
    text: str | None = None
    """The file that holds the source, where the source is text."""
    start: Artifact | None = None
    """The artifact that every cell begins with, where the job is to mend one. Its paths are from the case's folder."""
    tags: dict[str, str] = {}
    private: bool = False
    """Its content and that of its cells are stored under `private/`, and published only on request."""
    withheld: bool = False
    """This is only the public part of a private case's record."""
    details: dict[str, JsonValue] = {}
    """Facts that the task defines, such as the viewport."""
    choices: list[Choice] = []
    doubts: list[Doubt] = []

    @property
    def supplied(self) -> str:
        return self.supplied_sha256 or self.sha256


class ParentRun(Record):
    """A run in which adopted cells were made. It need not exist any longer."""

    id: str
    created: datetime
    environment: dict[str, str] = {}


@dataclass(frozen=True)
class NewCase:
    """A case on its way into a run. `files` go beside its `case.json`."""

    record: CaseRecord
    files: Files


class RunRecord(Record):
    """The manifest of a run: `run.json`. Written once, before any work."""

    format_version: int = FORMAT_VERSION
    id: str
    created: datetime
    origin: Literal["run", "import", "merge"] = "run"
    simulated: bool = False
    experiment: Experiment
    prompts: dict[str, PromptModule] = {}
    environment: dict[str, str] = {}
    """Versions of vhsite, Python and whatever the task depends on, such as the browser and fonts."""
    cases: list[str]
    cells: list[CellKey]
    """Every planned cell. A pair that is absent does not apply, such as a reference for a case that has none."""
    parents: list[ParentRun] = []
    identities: dict[str, str] = {}
    """By condition: a hash of all that decides its cells. Format 2 has it only for some merged conditions."""
