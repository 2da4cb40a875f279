from pathlib import Path

import pytest
from pydantic import ValidationError

from vhsite.store.base import Usage, now
from vhsite.store.files import read_lines
from vhsite.store.history.events import EpochEnded, Event, ModelCalled, ModelRequested, usage_of

STORED = [
    event
    for path in (Path(__file__).parents[1] / "formats" / "v1").rglob("events.jsonl")
    for event in read_lines(Event, path)
]


def test_release_1s_events_read_as_records_that_store_the_same_json():
    assert {"model_call", "tool_call", "gate", "prepared"} <= {event.kind for event in STORED}
    for event in STORED:
        again = Event.of(event.details, event.attempt, event.epoch, event.usage)
        assert again.replace(time=event.time) == event


def test_a_misspelt_detail_is_refused_and_a_tasks_own_event_is_kept():
    with pytest.raises(ValidationError):
        EpochEnded(ended="timed_out", version=None)
    own = Event(time=now(), kind="page_refused", data={"reason": "too large"})
    assert (own.details, own.data["reason"]) == (None, "too large")


def test_usage_is_partial_while_a_call_is_unaccounted_for():
    asked, answered = (
        Event.of(ModelRequested(payer="agent")),
        Event.of(ModelCalled(payer="agent"), usage=Usage(calls=1)),
    )
    assert usage_of([asked, answered]) == Usage(calls=1)
    assert usage_of([asked, answered, asked]) == Usage(calls=1, partial=True)
