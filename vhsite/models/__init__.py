"""Calls to models: providers, image limits, evidence admission, prices and budgets."""
