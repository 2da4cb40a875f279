"""Checks a run's metrics against votes on which of two pages is the better."""
