PYTHON ?=
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
# uv installs in seconds what takes pip minutes. It does not read pip's settings, so pip takes over where uv fails.
UV := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt
INSTALL = @echo "Installing Python packages in $(VENV)"; { $(PIP) uv && $(UV) --editable $(1); } || $(PIP) --editable $(1)
TORCH ?= torch==2.13.0
HARBOR_PYTHON ?= 3.12
BENCHES := $(basename $(notdir $(filter-out bench/_%,$(wildcard bench/*.py))))

# Tests start many Python processes, and each would compile its libraries again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: try-agents try-local-model try-trl try-inspect
.PHONY: demo test lint install install-dev test-all test-crashes bench devset docs constraints check-platforms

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

## Also the slow tests: every audit fixture, the longest runs, and installing from a wheel and from git.
test-all: lint
	VHSITE_TEST_ALL=1 $(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal --quiet

## Kill a run at 50 seeded random moments, and check every resumed run against an unbroken one.
test-crashes: install-dev
	VHSITE_TEST_ALL=1 VHSITE_TEST_KILLS=50 $(BIN)/pytest --timeout 0 --capture no tests/harness/test_kills.py tests/harness/spending/test_cap_under_kills.py

## Speed and memory as ratios. One at a time: make bench BENCHES=scoring
bench: install-dev
	@set -e; for name in $(BENCHES); do echo "== $$name"; $(BIN)/python -m bench.$$name; done

## Serve a real small model on loopback, then run doctor --ping and a single call against it. Downloads 0.5 GB and PyTorch.
try-local-model: install-dev build/local-model/.installed
	$(BIN)/python scripts/try_local_model.py build/local-model

## Have the real TRL read both exports of training data, and take GRPO steps with our reward and our environment. Downloads PyTorch.
try-trl: build/trl/.installed
	@scripts/install_system.sh build/trl/bin/python
	build/trl/bin/python scripts/try_trl.py

## Run the example for Inspect AI with its mock model.
try-inspect: build/inspect/.installed
	@scripts/install_system.sh build/inspect/bin/python
	build/inspect/bin/python examples/inspect_task.py

## Run the real Codex and Gemini CLI against the stand-in, offline, and have Harbor validate the export. Needs npm, bubblewrap and Python 3.12.
try-agents: install-dev build/agents/.installed
	$(BIN)/python -m tests.try_agents build/agents

## Draw each case's page_snapshot.png and src.pdf again from its src.html.
devset: install
	$(BIN)/python scripts/make_devset.py

docs: install
	$(BIN)/python scripts/command_reference.py

## Pin every dependency for every supported platform, keeping the pins that still hold. To raise them: UPGRADE=--upgrade
constraints: install-dev
	$(BIN)/uv pip compile --quiet pyproject.toml --extra dev --universal --python-version 3.11.0 $(UPGRADE) \
		--no-header --no-annotate --output-file constraints.txt

## Check that the pins resolve to wheels on every supported Python and platform.
check-platforms: install-dev
	scripts/check_platforms.sh $(BIN)/uv

install: $(VENV)/.installed
	@scripts/install_system.sh $(BIN)/python

install-dev: $(VENV)/.installed-dev
	@scripts/install_system.sh $(BIN)/python --sandbox

$(BIN)/python:
	@scripts/make_venv.sh $(VENV) $(PYTHON)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(call INSTALL,.)
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(call INSTALL,'.[dev]')
	@touch $@ $(VENV)/.installed

build/agents/.installed: | $(BIN)/python
	npm install --prefix $(@D) --no-audit --no-fund --ignore-scripts @openai/codex@0.177 @google/gemini-cli@0.72
	$(BIN)/uv venv --quiet --clear --python $(HARBOR_PYTHON) $(@D)/harbor
	$(BIN)/uv pip install --quiet --python $(@D)/harbor/bin/python 'harbor==0.26.*'
	@touch $@

# PyTorch is kept out of vhsite's own environment.
build/local-model/.installed: | $(BIN)/python
	$(BIN)/python -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet $(TORCH)
	$(@D)/bin/python -m pip install --quiet 'transformers[serving]==5.27.*' pillow num2words requests
	@touch $@

build/trl/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet $(TORCH)
	$(@D)/bin/python -m pip install --quiet --editable . 'trl==1.20.*' 'transformers==5.27.*' num2words
	@touch $@

build/inspect/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable . 'inspect-ai==0.3.*'
	@touch $@
