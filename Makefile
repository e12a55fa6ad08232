PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test test-tools lint

setup:
	@scripts/setup_system.sh "$(PYTHON)" robot
	@$(PYTHON) scripts/setup_venv.py dev train

demo:
	@scripts/setup_system.sh "$(PYTHON)" demo
	@$(PYTHON) scripts/setup_venv.py
	$(BIN)/mm demo

# Tests that a busy machine would fail get it to themselves. The rest often wait, so three run at once.
test:
	@$(MAKE) --no-print-directory -j 2 lint test-tools
	OMP_NUM_THREADS=1 $(BIN)/pytest -m "not realtime" -n 3 --dist loadfile --no-loadscope-reorder
	$(BIN)/pytest -m realtime

test-tools: setup
	@scripts/setup_system.sh "$(PYTHON)" test
	@cd test/vr && { npm ls >/dev/null 2>&1 || npm ci --ignore-scripts --no-audit --no-fund; }

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
