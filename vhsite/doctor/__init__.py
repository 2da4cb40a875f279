"""Checks that this machine, and the models of an experiment, can do the work."""
