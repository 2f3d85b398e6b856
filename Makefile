PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
OLDEST := build/oldest
CPP_FILES = $(shell git ls-files '*.h' '*.c' '*.cpp' '*.asc')

.PHONY: demo test test-oldest lint bench

demo: $(VENV)/.installed
	$(BIN)/ascend-emu run silu_grad float16:64x1000 float32:1000

test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest -n auto --dist loadfile -q

# core/jit uses Numba's internals, so the oldest release that pyproject.toml allows runs the compiled paths too.
test-oldest:
	$(PYTHON) -m venv $(OLDEST)
	$(OLDEST)/bin/python -m pip install -q -e . 'numba==0.61.0' hypothesis pytest
	ASCEND_EMU_SEEDS=20 $(OLDEST)/bin/python -m pytest -q tests/differential tests/core/test_silu.py

# mypy reads an installed copy, because kernels/ and tiling/ are part of the package only once installed.
lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	rm -rf build
	$(BIN)/python -m pip install -q --no-deps --target build/site .
	cd build/site && $(abspath $(BIN))/mypy --config-file $(CURDIR)/pyproject.toml --cache-dir $(CURDIR)/.mypy_cache -p ascend_emu

bench: $(VENV)/.installed-dev
	$(BIN)/python -m bench

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[cpp]'
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[cpp,dev]'
	touch $@ $(VENV)/.installed
