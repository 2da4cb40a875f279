"""Reads passages of text, and draws them from chat logs."""
