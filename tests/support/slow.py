"""The longest tests run only with `make test-all`, so that `make test` stays quick."""

import os

import pytest

EVERYTHING = os.environ.get("VHSITE_TEST_ALL") == "1"
slow = pytest.mark.skipif(not EVERYTHING, reason="slow; run `make test-all`")
