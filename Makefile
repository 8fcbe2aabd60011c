PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
PYTEST := $(BIN)/pytest -q -n auto --dist loadfile
PREBUILT := warehouse/build/template.duckdb

.PHONY: demo test test-slow lint docs bench constraints

demo: $(VENV)/.core $(PREBUILT)
	$(BIN)/warehouse ingest data/samples -w demo.warehouse
	@echo
	$(BIN)/warehouse query best-vs-final -w demo.warehouse
	@echo
	$(BIN)/warehouse query convergence -w demo.warehouse

test: $(VENV)/.dev $(PREBUILT)
	$(PYTEST) -m "not slow"

test-slow: $(VENV)/.dev $(PREBUILT)
	$(PYTEST) -m slow

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/sqlfluff lint --processes 0 dbt_like_models sql warehouse/statements

# Rewrites the generated pages under docs/.
docs: $(VENV)/.dev
	$(BIN)/python scripts/generate_docs.py

bench: $(VENV)/.dev $(PREBUILT)
	$(BIN)/python -m benchmarks $(ARGS)

# Pins what is installed now.
constraints:
	$(BIN)/python -m pip list --format freeze --exclude-editable --exclude pip --exclude setuptools \
		> constraints.txt

# An install writes the template, and a cache of the parsed models. Stale ones give the same
# answers, only more slowly.
$(PREBUILT): $(shell find dbt_like_models warehouse/build -name '*.sql' -o -name '*.py') \
		warehouse/tables.py $(VENV)/.core
	$(BIN)/python -m scripts.prebuild

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[all,dev]"
	touch $@ $(VENV)/.core
