"""Loads and launches cubins through the CUDA driver, whichever compiler made them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from cuda.bindings import driver

from .recipes import Binary


def _call(function: Callable[..., Any], *arguments: object) -> Any:
    status, *values = function(*arguments)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(f"{function.__name__} gave {status.name}")
    return values[0] if values else None


def card_target() -> str:
    """The first card's target. Starts no context."""
    _call(driver.cuInit, 0)
    card, attributes = _call(driver.cuDeviceGet, 0), driver.CUdevice_attribute
    major = _call(driver.cuDeviceGetAttribute, attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, card)
    minor = _call(driver.cuDeviceGetAttribute, attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, card)
    return f"sm_{major}{minor}"


def driver_version() -> str:
    version = _call(driver.cuDriverGetVersion)
    return f"CUDA {version // 1000}.{version % 1000 // 10}"


class Kernel:
    """An entry point of a binary, in the current context."""

    def __init__(self, binary: Binary, entry: str, stream: int) -> None:
        self.binary, self.stream = binary, driver.CUstream(stream)
        module = _call(driver.cuModuleLoadData, binary.cubin)
        self.function = _call(driver.cuModuleGetFunction, module, entry.encode())
        attributes = driver.CUfunction_attribute
        self.registers = self._attribute(attributes.CU_FUNC_ATTRIBUTE_NUM_REGS)
        self.local_bytes = self._attribute(attributes.CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)

    def _attribute(self, attribute: object) -> int:
        return int(_call(driver.cuFuncGetAttribute, attribute, self.function))

    def bind(self, blocks: int, threads: int, *arguments: Any) -> Callable[[], None]:
        """A launch on torch tensors and NumPy scalars, with its parameters laid out in advance."""
        words = [word for argument in arguments for word in self._words(argument)]
        values = np.array(words + [0] * self.binary.hidden_pointers, dtype=np.uint64)
        addresses = np.array([values.ctypes.data + 8 * i for i in range(len(values))], dtype=np.uint64)
        shape = (blocks, 1, 1, threads, 1, 1, self.binary.dynamic_shared_bytes)

        def launch(_kept_alive: object = (values, arguments)) -> None:
            _call(driver.cuLaunchKernel, self.function, *shape, self.stream, addresses.ctypes.data, 0)

        return launch

    def _words(self, argument: Any) -> list[int]:
        if isinstance(argument, np.generic):
            return [int.from_bytes(argument.tobytes(), "little")]
        if not self.binary.takes_numba_arrays:
            return [argument.data_ptr()]
        itemsize = argument.element_size()
        strides = [itemsize * stride for stride in argument.stride()]
        # Numba passes an array as two unused pointers, its size, item size, address, shape and strides.
        return [0, 0, argument.numel(), itemsize, argument.data_ptr(), *argument.shape, *strides]
