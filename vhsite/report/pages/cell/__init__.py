"""The page of a cell, a module for each part of it."""
