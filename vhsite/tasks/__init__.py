"""The tasks that ship with vhsite. Each is found by its entry point."""
