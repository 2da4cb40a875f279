"""Scores transcriptions and replays, and decides whether reflow may ship."""
