PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
PYTEST := $(BIN)/pytest -q -n auto --dist loadfile
REFERENCES := warehouse/build/references.json

.PHONY: demo test test-slow lint docs bench constraints

demo: $(VENV)/.core $(REFERENCES)
	$(BIN)/warehouse ingest data/samples -w demo.warehouse
	@echo
	$(BIN)/warehouse query best-vs-final -w demo.warehouse
	@echo
	$(BIN)/warehouse query convergence -w demo.warehouse

test: $(VENV)/.dev $(REFERENCES)
	$(PYTEST) -m "not slow"

test-slow: $(VENV)/.dev $(REFERENCES)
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

bench: $(VENV)/.dev $(REFERENCES)
	$(BIN)/python -m benchmarks $(ARGS)

# Pins what is installed now.
constraints:
	$(BIN)/python -m pip list --format freeze --exclude-editable --exclude pip --exclude setuptools \
		> constraints.txt

# An install writes this cache too. A stale one gives the same answers, only more slowly.
$(REFERENCES): $(shell find dbt_like_models -name '*.sql') warehouse/build/sql_parser.py | $(VENV)/.core
	$(BIN)/python -m scripts.cache_references

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[all,dev]"
	touch $@ $(VENV)/.core
