"""Decides what of a run may be published."""
