"""Reads sources and devsets as cases."""
