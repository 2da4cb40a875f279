"""What all of the task shares: captures, banks, pixels and text."""
