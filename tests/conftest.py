import pytest
from numba import cuda

from .harness.devices import Emulator, Gpu


def pytest_addoption(parser):
    parser.addoption("--device", choices=("emulator", "gpu"), default="emulator", help="where kernels run")
    parser.addoption("--shard", default="1/1", metavar="I/N", help="run every Nth test, from the Ith")


def pytest_configure(config):
    if config.getoption("--device") == "gpu" and not cuda.is_available():
        raise pytest.UsageError("--device=gpu needs a CUDA GPU, and none was found")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    first, step = map(int, config.getoption("--shard").split("/"))
    items[:] = items[first - 1 :: step]
    if config.getoption("--device") != "gpu":
        for item in items:
            if item.get_closest_marker("gpu"):
                item.add_marker(pytest.mark.skip(reason="needs --device=gpu"))


@pytest.fixture(scope="session")
def device(request):
    """Launch with `device(kernel, target)[grid, block](*args)`; NumPy arrays are updated in place."""
    return Gpu() if request.config.getoption("--device") == "gpu" else Emulator()
