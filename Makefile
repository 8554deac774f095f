PYTHON ?= python3
BIN := .venv/bin

.PHONY: run install test lint

run: install  ## run the quickstart
	$(BIN)/sis manager -r
	@echo "The report is output/quickstart/report.html"

install: .venv/installed  ## set up .venv

test: install  ## run the tests
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install  ## run ruff and mypy
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
