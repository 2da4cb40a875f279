"""Turns stored runs into a static site."""
