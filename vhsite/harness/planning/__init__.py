"""Turns an experiment file and the choices of the command line into the exact matrix to run."""
