"""Turns sizes into weights, and errors into credit."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from vhsite.tasks.image_to_code.primitives.captures import Colour
from vhsite.tasks.image_to_code.thresholds.fidelity import FIDELITY

Values = NDArray[np.float64]
Plane = NDArray[np.float32]
"""Values on a grid of cells over a picture."""

_STEEPNESS = 1.5
"""Above 1, so that a barely visible error costs little; below 2, so that it still costs something."""


def closeness(error: ArrayLike, half: float) -> Values:
    """Credit that is 1 without error and 0.5 at `half`. It always falls, and never reaches 0."""
    relative = np.abs(np.asarray(error, float)) / half
    credit: Values = 1 / (1 + relative**_STEEPNESS)
    return credit


def ratio_closeness(log_ratio: ArrayLike) -> Values:
    """Credit for a size that is off by a factor, given as its logarithm."""
    return closeness(log_ratio, float(np.log(FIDELITY.half_ratio)))


def prominence(area: float) -> float:
    """How much a mark of this area counts."""
    return float(max(area, 0.0) ** FIDELITY.prominence_power)


def to_lab(colours: ArrayLike) -> Plane:
    """Convert RGB colours, along the last axis, to CIE Lab."""
    rgb = np.asarray(colours, np.float32) / 255
    if not rgb.size:
        return rgb
    return np.asarray(cv2.cvtColor(rgb.reshape(1, -1, 3), cv2.COLOR_RGB2Lab), np.float32).reshape(rgb.shape)


def to_rgb(lab: Plane) -> Colour:
    """Convert one Lab colour back."""
    red, green, blue = np.rint(255 * cv2.cvtColor(lab.reshape(1, 1, 3), cv2.COLOR_Lab2RGB)).astype(int).ravel().tolist()
    return red, green, blue


def colour_difference(first: Plane, second: Plane) -> Plane:
    """The CIE76 difference between Lab colours."""
    apart = first - second
    difference: Plane = np.sqrt((apart * apart) @ np.ones(3, np.float32))
    return difference
