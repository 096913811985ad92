PYTHON ?= python3
FAULTS ?= 200
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test test-slow chaos lint

demo: .venv/installed
	$(BIN)/foldsweep demo

test: .venv/installed-dev
	$(BIN)/python -m pytest -n 2 --dist loadfile

test-slow: .venv/installed-dev
	$(BIN)/python -m pytest -m slow

# FOLDSWEEP_TEST_S3=seaweedfs uses SeaweedFS (`weed` on the path) in place of moto.
chaos: .venv/installed-dev
	FOLDSWEEP_FAULTS=$(FAULTS) $(BIN)/python -m pytest -s tests/orchestrator/store tests/chaos

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[dev]'
	touch $@ .venv/installed
