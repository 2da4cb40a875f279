"""Writes runs and evaluations, so that a crash loses nothing that was finished."""
