"""The audit: judges, by what a page does, how much of its source it fakes and whether it can be edited."""

from vhsite.score.audit.editability import EDITABILITY
from vhsite.score.audit.verdict import Audit, audit, of_no_page

__all__ = ["EDITABILITY", "Audit", "audit", "of_no_page"]
