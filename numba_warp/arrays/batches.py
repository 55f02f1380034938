"""Lines up the arrays of a call: which axis holds their rows, and how their other axes broadcast."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .schemes import Access, Operand
from .views import Shape, View, broadcast_strides, collapse

# Memory moves in sectors of this size, so columns that are closer than this are worth reading together.
SECTOR_BYTES = 32


class Rows(NamedTuple):
    """An array as a batch of rows, or of single numbers."""

    view: View
    #: Its batch axes, from which the axis of its rows has been taken out.
    shape: Shape
    strides: Shape
    #: None if it has one number for each row.
    length: int | None = None
    stride: int = 0

    @classmethod
    def along(cls, view: View, axis: int | None) -> Rows:
        """Returns a view as rows along `axis`, or as single numbers if that is None."""
        if axis is None:
            return cls(view, view.shape, view.strides)
        *shape, length = (moved := view.moved_last(axis)).shape
        return cls(view, tuple(shape), moved.strides[:-1], length, moved.strides[-1])


class Batch(NamedTuple):
    """The arrays of one call, and the `shape` to which their axes other than the rows' axis broadcast."""

    #: The arrays by their positions among the arguments.
    arrays: dict[int, Rows]
    shape: Shape
    #: The axis of the rows, counted from the end.
    axis: int

    @classmethod
    def of(cls, caller: str, views: Mapping[int, View], per_row: frozenset[int], axis: int) -> Batch:
        """Lines up the `views`. Those at the positions in `per_row` hold one number for each row."""
        rows = {at: view for at, view in views.items() if view.shape and at not in per_row}
        most = max((len(view.shape) for view in rows.values()), default=1)
        if not -most <= axis < most:
            raise np.exceptions.AxisError(axis, most, caller)
        axis = axis % most - most
        if short := next((view for view in rows.values() if 1 < len(view.shape) < -axis), None):
            raise ValueError(
                f"{caller}: an array of shape {short.shape} has no axis {axis}, along which the rows lie: "
                "give it as many dimensions as the others"
            )
        arrays = {
            at: Rows.along(view, max(axis, -len(view.shape)) if at in rows else None)
            for at, view in views.items()
        }
        try:
            return cls(arrays, np.broadcast_shapes(*(own.shape for own in arrays.values())), axis)
        except ValueError:
            shapes = " and ".join(str(view.shape) for view in views.values())
            raise ValueError(
                f"{caller}: arrays of the shapes {shapes} do not broadcast, "
                f"apart from the axis {axis} of their rows"
            ) from None

    @property
    def rows(self) -> list[Rows]:
        return [own for own in self.arrays.values() if own.length is not None]

    @property
    def longest(self) -> int:
        return max((own.length or 0 for own in self.rows), default=1)

    @property
    def order(self) -> str:
        """Returns the order for new results, which is "F" only if the largest argument has that order."""
        return max((own.view for own in self.arrays.values()), key=lambda view: view.size).order

    def result_shape(self, length: int | None) -> Shape:
        """Returns the shape of a result whose rows have this `length`. None stands for a number."""
        place = len(self.shape) + self.axis + 1
        return self.shape if length is None else (*self.shape[:place], length, *self.shape[place:])


class Traversal(NamedTuple):
    """The order in which a kernel goes through a batch, with as few axes as its arrays allow."""

    shape: Shape
    arrays: Sequence[Rows]
    strides: Sequence[Shape]

    @classmethod
    def of(cls, batch: Shape, arrays: Sequence[Rows]) -> Traversal:
        strides = [broadcast_strides(own.shape, own.strides, len(batch)) for own in arrays]
        # Rows that are next to each other in the largest array should be next to each other in the grid.
        _, leading = max(
            zip(arrays, strides, strict=True), key=lambda pair: (sum(map(bool, pair[1])), pair[0].length or 0)
        )
        axes = sorted(range(len(batch)), key=lambda axis: -abs(leading[axis]))
        shape, *ordered = (tuple(own[axis] for axis in axes) for own in (batch, *strides))
        shape, ordered = collapse(shape, ordered)
        return cls(shape, arrays, ordered)

    @property
    def operands(self) -> list[Operand]:
        """Returns how the kernel reads or writes each array."""

        def operand(rows: Rows, strides: Shape) -> Operand:
            dtype, is_shared = rows.view.dtype, not any(strides) and self.shape != (1,)
            if rows.length is None:
                return Operand(dtype, Access.SCALAR)
            if rows.stride == dtype.itemsize or rows.length <= 1:
                return Operand(dtype, Access.CONTIGUOUS, is_shared)
            is_column = 0 < abs(strides[-1]) < min(abs(rows.stride), SECTOR_BYTES)
            return Operand(dtype, Access.TILED if is_column else Access.STRIDED, is_shared)

        return [*map(operand, self.arrays, self.strides)]

    def tile_width(self, tile: int) -> int:
        """Returns how many rows a tile takes. If the last axis is shorter than a tile, it is never cut."""
        return tile if self.shape[-1] >= tile or not tile else tile - tile % self.shape[-1]

    def words(self, rows: int, tile: int) -> list[int]:
        """Returns the kernel's parameters between the addresses and the numbers, in the order of `Scheme`."""
        pairs = zip(self.arrays, self.strides, strict=True)
        own = (
            word
            for array, strides in pairs
            for word in (1 if array.length is None else array.length, array.stride, *strides)
        )
        return [rows, *self.shape[1:], self.tile_width(tile), *own]
