# Needs Python 3.11 or newer, git and make. Every target does its own set-up.
PYTHON ?= $(or $(shell for each in python3 python3.11 python3.12 python3.13; do \
	$$each -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$each && break; done), \
	$(error Python 3.11 or newer was not found. Install it, or name it with PYTHON=/path/to/python))
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install -qq --disable-pip-version-check --constraint constraints.txt
# Where PYTHONDONTWRITEBYTECODE is set, the source and pytest's plugins would be compiled anew at every start.
COMPILE := $(BIN)/python -m compileall -q autoplatform runs approvals sandbox && \
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -c /dev/null --noconftest --help >/dev/null
# Checks load the settings, which must touch neither your own home nor your database.
SCRATCH := AUTOPLATFORM_HOME=.venv/scratch-home DATABASE_URL=

.PHONY: install demo test lint crash-test agents bench constraints

install: .venv/installed

demo: .venv/installed
	@$(BIN)/autoplatform demo

test: .venv/installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(SCRATCH) $(BIN)/mypy
	$(SCRATCH) $(BIN)/autoplatform makemigrations --check --dry-run

crash-test: .venv/installed-dev
	CRASH_RUNS=50 CRASH_KILLS=200 $(BIN)/pytest --timeout 3600 --capture no tests/ops/test_crashes.py

# The real mini-swe-agent, aider and Codex CLI against a scripted model. Needs npm, and both sandboxes.
agents: .venv/installed-dev
	ALL_AGENTS=1 $(BIN)/pytest tests/agents $(ARGS)

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

# Pins whatever pyproject.toml has gained. ARGS=--upgrade moves the other pins too.
constraints:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		--output-file constraints.txt $(ARGS) pyproject.toml

$(BIN)/pip:
	@$(PYTHON) -m venv .venv || { echo "On Debian and Ubuntu, run: apt install python3-venv" >&2; exit 1; }

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing into .venv. The first time takes a minute or two."
	@$(INSTALL) --editable .
	@$(COMPILE)
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing into .venv, with the development tools. The first time takes a minute or two."
	@$(INSTALL) --editable '.[dev]'
	@$(COMPILE)
	@touch .venv/installed $@
