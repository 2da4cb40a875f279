"""Lays text out on pages, and reads it back."""
