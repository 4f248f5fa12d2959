# `make run` needs Python 3.11+. The tests also need Node 20+; docs/contributing.md lists the rest.
PYTHON ?= python3
BIN := .venv/bin
NODE := frontend_build/node_modules
PYTEST := $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile
# Where .ci/run puts the programs that the system tests and the benchmarks use.
export PATH := $(PATH):$(CURDIR)/.tools/bin:/usr/sbin

.PHONY: run test test-browser test-system lint format build bench soak

run: .venv/.installed
	@$(BIN)/hwlab-edge demo $(ARGS)

test: .venv/.dev $(NODE)/.package-lock.json
	$(BIN)/python -m frontend_build check
	$(PYTEST) -m "not browser and not system" $(ARGS)

test-browser: .venv/.dev $(NODE)/.package-lock.json
	$(BIN)/pytest -m browser $(ARGS)

test-system: .venv/.dev $(NODE)/.package-lock.json
	$(BIN)/pytest -m "system and not browser" $(ARGS)

lint: .venv/.dev $(NODE)/.package-lock.json
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(NODE)/.bin/biome ci --error-on-warnings

format: .venv/.dev $(NODE)/.package-lock.json
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(NODE)/.bin/biome check --write

build: .venv/.dev $(NODE)/.package-lock.json
	$(BIN)/python -m frontend_build build

bench: .venv/.dev
	$(BIN)/python -m bench.proxies $(ARGS)

soak: .venv/.dev
	$(BIN)/python -m bench.soak $(ARGS)

.venv/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed; try: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/.dev: .venv/.installed
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@# httpbin pins an old greenlet that it never imports, and Playwright needs a new one.
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps 'httpbin~=0.10.4'
	@touch $@

$(NODE)/.package-lock.json: frontend_build/package-lock.json
	cd frontend_build && npm ci --no-audit --no-fund
