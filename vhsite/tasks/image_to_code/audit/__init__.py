"""The structure audit: judges, by what a page does, how much of the source's text it fakes."""

from vhsite.tasks.image_to_code.audit.verdict import Audit, audit

__all__ = ["Audit", "audit"]
