"""Turns stored runs into training data, in the forms that TRL reads."""
