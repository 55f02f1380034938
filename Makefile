# Each target makes its own environment in .venv. To use one that you already have: make test PYTHON=python
CUDA ?= cu13
VENV ?= .venv
PYTHONS ?= 3.10 3.12 3.13
WORKERS ?= $(shell nproc)
# The checks start hundreds of Pythons, which would each compile the package again.
unexport PYTHONDONTWRITEBYTECODE

ifdef PYTHON
ENVIRONMENT :=
else
PYTHON := $(VENV)/bin/python
ENVIRONMENT := $(VENV)/installed-$(CUDA)
endif

PYTEST := $(PYTHON) -m pytest -q -n $(WORKERS) --dist worksteal
# pytest-xdist hangs under compute-sanitizer, so each share of the tests gets a sanitizer of its own.
# It runs only what reaches the GPU: sm_100a is emulated on older cards, and torch is slow to load.
# It leaves child processes alone, since the tests start those to see a kernel stop.
sanitize = seq $(WORKERS) | xargs -P $(WORKERS) -I SHARE \
	compute-sanitizer --tool $(1) --error-exitcode 1 --report-api-errors no --target-processes application-only \
	$(PYTHON) -m pytest -q --device=gpu --shard=SHARE/$(WORKERS) -m "not long_running and $(2)" -k "not sm_100a and not torch and not libraries" $(3)
# numba-cuda-mlir needs Python 3.11.
MLIR_PYTEST := $(PYTHON) -c 'import sys; sys.exit(sys.version_info >= (3, 11))' || $(PYTEST) --compiler=mlir
BLOCK_TESTS := tests/algorithms/block tests/algorithms/fragments tests/algorithms/grid tests/algorithms/keyed tests/arrays \
	tests/backends/control_flow tests/functions tests/project/test_examples.py
TRANSLATOR_TESTS := tests/arrays/test_language.py
LOWEST := $(VENV)/lowest
LOWEST_PYTEST := $(LOWEST)/bin/python -m pytest -q -n $(WORKERS) -m "not slow"
LOWEST_TESTS := tests/test_toolchain.py tests/algorithms/fragments/test_clusters.py tests/project/test_examples.py \
	tests/emulator/gpu/test_option.py::test_too_much_static_shared_memory_is_refused

.PHONY: demo test test-slow test-mlir test-mlir-slow test-pythons test-lowest test-gpu upstream upstream-quick lint docs notebooks wheel wheel-mlir mutations benchmark

demo: $(ENVIRONMENT)
	$(PYTHON) -m numba_warp

test: $(ENVIRONMENT)
	$(PYTEST) -m "not slow"
	$(MLIR_PYTEST) -m "not slow" --shard=1/20

test-slow: $(ENVIRONMENT)
	$(PYTEST) -m slow

test-mlir: $(ENVIRONMENT)
	$(MLIR_PYTEST) -m "not slow"

test-mlir-slow: $(ENVIRONMENT)
	$(MLIR_PYTEST) -m slow

# Each version of CPython has other bytecode, so control flow and the translator are tested on all of them.
test-pythons: $(PYTHONS:%=$(VENV)/python-%/installed-$(CUDA))
	for version in $(PYTHONS); do \
		$(VENV)/python-$$version/bin/python -m pytest -q -n $(WORKERS) tests/backends/control_flow $(TRANSLATOR_TESTS) || exit; \
	done

# The oldest releases that setup.cfg allows, with the oldest CUDA toolkit that we support.
# That toolkit has no target from sm_100 on, and its wheels lack the library that cooperative launches link.
test-lowest: $(LOWEST)/installed
	$(LOWEST)/bin/python -m numba_warp
	$(LOWEST)/bin/python -m numba_warp run -m numba_warp
	$(LOWEST_PYTEST) -k "not sm_1" $(LOWEST_TESTS)
	$(LOWEST_PYTEST) -k "not cooperative" --noconftest --emulate-gpu --emulate-target sm_86 tests/emulator/gpu/project_*.py

test-gpu: $(ENVIRONMENT)
	$(PYTEST) --device=gpu
	$(MLIR_PYTEST) --device=gpu
	$(call sanitize,memcheck,not host,tests/algorithms tests/arrays tests/emit tests/functions tests/intrinsics tests/ops tests/backends tests/project/test_examples.py)
	$(call sanitize,racecheck,not host and not crossing_barriers,$(BLOCK_TESTS))
	$(call sanitize,synccheck,not host,$(BLOCK_TESTS))

upstream: $(ENVIRONMENT)
	$(PYTHON) -m tools.upstream
	$(PYTHON) -m tools.upstream_stumpy

upstream-quick: $(ENVIRONMENT)
	$(PYTHON) -m tools.upstream --quick
	$(PYTHON) -m tools.upstream_stumpy --quick

lint: $(ENVIRONMENT)
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy

docs: $(ENVIRONMENT)
	$(PYTHON) -m mkdocs build --strict

notebooks: $(ENVIRONMENT)
	$(PYTHON) -m tools.run_notebooks

wheel: $(ENVIRONMENT)
	$(PYTHON) -m tools.check_install --extra $(CUDA) wheel git

wheel-mlir: $(ENVIRONMENT) $(VENV)/python-3.12/installed-$(CUDA)
	$(PYTHON) -m tools.check_install --extra $(CUDA) --python $(VENV)/python-3.12/bin/python \
		--compilers both --compilers mlir-only wheel git

mutations: $(ENVIRONMENT)
	$(PYTHON) -m tools.mutate

benchmark: $(ENVIRONMENT)
	$(PYTHON) -m pip install --quiet --editable ".[benchmarks]"
	$(PYTHON) -m benchmarks

$(VENV)/installed-$(CUDA): setup.cfg
	python3 -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --editable ".[$(CUDA),dev]"
	touch $@

# pip cannot choose the lowest versions, and uv can.
$(LOWEST)/installed: setup.cfg
	python3 -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python -m pip install --quiet uv
	$(LOWEST)/bin/uv pip install --quiet --system-certs --python $(LOWEST)/bin/python --resolution lowest-direct \
		--editable ".[cu12]" "cuda-toolkit==12.4.*" "nvidia-nvjitlink-cu12==12.4.*" "pytest>=8" "pytest-xdist>=3.6"
	touch $@

$(VENV)/python-%/installed-$(CUDA): setup.cfg
	micromamba create --quiet --yes --prefix $(abspath $(@D)) --channel conda-forge python=$* pip
	$(@D)/bin/python -m pip install --quiet --editable ".[$(CUDA)]" pytest pytest-xdist
	touch $@
