PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed

.PHONY: demo test unit e2e lint bench generate setup

demo: $(READY)
	$(BIN)/unwind demo $(ARGS)

test: $(READY)
	$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder $(ARGS)

unit: $(READY)
	$(BIN)/pytest -n 2 tests/unit $(ARGS)

e2e: $(READY)
	$(BIN)/python -m tests.e2e $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

bench: $(READY)
	$(BIN)/python -m tests.benchmarks $(ARGS)

generate: $(READY)
	$(BIN)/python deploy/generate.py
	$(BIN)/python docs/generate.py

setup: $(READY)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Unwind needs Python 3.11 or newer: set PYTHON")'
	$(PYTHON) -m venv $(VENV)

$(READY): requirements.txt pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check -r requirements.txt -e '.[sandbox,dev]'
	touch $@
