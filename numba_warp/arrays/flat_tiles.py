"""Helps to write a kernel in which each group takes one tile of some 1-D arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..core.scalars import INT64
from ..emit import Reg
from ..intrinsics.fragments import Layout
from ..intrinsics.fragments.tracing import Traced
from .kernels import Kernel, Launch, Parameters


class Tile:
    """The stretch of elements that the calling group processes, out of `count` in all."""

    def __init__(self, parameters: Parameters, count: Reg) -> None:
        self._parameters, self.rows = parameters, parameters.trace.layout
        self.start: Reg = self.rows.index().registers[0] * self.rows.size
        self.length = (count - self.start).apply("min", self.rows.size)

    def of(self, address: Reg, dtype: Any, stride: Reg | None = None) -> Any:
        """Returns the tile of the 1-D array at `address`, which is contiguous unless it has a `stride`."""
        step = np.dtype(dtype).itemsize if stride is None else stride
        return self._parameters.array(address + self.start * step, dtype, self.length, stride)

    def call(self, function: Any, *arguments: Any, **keywords: Any) -> Any:
        """Makes a device call, such as `atomic_reduce`."""
        return self._parameters.trace.call(function, *arguments, **keywords)

    def scalar(self, word: Reg) -> Any:
        """Returns one of the kernel's parameters as a traced int64."""
        return Traced(self._parameters.trace, INT64, (word,))


def over_tiles(kernel: Kernel, layout: Layout, count: int) -> Launch:
    """Returns the launch that has a group for each tile of `count` elements."""
    return Launch(kernel, *layout.launch(-(-count // layout.size)))
