PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test test-tools test-realtime test-yielding lint

setup:
	@scripts/setup_system.sh "$(PYTHON)" robot
	@$(PYTHON) scripts/setup_venv.py dev train cluster bench

demo:
	@scripts/setup_system.sh "$(PYTHON)" demo
	@$(PYTHON) scripts/setup_venv.py
	$(BIN)/mm demo

# Most tests often wait, so three run at once. Those that a busy machine would fail run afterwards,
# beside only what yields the processor to them.
test: test-tools
	OMP_NUM_THREADS=1 $(BIN)/pytest -m "not realtime and not yielding" -n 3 --dist loadfile
	@$(MAKE) --no-print-directory --output-sync -j 2 test-realtime test-yielding

test-realtime:
	$(BIN)/pytest -m realtime

test-yielding:
	chrt --idle 0 $(MAKE) --no-print-directory lint
	chrt --idle 0 $(BIN)/pytest -m yielding

test-tools: setup
	@scripts/setup_system.sh "$(PYTHON)" test
	@cd test/vr && { npm ls >/dev/null 2>&1 || npm ci --ignore-scripts --no-audit --no-fund; }

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
