"""The model's part of an evaluation: grounding, the visual bank, the holistic score and rubrics."""

from vhsite.tasks.image_to_code.judging.judge import Judge, Judged
from vhsite.tasks.image_to_code.judging.screening import screened
from vhsite.tasks.image_to_code.vision.asking import Unavailable

__all__ = ["Judge", "Judged", "Unavailable", "screened"]
