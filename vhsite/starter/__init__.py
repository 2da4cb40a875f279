"""Writes the small project from which a study starts."""
