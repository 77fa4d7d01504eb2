PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable
# One thread a process, because the tests run on all cores.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist loadfile --no-loadscope-reorder -q

# The packages are compiled when first imported, and must not be again in every process.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow check

demo: .venv/installed
	$(BIN)/channelchart compare

test: .venv/installed-dev
	$(PYTEST) -m "not slow"

test-slow: .venv/installed-dev
	$(PYTEST) -m slow

check: .venv/installed-dev .venv/numpy-stubs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PYTHONPATH=.venv/numpy-stubs $(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[dev]"
	touch $@ .venv/installed

# With NumPy 2.6's overloads for each shape, mypy takes minutes for one nested expression. So it reads older stubs.
.venv/numpy-stubs: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --no-deps --target $@ numpy==2.4.6
