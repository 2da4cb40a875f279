"""The front page of a run, a module for each part of it."""
