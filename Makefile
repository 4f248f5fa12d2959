# `make run` needs Python 3.11+. The tests also need Node 20+; docs/contributing.md lists the rest.
PYTHON ?= python3
BIN := .venv/bin
NODE := frontend_build/node_modules
# tests/conftest.py chooses the number of workers, and the order of the files.
PYTEST := pytest -n auto --dist loadfile --no-loadscope-reorder
# httpbin is installed with --no-deps: it pins an old greenlet that it never imports,
# and Playwright needs a new one.
HTTPBIN := httpbin~=0.10.4
# Where .ci/run puts the programs that the system tests and the benchmarks use.
export PATH := $(PATH):$(CURDIR)/.tools/bin:/usr/sbin
# Without cached bytecode, each test worker and each command would compile everything again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-frontend test-python test-browser test-system test-lowest lint format build
.PHONY: bench soak fuzz mutate

run: .venv/.installed
	@$(BIN)/hwlab-edge demo $(ARGS)

test: .venv/.dev $(NODE)/.package-lock.json
	@$(MAKE) --no-print-directory --jobs=2 test-frontend test-python

test-frontend: .venv/.dev $(NODE)/.package-lock.json
	$(BIN)/python -m frontend_build check

test-python: .venv/.compiled $(NODE)/.package-lock.json
	$(BIN)/$(PYTEST) -m "not browser and not system" $(ARGS)

test-browser: .venv/.dev $(NODE)/.package-lock.json
	$(BIN)/pytest -m browser $(ARGS)

test-system: .venv/.dev $(NODE)/.package-lock.json
	$(BIN)/pytest -m "system and not browser" $(ARGS)

test-lowest: .venv/.installed $(NODE)/.package-lock.json
	$(PYTHON) -m venv --clear .venv/lowest
	sed -nE 's/.*"([a-z][a-z0-9-]*)(\[.*\])?>=([0-9.]+).*/\1==\3/p' pyproject.toml > .venv/lowest/pins.txt
	.venv/lowest/bin/pip install --quiet --disable-pip-version-check --constraint .venv/lowest/pins.txt --editable '.[dev]'
	.venv/lowest/bin/pip install --quiet --disable-pip-version-check --no-deps '$(HTTPBIN)'
	.venv/lowest/bin/$(PYTEST) -m "not browser and not system" $(ARGS)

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

fuzz: .venv/.dev
	$(BIN)/python -m bench.fuzz $(ARGS)

mutate: .venv/.dev
	$(BIN)/python -m bench.mutate $(ARGS)

.venv/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed; try: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/.dev: .venv/.installed
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps '$(HTTPBIN)'
	@touch $@

# One process caches the tests' bytecode, or all the workers would compile it at once. The real run reports errors.
.venv/.compiled: .venv/.dev
	@$(BIN)/pytest --collect-only > /dev/null || true
	@touch $@

$(NODE)/.package-lock.json: frontend_build/package-lock.json
	cd frontend_build && npm ci --no-audit --no-fund
