PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt

.PHONY: run install test lint docs check-pins check-wheel bench gpu

run: .venv/installed  ## run the quickstart
	$(BIN)/sis manager -r
	@echo "The report is output/quickstart/report.html"

install: .venv/installed-dev  ## set up .venv, with the tools and extras that the tests need

test: install  ## run the tests
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install  ## run ruff, import-linter and mypy
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

docs: .venv/installed-docs  ## build the manual and its reference into site/
	NO_MKDOCS_2_WARNING=1 $(BIN)/python -m mkdocs build
	@echo "The manual is site/index.html"

# uv reads metadata alone, and overlooks a torch that is installed or lies in pip's folders of wheels.
check-pins: install  ## resolve constraints.txt with PyPI's torch, which requires more than the CPU build
	for python in 3.11 3.12 3.13 3.14; do \
		$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --constraints constraints.txt \
			--python-version $$python --python-platform x86_64-manylinux_2_28 >/dev/null || exit; \
	done

check-wheel: install  ## build the wheel, install it elsewhere, and run a small experiment from it
	OMP_NUM_THREADS=1 $(BIN)/pytest tests/check_wheel.py

bench: install  ## time the kernels and the trainer beside their peers; RETURNN_PYTHON has RETURNN, RELEASE_PYTHON 0.1.0, and the folder ICEFALL icefall
	$(BIN)/python benchmarks/kernel_speed.py
	$(BIN)/python benchmarks/transducer_loss.py
	$(BIN)/python benchmarks/transducer_search.py
	$(BIN)/python benchmarks/training.py
	$(BIN)/python benchmarks/zipformer_speed.py
	$(BIN)/python benchmarks/ngram.py
	$(BIN)/python benchmarks/scoring.py
	$(BIN)/python benchmarks/small_jobs.py

gpu: install  ## check and time kernels, training and search on a GPU; with DRY=1, on an imitation of one
	$(BIN)/python -m benchmarks.gpu $(if $(DRY),--dry)
	$(if $(DRY),,$(BIN)/pytest -q tests/test_runtime/test_kernels -k "[gpu")

.venv/installed: pyproject.toml setup.py constraints.txt runtime/__init__.py
	$(BIN)/python -m pip --version >/dev/null 2>&1 || $(PYTHON) -m venv .venv
	-$(INSTALL) "pip>=25.1"  # an earlier one is silent for the minutes that it takes to unpack torch
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) --editable ".[dev]"
	touch $@

.venv/installed-docs: .venv/installed
	$(INSTALL) --editable ".[docs]"
	touch $@
