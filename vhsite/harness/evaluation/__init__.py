"""Scores the cells of a run into a new evaluation."""
