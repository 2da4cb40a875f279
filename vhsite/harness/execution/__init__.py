"""Runs jobs on local processes or a cluster, and carries their messages."""
