"""A small real experiment whose stand-in model needs three epochs, and a way to tell which epoch a request is for."""

import re

from tests.support import small_case
from tests.support.standin import Answer

EXPERIMENT = """
[models.first]
model = "first"
max_tokens = 1000
price = { input = 0, output = 100 }

[models.second]
model = "second"
max_tokens = 1000
price = { input = 0, output = 100 }

[conditions.first]
extends = "L1_direct_api"
model = "first"
gate = true
limits.epochs = 4

[conditions.second]
extends = "first"
model = "second"

[conditions.pinned]
"""


def epoch_of(seen):
    """The request's condition and epoch: each briefing after the first shows the draft before it."""
    earlier = re.search(r"draft-(\d)", seen.text)
    return seen.model, int(earlier[1]) + 1 if earlier else 1


def redraft(seen):
    _, epoch = epoch_of(seen)
    offset = max(0, 3 - epoch) * 40
    return Answer(
        small_case.PAGE.replace("<main>", f'<main id="draft-{epoch}" style="margin-left: {offset}px">'),
        output_tokens=100,
    )


def command(folder, run_id):
    (folder / "drafts.toml").write_text(EXPERIMENT)
    return ["run", "drafts.toml", "--devset", str(small_case.devset()), "--run-id", run_id, "--confirm"]


def results(run):
    """Every epoch's score, with all its measures and findings."""
    return [score.model_dump() for score in run.evaluation().scores]
