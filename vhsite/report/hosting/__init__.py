"""Serves a built site locally, or publishes it to a branch."""
