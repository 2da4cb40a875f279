"""The audit: judges, by what a page does, how much of the source's text it fakes and whether it can be edited."""

from vhsite.tasks.image_to_code.audit.editing.editability import EDITABILITY
from vhsite.tasks.image_to_code.audit.verdict import Audit, audit

__all__ = ["EDITABILITY", "Audit", "audit"]
