PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
# uv installs in seconds what takes pip minutes. It does not read pip's settings, so pip takes over where uv fails.
UV := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt
INSTALL = @echo "Installing Python packages in $(VENV)"; { $(PIP) uv && $(UV) --editable $(1); } || $(PIP) --editable $(1)
BENCHES := $(basename $(notdir $(filter-out bench/_%,$(wildcard bench/*.py))))

# Tests start many Python processes, and each would compile its libraries again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint install install-dev test-all test-crashes bench devset docs constraints

## Install everything, run the demo experiment and build the site. A second call finishes or reuses the first run.
demo: install
	$(BIN)/vhsite run demo --run-id demo --resume
	$(BIN)/vhsite build

## Install everything, then check lint, types, import rules and behaviour.
test: lint
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal --quiet

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --num-workers 2
	$(BIN)/lint-imports
	$(BIN)/python scripts/command_reference.py --check
	$(BIN)/python scripts/threshold_tables.py --check

## Also the slow tests: every audit fixture, the longest runs, and installing from a wheel and from git.
test-all: lint
	VHSITE_TEST_ALL=1 $(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal --quiet

## Kill a run at 50 seeded random moments, and check every resumed run against an unbroken one.
test-crashes: install-dev
	VHSITE_TEST_ALL=1 VHSITE_TEST_KILLS=50 $(BIN)/pytest --timeout 0 --capture no tests/harness/test_kills.py

## Speed and memory as ratios. One at a time: make bench BENCHES=scoring
bench: install-dev
	@set -e; for name in $(BENCHES); do echo "== $$name"; $(BIN)/python -m bench.$$name; done

## Draw each case's page_snapshot.png and src.pdf again from its src.html.
devset: install
	$(BIN)/python scripts/make_devset.py

docs: install
	$(BIN)/python scripts/command_reference.py
	$(BIN)/python scripts/threshold_tables.py

## Pin the versions that are installed now.
constraints: install-dev
	$(BIN)/python -m pip freeze --exclude vhsite > constraints.txt

install: $(VENV)/.installed
	@scripts/install_system.sh $(BIN)/python

install-dev: $(VENV)/.installed-dev
	@scripts/install_system.sh $(BIN)/python --sandbox

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "vhsite needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV) || { rm -f $@; exit 1; }

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(call INSTALL,.)
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(call INSTALL,'.[dev]')
	@touch $@ $(VENV)/.installed
