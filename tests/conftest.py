import functools
import gc
import inspect
import os

import pytest

from numba_warp import backends

from .harness.slow import slow_among


def pytest_addoption(parser):
    parser.addoption("--compiler", choices=("numba-cuda", "mlir"), default="numba-cuda", help="what compiles")
    parser.addoption("--device", choices=("emulator", "gpu"), default="emulator", help="where kernels run")
    parser.addoption("--shard", default="1/1", metavar="I/N", help="run every Nth test, from the Ith")


def pytest_configure(config):
    # Compiling makes millions of objects, which the collector would by default visit again and again.
    gc.set_threshold(100_000, 5, 10)
    # The harness reads this as it is imported, here and in any process that a test starts.
    os.environ["NUMBA_WARP_TEST_COMPILER"] = config.getoption("--compiler")
    from .harness.compiler import cuda

    if config.getoption("--device") == "gpu" and not cuda.is_available():
        raise pytest.UsageError("--device=gpu needs a CUDA GPU, and none was found")


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    for item in slow_among(items):
        item.add_marker(pytest.mark.slow)
    yield  # To `-m` and `-k`.
    unwanted = "default_compiler" if config.getoption("--compiler") == "mlir" else "mlir"
    config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker(unwanted)])
    first, step = map(int, config.getoption("--shard").split("/"))
    items[:] = [item for item in items if not item.get_closest_marker(unwanted)][first - 1 :: step]
    if config.getoption("--device") != "gpu":
        for item in items:
            if item.get_closest_marker("gpu"):
                item.add_marker(pytest.mark.skip(reason="needs --device=gpu"))


@pytest.fixture(scope="session", autouse=True)
def _only_the_chosen_compiler(request):
    """A plain function means numba-cuda, so a test that passes one would never try the other compiler."""
    if request.config.getoption("--compiler") != "mlir":
        yield
        return
    mlir = backends.backend("mlir")
    as_kernel, jit = mlir.as_kernel, functools.cache(mlir.cuda.jit)

    def jit_plain_functions(kernel, caller):
        return as_kernel(jit(kernel) if inspect.isfunction(kernel) else kernel, caller)

    def refuse(*args):
        pytest.fail("numba-cuda compiled under --compiler=mlir: take cuda from tests.harness.compiler")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backends, "backend", lambda name: mlir)
        patch.setattr(mlir, "as_kernel", jit_plain_functions)
        patch.setattr("numba.cuda.core.bytecode.ByteCode.__init__", refuse)
        yield


@pytest.fixture(scope="session")
def device(request):
    """Launch with `device(kernel, target)[grid, block](*args)`; NumPy arrays are updated in place."""
    from .harness.devices import Emulator, Gpu

    return Gpu() if request.config.getoption("--device") == "gpu" else Emulator()
