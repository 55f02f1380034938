# Each target makes its own environment in .venv. To use one that you already have: make test PYTHON=python
CUDA ?= cu13
VENV ?= .venv
WORKERS ?= auto

ifdef PYTHON
ENVIRONMENT :=
else
PYTHON := $(VENV)/bin/python
ENVIRONMENT := $(VENV)/installed-$(CUDA)
endif

PYTEST := $(PYTHON) -m pytest -q -n $(WORKERS) --dist worksteal
SANITIZE := compute-sanitizer --error-exitcode 1 --target-processes all --report-api-errors no --tool
# Only what reaches the GPU: sm_100a is emulated on older cards, and torch takes long to load under a sanitizer.
ON_GPU := $(PYTEST) --device=gpu -m "not host" -k "not sm_100a and not torch"
BLOCK_TESTS := tests/collectives/test_block_*.py tests/collectives/test_tiles.py tests/test_examples.py

.PHONY: demo test test-gpu lint docs notebooks wheel mutations benchmark

demo: $(ENVIRONMENT)
	$(PYTHON) -m numba_warp

test: $(ENVIRONMENT)
	$(PYTEST)

test-gpu: $(ENVIRONMENT)
	$(PYTEST) --device=gpu
	$(SANITIZE) memcheck $(ON_GPU) tests/collectives tests/test_examples.py
	$(SANITIZE) racecheck $(ON_GPU) $(BLOCK_TESTS)
	$(SANITIZE) synccheck $(ON_GPU) $(BLOCK_TESTS)

lint: $(ENVIRONMENT)
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy

docs: $(ENVIRONMENT)
	$(PYTHON) -m mkdocs build --strict

notebooks: $(ENVIRONMENT)
	$(PYTHON) -m tools.run_notebooks

wheel: $(ENVIRONMENT)
	$(PYTHON) -m tools.check_install --extra $(CUDA) wheel

mutations: $(ENVIRONMENT)
	$(PYTHON) -m tools.mutate

benchmark: $(ENVIRONMENT)
	$(PYTHON) -m benchmarks

$(VENV)/installed-$(CUDA): setup.cfg
	python3 -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --editable ".[$(CUDA),dev]"
	touch $@
