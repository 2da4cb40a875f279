"""What an agent works with: its workbench, its stand-in in a dry run, and the forecast of its calls."""
