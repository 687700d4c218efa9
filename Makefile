PYTHON ?= python3
BIN := .venv/bin
export AWS_EC2_METADATA_DISABLED := true

.PHONY: demo test test-all lint pins

demo: .venv/installed
	$(BIN)/trialyard demo

test: .venv/installed-test
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow" $(ARGS)

test-all: .venv/installed-test
	$(BIN)/pytest $(ARGS)

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/pyright

# Rewrites constraints.txt with the newest versions that pyproject.toml allows. Needs uv.
pins:
	uv pip compile --quiet --upgrade --all-extras --no-header --no-annotate pyproject.toml --output-file constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e .
	touch $@

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[$*]'
	touch $@
