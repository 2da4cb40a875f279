"""Forecasts, grants and accounts for what model calls cost."""
