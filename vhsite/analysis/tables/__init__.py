"""Presents the statistics as tables and sentences, for the terminal, the exports and the site."""
