"""Forecasts what work will cost, opens the ledger that pays for it, and says what cap would let it finish."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import TypeVar

from vhsite.errors import Halt, VhsiteError
from vhsite.harness.evaluation_request import EvaluationRequest
from vhsite.harness.task import load_task
from vhsite.models import prices
from vhsite.models.client import Models
from vhsite.models.meter import BudgetExhausted, Ledger, MemoryMeter, NotConfirmed, Workload, checked_cap
from vhsite.models.providers import credentials
from vhsite.store.base import CellKey, Usage
from vhsite.store.experiment import CaseRecord, Experiment, ModelProfile
from vhsite.store.history.spending import LEDGER, WHOLE_RUN, LedgerFile, Spending
from vhsite.store.reader import Run

N = TypeVar("N", int, float)

EVALUATION = "(evaluation)"
LARGEST_CALL = 4
"""The most input that a call reserves, as a multiple of the mean call's likely input: a conversation's last turn is
twice its mean one, and text is reserved at nearly twice its likely tokens."""


@dataclass(frozen=True)
class Forecast:
    """One line of an estimate. Each figure is (low, high)."""

    name: str
    cells: int
    profiles: frozenset[str]
    calls: tuple[int, int]
    input_tokens: tuple[int, int]
    output_tokens: tuple[int, int]
    cost_usd: tuple[float, float] | None
    """None when a price is unknown."""
    call_usd: float = 0.0
    """The most that one call is expected to reserve under a cap."""


def forecast_generation(
    experiment: Experiment, cases: Mapping[str, CaseRecord], cells: Sequence[CellKey]
) -> list[Forecast]:
    task = load_task(experiment.task)
    lines = []
    for condition in experiment.conditions:
        own = [key for key in cells if key.condition == condition.id]
        loads = [load for key in own for load in task.estimate(cases[key.case], condition, experiment)]
        lines.append(_line(condition.name, len(own), loads, experiment.models))
    return lines


def forecast_evaluation(
    request: EvaluationRequest,
    cases: Mapping[str, CaseRecord],
    artifacts: Mapping[CellKey, int],
    frozen: Collection[str] = (),
) -> Forecast:
    """`artifacts` is the most that each cell may have to score, and `frozen` the cases whose banks exist.

    Replies that are already stored cost less.
    """
    evaluator = request.evaluator()

    def line(counts: Mapping[CellKey, int]) -> Forecast:
        by_case: dict[str, Counter[str]] = defaultdict(Counter)
        for key, count in counts.items():
            by_case[key.case][key.condition] += count
        loads: list[Workload] = []
        for case, own in by_case.items():
            whole = evaluator.estimate(cases[case], own)
            loads += _beyond(whole, evaluator.estimate(cases[case], {})) if case in frozen else whole
        return _line(EVALUATION, len(artifacts), loads, request.models)

    low, high = line(dict.fromkeys(artifacts, 1)), line(artifacts)
    return replace(
        high,
        calls=(low.calls[0], high.calls[1]),
        input_tokens=(low.input_tokens[0], high.input_tokens[1]),
        output_tokens=(low.output_tokens[0], high.output_tokens[1]),
        cost_usd=(low.cost_usd[0], high.cost_usd[1]) if low.cost_usd and high.cost_usd else None,
    )


def _beyond(whole: Sequence[Workload], done: Sequence[Workload]) -> Iterator[Workload]:
    """What is left of each profile's work when a part of it is done."""
    for profile in dict.fromkeys(load.profile for load in whole):
        left = []
        for figure in (attrgetter("calls"), attrgetter("input_tokens"), attrgetter("output_tokens")):
            low, high = _span(figure(load) for load in whole if load.profile == profile)
            done_low, done_high = _span(figure(load) for load in done if load.profile == profile)
            left.append((low - done_low, high - done_high))
        if left[0][1]:
            yield Workload(profile, left[0], left[1], left[2])


def total(lines: Sequence[Forecast]) -> Forecast:
    costs = [line.cost_usd for line in lines if line.cost_usd]
    return Forecast(
        "Total",
        sum(line.cells for line in lines if line.name != EVALUATION),
        frozenset(name for line in lines for name in line.profiles),
        _span(line.calls for line in lines),
        _span(line.input_tokens for line in lines),
        _span(line.output_tokens for line in lines),
        _span(costs) if len(costs) == len(lines) else None,
        max((line.call_usd for line in lines), default=0.0),
    )


def enough_cap(lines: Sequence[Forecast], spent: Spending | None = None, call_usd: float = 0.0) -> float | None:
    """A cap that covers what is `spent`, the high forecast of this work, and the worst case of its last call.

    Where the calls so far have cost more than the forecast's, theirs is taken. `call_usd` is a worst case that is
    known to occur. None when a price is unknown.
    """
    rest, spent = total(lines), spent or Spending()
    if rest.cost_usd is None:
        return None
    like_the_last = rest.calls[1] * spent.known_usd / max(spent.calls, 1)
    return spent.charged_usd + max(rest.cost_usd[1], like_the_last) + max(rest.call_usd, call_usd)


def _line(name: str, cells: int, loads: Sequence[Workload], models: Mapping[str, ModelProfile]) -> Forecast:
    return replace(total([_priced(load, models[load.profile]) for load in loads]), name=name, cells=cells)


def _priced(load: Workload, profile: ModelProfile) -> Forecast:
    """The forecast of one workload, with its output held to the profile's `max_tokens` for each call."""
    (few, many), (low, high), most = load.calls, load.output_tokens, profile.max_tokens
    load = replace(load, output_tokens=(min(low, few * most), min(high, many * most)))
    call_usd = many and prices.worst_case(profile, LARGEST_CALL * load.input_tokens[1] // many, most)
    figures = load.calls, load.input_tokens, load.output_tokens, prices.cost_range(profile, load)
    return Forecast("", 0, frozenset([load.profile]), *figures, call_usd or 0.0)


def _span(spans: Iterable[tuple[N, N]]) -> tuple[N, N]:
    listed = list(spans)
    return sum(low for low, _ in listed), sum(high for _, high in listed)


def open_ledger(
    run: Run, profiles: Mapping[str, ModelProfile], *, confirmed: bool, cap_usd: float | None, account: str = WHOLE_RUN
) -> Ledger:
    """The run's ledger, which for a dry run has no file. Hold the run's lock.

    Without `cap_usd`, the account keeps the cap that it was last given. If it never had one, the run's holds.
    """
    if run.record.simulated:
        return Ledger(allowed=True)

    def price(profile: str, usage: Usage) -> float | None:
        return prices.cost(profiles[profile], usage) if profile in profiles else None

    file = LedgerFile(run.path / LEDGER, account, earlier=run.ledger_lines)
    if (cap_usd := file.cap(checked_cap(cap_usd))) is None:
        cap_usd = replace(file, account=WHOLE_RUN).cap()
        file = replace(file, counts_all=cap_usd is not None)
    return Ledger(allowed=confirmed, cap_usd=cap_usd, file=file, price=price)


def stored_cap(run: Run) -> float | None:
    """The cap that holds when the run is resumed without one."""
    return LedgerFile(run.path / LEDGER).cap()


def with_enough_cap(halt: Halt, ledger: Ledger, rest: Callable[[], Sequence[Forecast]]) -> Halt:
    """The halt as the user should see it: one that the cap caused names a cap under which the `rest` can be done."""
    if not isinstance(halt, BudgetExhausted) or halt.call_usd is None:
        return halt
    enough = enough_cap(rest(), ledger.spending, halt.call_usd)
    return halt.offering(enough, "By the high estimate, --max-cost {} is enough to finish.") if enough else halt


def reevaluation_account(profiles: Iterable[ModelProfile]) -> str:
    """The account that every try at evaluating with these models shares, until one succeeds."""
    return " ".join(["reevaluate", *sorted({profile.identity_id for profile in profiles})])


def paid_models(name: str, profile: ModelProfile, meter: MemoryMeter) -> Models:
    """One profile, for work outside a run. Refused unless it may be paid, can be called, and its cap can be held."""
    if not meter.ledger.allowed:
        raise NotConfirmed("With --model, the tools make paid model calls. Add --confirm to allow them.")
    credentials.check(name, profile)
    if meter.ledger.cap_usd is not None and not prices.known(profile):
        raise VhsiteError(f"--max-cost cannot be held, because the price of '{profile.model}' is unknown.")
    return Models({name: profile}, meter)
