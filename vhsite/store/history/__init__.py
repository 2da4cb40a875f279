"""What happened while a run was made: its events, its spending, and how its cells ended."""
