"""The keys or the weights of `bincount`, which kernels read piece by piece."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ...emit import Reg
from ..devices import Device
from ..dtypes import is_float8, native
from ..flat_tiles import Tile
from ..outputs import copy
from ..views import View

#: The most elements of an array that are copied at a time, if the GPU cannot read it where it lies.
PIECE = 1 << 24


class ColumnType(NamedTuple):
    """What a kernel must know about a column while it is compiled."""

    dtype: np.dtype[Any]
    is_contiguous: bool

    def load(self, tile: Tile, address: Reg, stride: Reg) -> Any:
        own_stride = None if self.is_contiguous else stride
        if is_float8(self.dtype):
            return tile.rows.load(tile.of(address, np.uint8, own_stride), self.dtype.name)
        return tile.rows.load(tile.of(address, self.dtype, own_stride))


class Column:
    """A 1-D argument. If it has to be copied, all its pieces go through one buffer."""

    def __init__(self, device: Device, view: View, is_on_host: bool) -> None:
        self._device, self.view, self.is_on_host = device, view, is_on_host
        self.is_copied = not device.reaches_view(view, is_on_host)
        dtype = native(view.dtype)
        self.type = ColumnType(dtype, self.is_copied or view.strides[0] == dtype.itemsize)
        self._buffer: View | None = None

    def piece(self, start: int, length: int) -> View:
        """Returns a clean view of some elements. It is valid until the next call."""
        view, dtype = self.view, self.type.dtype
        if self._buffer is None and self.is_copied:
            self._buffer = self._device.empty((min(view.size, PIECE),), dtype)
        source = view._replace(address=view.address + start * view.strides[0], shape=(length,))
        if self._buffer is None:
            return source
        target = self._buffer._replace(shape=(length,))
        if self.is_on_host:
            dense = np.ascontiguousarray(view.owner[start : start + length], dtype)
            self._device.gpu.upload(target, dense, self._device.stream)
        else:
            copy(self._device, source, target)
        return target
