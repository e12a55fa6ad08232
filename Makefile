PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test lint

setup:
	@scripts/setup_system.sh "$(PYTHON)" robot
	@$(PYTHON) scripts/setup_venv.py dev train

demo:
	@scripts/setup_system.sh "$(PYTHON)" demo
	@$(PYTHON) scripts/setup_venv.py
	$(BIN)/mm demo

test: lint
	@scripts/setup_system.sh "$(PYTHON)" test
	@cd test/vr && { npm ls >/dev/null 2>&1 || npm ci --ignore-scripts --no-audit --no-fund; }
	$(BIN)/pytest

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
