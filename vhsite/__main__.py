"""Lets `python -m vhsite` stand for the `vhsite` command."""

from vhsite.cli import main

if __name__ == "__main__":
    main()
