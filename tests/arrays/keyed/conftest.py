import pytest

from numba_warp.arrays.devices import Device
from numba_warp.arrays.emulated import Emulator
from numba_warp.core.targets import Target


@pytest.fixture
def place(device):
    """Returns the `Device` for host arrays: the GPU, or a strict emulator even if there is a GPU."""

    def choose(*arrays, target="sm_90", seed=None):
        is_emulated = not device.is_gpu or target != "sm_90" or seed is not None
        return Device(
            "test", arrays, Emulator(Target.parse(target), strict=True, seed=seed) if is_emulated else None
        )

    return choose
