PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test lint system

setup: system
	@$(PYTHON) scripts/setup_venv.py dev train

demo: system
	@$(PYTHON) scripts/setup_venv.py
	$(BIN)/mm demo

test: lint
	$(BIN)/pytest

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

system:
	@scripts/setup_system.sh "$(PYTHON)"
