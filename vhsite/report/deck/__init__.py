"""Writes a run as a PowerPoint deck."""
