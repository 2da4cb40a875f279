"""The model profiles and recipes that `invoke_model` offers."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from vhsite.store.experiment import Experiment

PERCEPTION = "perception"
_WITHHELD = ("grounding", "judge")
"""They make the evaluator's banks and judgments, so an agent may not question them."""


class Recipe(NamedTuple):
    description: str
    images: tuple[str, ...]
    """What it attaches when the agent names nothing."""


RECIPES = {
    "transcribe": Recipe("Copy out the text of an image exactly. Attaches the target by default.", ("target",)),
    "locate": Recipe(
        "Find what the instruction names in one image, as boxes in page pixels. Attaches the target by default.",
        ("target",),
    ),
    "describe": Recipe("Describe layout, type, colours and figures. Attaches the target by default.", ("target",)),
    "compare": Recipe(
        "List how the second image differs from the first. Attaches the target and the render by default.",
        ("target", "render"),
    ),
    "verify": Recipe("Give a verdict on a claim. Attaches the target and the render by default.", ("target", "render")),
}


def offered_profiles(profiles: Iterable[str]) -> list[str]:
    return sorted((name for name in profiles if name not in _WITHHELD), key=lambda name: name != PERCEPTION)


def catalogs(experiment: Experiment) -> dict[str, list[dict[str, str]]]:
    """The variables of the prompt module that explains `invoke_model`."""
    profiles = experiment.models
    return {
        "model_profiles": [
            {"name": name, "model": profiles[name].model, "description": profiles[name].description}
            for name in offered_profiles(profiles)
        ],
        "recipes": [{"name": name, "description": recipe.description} for name, recipe in RECIPES.items()],
    }
