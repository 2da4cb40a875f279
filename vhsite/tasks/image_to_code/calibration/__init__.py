"""Measures the error of the evaluator and of the tools."""
