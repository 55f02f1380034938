"""The scan of a long contiguous row in one launch, which reads each element once.

Scanning in pieces reads the row twice. Here the blocks pass their totals on through `grid_scan`, whose tree
is the same, so the two ways give the same bits.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from ..core.grids import MAX_BLOCKS, workspace_words
from ..core.targets import Target
from ..intrinsics.fragments import Layout
from ..intrinsics.grid import grid_scan
from ..translator.emission import Emission
from .devices import Device
from .dtypes import is_float8
from .flat_tiles import Tile, over_tiles
from .kernels import Kernel, Parameters, compile_kernel
from .programs import Constant, Parameter, RowFunction, Signature
from .row_reductions import scanned_elements
from .tuning import prefetch_distance
from .views import View

_TILE_BYTES = 32 << 10
# Each of several rows takes a launch of its own, which pays only from this length on.
_LONG_ROW = 1 << 24
# The widest total is a 64-bit number.
_NODE_WORDS = 2
_ELEMENTS = RowFunction(scanned_elements, "scan", fastmath=False, cache=False)


class PlainScan(NamedTuple):
    """A forward scan with a named operator, and with neither heads nor an initial value."""

    op: str
    skip_nan: bool
    dtype: np.dtype[Any] | None
    exclusive: bool
    #: The type of the results before they are stored.
    computed: np.dtype[Any]

    def takes(self, rows: View, out: View) -> bool:
        """Tells whether one pass is possible and quicker. The rows lie along the last axis."""
        length, tile = rows.shape[-1], _layout(self.computed).size
        are_plain = all(
            own.strides[-1] == own.dtype.itemsize and not is_float8(own.dtype) for own in (rows, out)
        )
        return are_plain and (tile if rows.size == length else _LONG_ROW - 1) < length <= tile * MAX_BLOCKS

    def run(self, device: Device, rows: View, out: View) -> None:
        layout, length = _layout(self.computed), rows.shape[-1]
        launch = over_tiles(_kernel(self, rows.dtype, out.dtype, device.gpu.target), layout, length)
        work = device.zeros((workspace_words(launch.grid, _NODE_WORDS),), np.dtype(np.int64))
        ahead = prefetch_distance(device.gpu, rows.dtype.itemsize, out.dtype.itemsize)
        for index in np.ndindex(rows.shape[:-1]):
            device.launch(launch, [rows.at(index), out.at(index), work], [length, work.size, ahead])


@functools.cache
def _layout(computed: np.dtype[Any]) -> Layout:
    return Layout(_TILE_BYTES // max(computed.itemsize, 4), dtype=computed)


@functools.cache
def _kernel(scan: PlainScan, source: np.dtype[Any], stored: np.dtype[Any], target: Target) -> Kernel:
    layout, op = _layout(scan.computed), scan.op
    arguments = Parameter(source, is_row=True), Constant(op), Constant(scan.skip_nan), Constant(scan.dtype)
    conversion = _ELEMENTS.program(Signature(arguments, ()), layout, target)

    def body(parameters: Parameters) -> None:
        x, out, work, length, words, ahead = (parameters.word() for _ in range(6))
        tile = Tile(parameters, length)
        loaded = tile.rows.load(tile.of(x, source))
        tile.rows.prefetch(Tile(parameters, length - ahead).of(x + ahead * source.itemsize, source))
        elements = Emission(parameters.trace).run(conversion.routine, {conversion.arguments[0]: loaded})
        results = tile.call(
            grid_scan,
            elements,
            parameters.array(work, np.uint64, words),
            op,
            exclusive=scan.exclusive,
            dtype=scan.computed if op in ("sum", "prod") else None,
            propagate_nan=op in ("min", "max") and not scan.skip_nan,
        )
        tile.rows.store(tile.of(out, stored), results, sync=False)

    return compile_kernel("scan", body, layout, 6, target)
