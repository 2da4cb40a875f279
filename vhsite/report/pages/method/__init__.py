"""The page that says how a run was made and scored, a module for each part of it."""
