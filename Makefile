PYTHON ?= python3
JOB ?= jobs/quickstart.yaml
BIN := .venv/bin

.PHONY: run test lint install

run: install
	$(BIN)/orchestrate run $(JOB)

# More workers than cores, since many tests wait on processes of their own.
test: install
	$(BIN)/pytest -n 3 --dist loadgroup

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
