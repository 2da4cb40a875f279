"""Lets a new run take finished cells, and their scores, from other runs."""
