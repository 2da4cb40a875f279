"""Forecasts the model calls of one cell, from a brief run that ends early to one that uses up its limits."""

from __future__ import annotations

from vhsite.models.images import image_tokens
from vhsite.models.meter import Workload
from vhsite.store.experiment import CaseRecord, Condition, Experiment, ModelProfile
from vhsite.tasks.image_to_code import tools

Range = tuple[int, int]

PROMPT_TOKENS = 1200
PAGE_TOKENS = (2000, 12_000)
"""A page's HTML, with the reasoning that goes with it."""
TURN_OUTPUT = (300, 1200)
TURN_GROWTH = (800, 2500)
"""What one turn adds to the conversation: its reply and its tools' results."""
FEWEST_TURNS = 4
MOST_TURNS = 120
"""Per epoch. A higher limit is taken as a guard, not as a plan."""
CONTEXT_TOKENS = 200_000


def workloads(case: CaseRecord, condition: Condition, experiment: Experiment) -> list[Workload]:
    def image(profile: ModelProfile) -> int:
        return image_tokens(profile, case.pictures[0].width, case.pictures[0].height)

    def looks(name: str, calls: Range, images: int) -> Workload:
        each = images * image(experiment.models[name]) + 500
        return Workload(name, calls, (calls[0] * each, calls[1] * each), (calls[0] * 200, calls[1] * 2000))

    epochs = condition.limits.epochs if condition.gate else 1
    turns = (min(FEWEST_TURNS, condition.limits.turns), min(MOST_TURNS, condition.limits.turns))
    loads = []
    if condition.model in experiment.models and condition.model:
        opening = PROMPT_TOKENS + image(experiment.models[condition.model]) + PAGE_TOKENS[1] * bool(case.start)
        if condition.controller == "single":
            loads.append(_replies(condition.model, (1, 2 * epochs), (opening, opening + PAGE_TOKENS[1] * (epochs > 1))))
        elif condition.controller == "pdf_pipeline":
            loads.append(_replies(condition.model, (1, 4), (opening + 1000, opening + 2 * PAGE_TOKENS[1])))
        else:
            offered = len(tools.expand(condition.tools)) * 300 + len(condition.native_tools) * 1000
            loads.append(_conversation(condition.model, opening + offered, turns, epochs))
    names = set(tools.expand(condition.tools))
    helper = "perception" if "perception" in experiment.models else condition.model
    asks = "invoke_model" in names or (helper == "perception" and not names.isdisjoint(tools.PERCEPTION_TOOLS))
    if asks and helper in experiment.models and helper:
        loads.append(looks(helper, (0, turns[1] * epochs // 2), 1))
    # What the gate prepares for a case is shared by its cells, so it counts only towards the high figure.
    if condition.gate and "grounding" in experiment.models:
        loads.append(looks("grounding", (0, 2), 1))
    if condition.gate and "perception" in experiment.models:
        loads.append(looks("perception", (2, 2 * epochs + 1), 2))
    return loads


def _replies(profile: str, calls: Range, each: Range) -> Workload:
    inputs = (calls[0] * each[0], calls[1] * each[1])
    return Workload(profile, calls, inputs, (calls[0] * PAGE_TOKENS[0], calls[1] * PAGE_TOKENS[1]))


def _conversation(profile: str, opening: int, turns: Range, epochs: int) -> Workload:
    """Every turn sends the whole conversation again, nearly all of it from the cache."""

    def sent(end: int) -> int:
        sizes = (opening + PAGE_TOKENS[end] * (turn > 0) + turn * TURN_GROWTH[end] for turn in range(turns[end]))
        return sum(min(CONTEXT_TOKENS, size) for size in sizes)

    def written(end: int) -> int:
        return PAGE_TOKENS[end] + turns[end] * TURN_OUTPUT[end]

    calls = (turns[0], turns[1] * epochs)
    return Workload(
        profile, calls, (sent(0), sent(1) * epochs), (written(0), written(1) * epochs), 1 - 2 / (turns[0] + 1)
    )
