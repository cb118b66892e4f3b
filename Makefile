PYTHON ?= python3
# statsforecast, a peer in the benchmarks, has no build for Python 3.15.
STATSFORECAST_PYTHON ?= python3.14
BIN = $(if $(filter Windows_NT,$(OS)),Scripts,bin)
PYTEST = .venv-dev/$(BIN)/pytest -q --numprocesses 2 --dist loadfile

.PHONY: demo test test-quick fuzz coverage lint docs bench

demo: .venv/installed
	.venv/$(BIN)/invsim run

test: .venv-dev/installed
	$(PYTEST)

test-quick: .venv-dev/installed
	$(PYTEST) -m "not slow"

# About ten minutes.
fuzz: .venv-dev/installed
	FUZZ_EXAMPLES=15000 .venv-dev/$(BIN)/pytest -q tests/test_fuzzing.py

# Numba kernels run compiled, so their lines are reported as missing.
coverage: .venv-dev/installed
	$(PYTEST) --cov invsim --cov-report term-missing:skip-covered

lint: .venv-dev/installed
	.venv-dev/$(BIN)/ruff check .
	.venv-dev/$(BIN)/ruff format --check .
	.venv-dev/$(BIN)/mypy
	.venv-dev/$(BIN)/lint-imports --no-cache

docs: .venv-dev/installed
	.venv-dev/$(BIN)/python docs/write_settings.py
	.venv-dev/$(BIN)/python docs/rebuild_demo.py

# For example: make bench ARGS="replay large --scale 0.1"
bench: .venv-bench/installed .venv-statsforecast/installed
	.venv-bench/$(BIN)/python -m benchmarks --statsforecast-python .venv-statsforecast/$(BIN)/python $(ARGS)

.venv/installed: PACKAGES = --editable .
.venv-dev/installed: PACKAGES = --editable ".[dev]"
.venv-bench/installed: PACKAGES = --editable ".[dask]" --requirement benchmarks/requirements.txt
.venv-bench/installed: benchmarks/requirements.txt
.venv-statsforecast/installed: PACKAGES = --requirement benchmarks/requirements-statsforecast.txt
.venv-statsforecast/installed: override PYTHON = $(STATSFORECAST_PYTHON)
.venv-statsforecast/installed: benchmarks/requirements-statsforecast.txt
%/installed: pyproject.toml
	$(PYTHON) -m venv $*
	$*/$(BIN)/python -m pip install --quiet --disable-pip-version-check $(PACKAGES)
	touch $@
