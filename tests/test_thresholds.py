from vhsite.score import grading
from vhsite.thresholds import THRESHOLDS


def test_every_threshold_has_a_name_of_its_own_and_a_description():
    fields = [field for _, section in THRESHOLDS for field in type(section).model_fields.items()]
    assert len(fields) == len(THRESHOLDS.flat())
    assert [name for name, field in fields if not field.description] == []


def test_a_changed_threshold_changes_the_contracts_id(monkeypatch):
    before = grading.method("auto").id
    monkeypatch.setattr(grading, "THRESHOLDS", THRESHOLDS.replace(ink=THRESHOLDS.ink.replace(ink_edge=10)))
    assert grading.method("auto").id != before
