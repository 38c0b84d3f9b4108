BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint requirements.txt
# Further arguments for pytest, as in: make test ARGS="tests/kafka -x"
ARGS ?=
# Test processes, each with a broker of its own. Many tests wait, so this may exceed the cores.
JOBS ?= 3
export OPENBLAS_NUM_THREADS ?= 1

.PHONY: help demo test test-slow fuzz bench bench-growth bench-cluster bench-findings kafka lint format generate pins test-tools

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-14s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

demo: .venv/.runtime ## Run the daemon on a simulated stream; needs no broker
	@$(BIN)/gapwatch demo

test: test-tools ## Install what the tests need, and run all but the slow ones
	$(BIN)/pytest -m "not slow" --numprocesses $(JOBS) --dist loadfile $(ARGS)

test-slow: test-tools ## Run the long fault and soak tests
	$(BIN)/pytest -m slow $(ARGS)

fuzz: .venv/.dev ## Feed each decoder damaged input for ten minutes; ARGS="--seconds 60 json" for less
	$(BIN)/python -m tests.decode.fuzz $(ARGS)

bench: .venv/.dev ## Measure speed beside the peers; ARGS="replay --size 100000" for one row, smaller
	@scripts/install-system-packages java mvn
	@$(BIN)/python -m benchmarks.speed $(ARGS)

bench-growth: ## Measure how cost grows with waiting predictions, features, cells, models and windows
	@$(MAKE) --no-print-directory bench ARGS="--growth $(ARGS)"

bench-cluster: ## Measure a cluster's throughput, the cost of routing, and a takeover
	@$(MAKE) --no-print-directory bench ARGS="workers steps rebuild resting --size 4000000 --per-second 20000 $(ARGS)"

bench-findings: .venv/.dev ## Measure false findings, and how soon true ones come; about an hour
	@$(BIN)/python -m benchmarks.findings false
	@$(BIN)/python -m benchmarks.findings delay

kafka: .venv/.runtime ## Run Apache Kafka in the foreground on 127.0.0.1:9092, on fresh data
	@scripts/install-system-packages java mvn
	@$(BIN)/python -m tests.services.kafka

lint: .venv/.dev ## Check style and types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: .venv/.dev ## Fix what ruff can fix
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

generate: .venv/.dev ## Rewrite the alert rules, dashboards and reference docs from the code
	$(BIN)/python -m scripts.generate

pins: ## Rewrite requirements.txt from .venv
	scripts/pin-requirements

test-tools: .venv/.dev
	@scripts/install-system-packages java mvn openssl prometheus promtool prometheus-alertmanager chromium systemd-analyze
	@scripts/install-deploy-tools

.venv/.runtime: pyproject.toml requirements.txt
	@echo "Installing gapwatch into .venv"
	@scripts/make-venv
	@$(INSTALL) --editable .
	@touch $@

.venv/.dev: pyproject.toml requirements.txt
	@echo "Installing gapwatch and its development tools into .venv"
	@scripts/make-venv
	@$(INSTALL) --editable ".[dev]"
	@touch $@ .venv/.runtime
