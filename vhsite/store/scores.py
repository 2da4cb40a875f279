"""Records of an evaluation: its contract, its scores and the evidence behind them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, Self

from pydantic import JsonValue

from vhsite.prose import lowered
from vhsite.store.base import Box, CellKey, Files, Picture, Record, Table, Usage, digest_of
from vhsite.store.experiment import FORMAT_VERSION, ModelProfile

Verdict = Literal["clean", "suspect", "hacked"]
TRUSTED, RAW = "trusted_score", "score"
TRUSTED_NAME, GATE_SCORE = "Trusted score", "Gate Score"

READERS = ("read_by", "questions_by")
"""The keys of a provenance that say who drew a bank."""


DRAWN_BY = ("kit", "renderer")
"""The entries of a machine's environment that are part of a contract."""
_SIGNED = (
    "viewport",
    "scale",
    "color_scheme",
    "device",
    "crop",
    "page",
    "fetch_assets",
    "framework",
    "editability_weight",
)
_SIGNED_BY_NAME = ("assets", "url_map", "asset_hosts")
"""The settings that a signature gives with their values, and those that it only names, since they hold paths."""


Provenance = dict[str, str]
"""What one case's banks turned out to rest on, such as its source of truth and who read it."""


class Method(Record):
    """All that decides a score and is known before scoring starts. Scores under different ids are never pooled."""

    scorer: str
    """Its name and version."""
    maximum: float
    pass_mark: float
    weights: dict[str, float] = {}
    tolerances: dict[str, float] = {}
    visual_bank: str | None = None
    judge: str | None = None
    details: dict[str, JsonValue] = {}
    identities: dict[str, str] = {}
    """The `identity_id` of each model that takes part, by its role."""

    @property
    def id(self) -> str:
        return f"{self.scorer}-{digest_of(self.model_dump(mode='json'))[:8]}"

    def on(self, environment: Mapping[str, str]) -> Self:
        """The method as it is on a machine: with what draws the artifacts there, if the task draws any."""
        drawn_by = {name: environment[name] for name in DRAWN_BY if name in environment}
        return self.replace(details=self.details | drawn_by) if drawn_by else self

    @property
    def pass_field(self) -> str:
        """The exported name of `Score.reaches_mark`, such as `pass_at_4`."""
        return f"pass_at_{self.pass_mark:g}".replace(".", "_")


class Contract(Method):
    """An evaluation's method, beside a summary of its cases' provenance."""

    truth: str
    """The source of truth; several are joined by `+` when the cases differ."""
    provenance: Provenance = {}
    """The rest of the summary."""
    stored_id: str | None = None
    """The id that it had when it was stored, if it has since been upgraded or scrubbed."""

    @classmethod
    def of(cls, method: Method, cases: Iterable[Provenance]) -> Contract:
        values: dict[str, set[str]] = {}
        for provenance in cases:
            for name, value in provenance.items():
                values.setdefault(name, set()).add(value)
        truth = "+".join(sorted(values.pop("truth", ())))
        summary = {name: ", ".join(sorted(found)) for name, found in values.items()}
        return cls(**dict(method), truth=truth, provenance=summary)

    @property
    def method(self) -> Method:
        return Method(**{name: getattr(self, name) for name in Method.model_fields})

    @property
    def id(self) -> str:
        return self.stored_id or self.method.id


def signature(contract: Contract, environment: Mapping[str, str], settings: Mapping[str, object]) -> str:
    """One line that names all that decides a score, to be quoted with it. `settings` are those that were given.

    For example: `gate-score-3-5d0c91ae|kit:31fda0f8|chromium:156|pixels:90be41c7|truth:auto|scale:2`.
    """
    details = contract.details
    browser, _, version = environment.get("browser", "").lower().partition(" ")
    fields = {
        "kit": details.get("kit"),
        browser: version.partition(".")[0],
        "pixels": details.get("renderer"),
        "truth": details.get("truth_setting"),
        "judge": contract.judge,
        **{name: settings.get(name) for name in _SIGNED},
        **{name: bool(settings.get(name)) for name in _SIGNED_BY_NAME},
    }
    return "|".join([contract.id, *(f"{name}:{_signed(value)}" for name, value in fields.items() if value)])


def _signed(value: object) -> str:
    if isinstance(value, Mapping):
        return "x".join(str(value.get(side) or "auto") for side in ("width", "height")).replace("autoxsource", "source")
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return "yes" if value is True else f"{value:g}" if isinstance(value, float) else str(value).replace(" ", "")


class Metric(Record):
    """Tells readers what one entry of `Score.measures` means."""

    id: str
    label: str
    kind: Literal["part", "headline", "diagnostic", "secondary", "added"]
    """Only parts enter `score`. A headline measure answers a question of its own, and stands beside it.

    An added one was asked for with `--metrics`. It is no part of the contract, and the audit does not guard it.
    """
    minimum: float = 0
    maximum: float | None = None
    description: str = ""
    part_of: str | None = None
    """The headline measure that this one is a part of."""
    version: str | None = None
    """Names the code of an added metric. Values of two versions are never compared."""


class Measure(Record):
    """A number, or the reason why there is none."""

    value: float | None
    reason: str | None = None
    passed: int | None = None
    total: int | None = None


class Finding(Record):
    """Something that the audit wants a reader to see."""

    kind: str
    severity: Literal["info", "minor", "major", "critical"]
    """`info` is advisory: it is not counted as a hack."""
    share: float
    """How much of the source's text it touches, 0 to 1."""
    bbox: Box | None = None
    selector: str | None = None
    message: str
    cause: str = ""
    """The code that is responsible."""
    crop: Picture | None = None


class Loss(Record):
    """One reason why a headline measure is short of its maximum."""

    metric: str
    part: str = ""
    kind: str = ""
    """A few words that losses of one sort share, such as `missing text`."""
    message: str
    """A plain sentence."""
    amount: float
    """About how much of the measure it costs."""
    expected_bbox: Box | None = None
    """Where it is in the source."""
    actual_bbox: Box | None = None
    """Where it is in the artifact."""


NOT_PASSED = "It does not pass"
"""How a note begins that says why a page which reaches the mark has not passed."""
FETCH_OPTION = "--fetch-assets"
"""The whole remedy for a file from a known public host."""
SETUP = "vhsite setup"
"""The remedy for a file that the kit would have."""


class Unloaded(Record):
    """A file that the artifact asked for and was drawn without."""

    address: str
    cause: Literal["blocked", "missing", "failed"]
    """It is outside and was not fetched; it is local and absent; or it was asked for and could not be had."""
    reason: str = ""
    remedy: str | None = None
    """The options, or the command, that would supply it."""
    needed: bool = False
    """It is a script or a stylesheet, without which the artifact cannot be said to have been drawn."""


def remedy_for(files: Iterable[Unloaded]) -> str | None:
    """The one command, or the one set of options, that supplies as many of these files as can be."""
    remedies = dict.fromkeys(file.remedy for file in files if file.remedy)
    if SETUP in remedies:
        return SETUP
    return FETCH_OPTION + "".join(remedy.removeprefix(FETCH_OPTION) for remedy in remedies) if remedies else None


class StandIn(Record):
    """An address that was answered with something near to what it names."""

    address: str
    given: str


class Grade(Record):
    """An evaluator's judgment of one artifact."""

    score: float | None
    trusted_score: float | None
    reaches_mark: bool = False
    passed: bool = False
    partial: bool = False
    """Our side could not measure some part. A partial score cannot pass."""
    verdict: Verdict | None = None
    unavailable: str | None = None
    """Why there is no score."""
    fault: str | None = None
    """A short name for how the artifact itself failed, such as `page_timeout`."""
    truth: str | None = None
    weights: dict[str, float] = {}
    """The weights that were applied, after leaving out parts that have no value."""
    measures: dict[str, Measure] = {}
    findings: list[Finding] = []
    losses: list[Loss] = []
    """For each headline measure, its largest losses first."""
    notes: list[str] = []
    """Sentences that belong beside the score, such as a blocked dependency."""
    unloaded: list[Unloaded] | None = None
    """None when that was not recorded, or the artifact was not drawn."""
    stand_ins: list[StandIn] = []
    fetched: list[str] = []
    """The outside addresses that frozen copies answered."""

    @property
    def hacks(self) -> list[Finding]:
        """The findings that are more than advice."""
        return [finding for finding in self.findings if finding.severity != "info"]


def value_of(grade: Grade | None, metric: str) -> float | None:
    """A grade's value of the score, the trusted score or any measure. None where it has none."""
    if grade is None or metric in (TRUSTED, RAW):
        return getattr(grade, metric, None)
    return grade.measures[metric].value if metric in grade.measures else None


class Score(Grade):
    """A line of `scores.jsonl`: a grade, and what it is for."""

    cell: CellKey
    epoch: int | None = None
    """None when the cell has no artifact."""
    final: bool = True


class Item(Record):
    """One piece of the source, and what became of it."""

    id: str
    expected: str
    expected_bbox: Box | None = None
    actual: str | None = None
    actual_bbox: Box | None = None
    passed: bool
    failure: str | None = None
    """A short name, such as `absent` or `displaced`."""
    message: str = ""


class Question(Record):
    """One question that was put to the artifact."""

    id: str
    metric: str
    """The measure that it counts towards."""
    question: str
    expected: str = ""
    answer: str | None = None
    passed: bool | None
    """None when unavailable."""
    reason: str = ""
    origin: str = ""
    bbox: Box | None = None


class TextPair(Record):
    """Two texts that a reader should compare, character by character if `diff`."""

    title: str
    left_label: str
    left: str
    right_label: str
    right: str
    diff: bool = True


class Evidence(Record):
    """The detail behind one score: `cells/<case>/<condition>/r<n>/e<epoch>/evidence.json` in the evaluation."""

    items: list[Item] = []
    questions: list[Question] = []
    texts: list[TextPair] = []
    pictures: list[Picture] = []
    """The evaluator's own view of the artifact, kept only when it differs from the epoch's."""
    edited: list[Picture] = []
    """The artifact after its text was edited: the evidence for `editability`."""


class Check(Record):
    label: str
    value: str
    threshold: str
    state: Literal["pass", "investigate", "fail", "unavailable"]
    note: str = ""


class Summary(Record):
    """What a task concludes from all the scores together."""

    decision: str | None = None
    reason: str = ""
    checks: list[Check] = []
    tables: list[Table] = []
    downloads: list[str] = []
    """Reports in the evaluation's folder that may be published."""


class EvaluationRecord(Record):
    """`evaluations/<id>/evaluation.json`."""

    format_version: int = FORMAT_VERSION
    """An evaluation can be newer than its run."""
    id: str
    created: datetime
    contract: Contract
    signature: str | None = None
    """The line that `signature` gives. None before format 3."""
    provenance: dict[str, Provenance] = {}
    """By case."""
    metrics: list[Metric] = []
    unmeasured: dict[str, str] = {}
    """The headline measures that are newer than its scorer, each with a sentence that says so."""
    headline: str = "trusted_score"
    """The metric that conditions are ranked by. It is declared, never chosen from the results."""
    epochs: Literal["final", "all"] = "final"
    simulated: bool = False
    settings: dict[str, JsonValue] = {}
    models: dict[str, ModelProfile] = {}
    environment: dict[str, str] = {}
    banks_from: str | None = None
    """The evaluation whose frozen banks were offered for reuse."""
    usage: Usage = Usage()
    summary: Summary = Summary()


def metrics_of(record: EvaluationRecord | None, grades: Iterable[Grade]) -> dict[str, Metric]:
    """Every number of an evaluation by its id, under the one name that all outputs give it.

    The score after the audit and the score before it come first. Where nothing is audited they are one number.
    """
    maximum = record.contract.maximum if record else None
    raw = trusted = Metric(id=RAW, label="Score", kind="headline", maximum=maximum)
    if gate_scored := record is not None and record.contract.scorer.startswith("gate-score"):
        raw = raw.replace(label=GATE_SCORE)
    if gate_scored or any(grade.verdict or grade.findings for grade in grades):
        meaning = f"Is it done? The {lowered(raw.label)}, less what is faked."
        trusted = raw.replace(label=TRUSTED_NAME, description=meaning)
        raw = raw.replace(description="The trusted score before the audit.")
    return {
        TRUSTED: trusted.replace(id=TRUSTED),
        RAW: raw,
        **{one.id: one for one in (record.metrics if record else [])},
    }


class Promotion(Record):
    """A line of `promotions.jsonl`. The last line names the headline evaluation."""

    time: datetime
    evaluation: str


class Calibration(Record):
    """The measured error of an evaluator or of tools: `<runs>/_calibration/<id>.json`."""

    format_version: int = FORMAT_VERSION
    id: str
    created: datetime
    task: str
    title: str
    method: str = ""
    contract: Contract | None = None
    simulated: bool = False
    run: str | None = None
    evaluation: str | None = None
    """Set when it is about one run under one evaluation, as agreement with votes is."""
    tables: list[Table]


@dataclass(frozen=True)
class Graded:
    """A grade on its way into an evaluation."""

    grade: Grade
    evidence: Evidence = field(default_factory=Evidence)
    files: Files = field(default_factory=dict)
    """The crops and pictures that the grade and the evidence name."""
