import os

import pytest

from numba_warp import backends


def pytest_addoption(parser):
    parser.addoption("--compiler", choices=("numba-cuda", "mlir"), default="numba-cuda", help="what compiles")
    parser.addoption("--device", choices=("emulator", "gpu"), default="emulator", help="where kernels run")
    parser.addoption("--shard", default="1/1", metavar="I/N", help="run every Nth test, from the Ith")


def pytest_configure(config):
    # The harness reads this as it is imported, here and in any process that a test starts.
    os.environ["NUMBA_WARP_TEST_COMPILER"] = config.getoption("--compiler")
    from .harness.compiler import cuda

    if config.getoption("--device") == "gpu" and not cuda.is_available():
        raise pytest.UsageError("--device=gpu needs a CUDA GPU, and none was found")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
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
    """A plain function means numba-cuda, so a test that passes one would pass without trying the other."""
    find = backends.backend

    def refuse_numba_cuda(name):
        if name != "mlir":
            pytest.fail("numba-cuda was used under --compiler=mlir: use cuda.jit of tests.harness.compiler")
        return find(name)

    with pytest.MonkeyPatch.context() as patch:
        if request.config.getoption("--compiler") == "mlir":
            patch.setattr(backends, "backend", refuse_numba_cuda)
        yield


@pytest.fixture(scope="session")
def device(request):
    """Launch with `device(kernel, target)[grid, block](*args)`; NumPy arrays are updated in place."""
    from .harness.devices import Emulator, Gpu

    return Gpu() if request.config.getoption("--device") == "gpu" else Emulator()
