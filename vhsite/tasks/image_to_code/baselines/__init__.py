"""The conditions that call no model: a floor, a ceiling and two cheats."""
