PYTHON ?= python3
CONDA ?= micromamba
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --dist worksteal

.PHONY: run test test-integrations lint format model benchmark

run: .venv/installed
	$(BIN)/propter train transformer

test: lint
	$(PYTEST) --maxprocesses 8

# The manual, the wheel, the studies, lm-eval, Inspect, TRL, reasoning-gym and llama.cpp. It needs chromium and dot on the PATH.
test-integrations: .venv/installed-integrations .venv/llama/bin/llama-server
	PATH="$(CURDIR)/.venv/llama/bin:$$PATH" $(PYTEST) --maxprocesses 2 -m integration

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

format: .venv/installed-dev
	$(BIN)/ruff format
	$(BIN)/ruff check --fix

benchmark: .venv/installed
	$(BIN)/python benchmarks/speed.py

# Rebuilds a model that ships in the package.
MODEL ?= transitivity
RECIPE = $(MODEL:plans=plans-everyday)
model: .venv/installed
	rm -rf build/$(MODEL)
	$(BIN)/propter train $(RECIPE) -o build/$(MODEL)
	mkdir -p src/propter/models/weights/$(MODEL)
	cp build/$(MODEL)/model.* src/propter/models/weights/$(MODEL)/

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	$(BIN)/python -m compileall -q src
	touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) --editable '.[dev]'
	touch $@

.venv/installed-integrations: .venv/installed-dev
	$(INSTALL) --editable '.[lm-eval,inspect,reasoning-gym,trl]' gguf playwright
	touch $@

.venv/llama/bin/llama-server: | $(BIN)/python
	$(CONDA) create --quiet --yes --prefix "$(CURDIR)/.venv/llama" --channel conda-forge 'llama.cpp=*=cpu*'
