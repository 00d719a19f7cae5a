PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint bench

run: .venv/.has-run
	$(BIN)/cosmoxr run recipes/resampling.toml --report

test: .venv/.has-test
	$(BIN)/pytest -n 2

lint: .venv/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.has-peers
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.has-run: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
