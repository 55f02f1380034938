"""Cuts rows of any length into pieces that a layout can hold.

The length of a piece is a power of two, so each piece is a subtree of the row's pairwise tree, and the choice
changes no bit of a sum or a scan.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.groups import ceil_power_of_two
from .batches import Rows, Traversal
from .devices import Device
from .outputs import copy
from .schemes import Access
from .views import Shape, View, collapse, dense_strides

# A piece of a contiguous row takes one block. That of a column takes one thread, if there are many columns.
_ROW_PIECE, _COLUMN_PIECE = 8192, 64
# A column up to this length is not cut.
_SHORT_COLUMN = 128
# Fewer columns than this go through a tile in shared memory, which has this many elements.
_MANY_COLUMNS, _TILE_ELEMENTS = 16, 4096
# Shorter pieces than this would cost more than a copy of the array.
_SHORTEST_PIECE = 8


def piece_length(view: View) -> int:
    """Returns the best length of a piece for the rows along a view's last axis."""
    rows = Rows.along(view, -1)
    traversal = Traversal.of(rows.shape, [rows])
    if traversal.operands[0].access is not Access.TILED:
        return _ROW_PIECE
    if (columns := traversal.shape[-1]) < _MANY_COLUMNS:
        return _TILE_ELEMENTS // max(ceil_power_of_two(columns), 4)
    return _SHORT_COLUMN if view.shape[-1] <= _SHORT_COLUMN else _COLUMN_PIECE


def empty_beside(device: Device, like: View, length: int, dtype: np.dtype[Any]) -> View:
    """Returns new rows of `length` elements, whose axes have the same order in memory as those of `like`."""
    shape = (*like.shape[:-1], length)
    axes = sorted(
        range(len(shape)), key=lambda axis: -abs(like.strides[axis]) if like.strides[axis] else -math.inf
    )
    return device.empty(tuple(shape[axis] for axis in axes), dtype).transposed(np.argsort(axes).tolist())


def unflattened(view: View, shape: Shape) -> View:
    """Returns a view whose last axis is split into the axes `shape`."""
    steps = dense_strides(shape, view.strides[-1])
    return view._replace(shape=(*view.shape[:-1], *shape), strides=(*view.strides[:-1], *steps))


def joined_axes(views: Sequence[View], count: int) -> list[View]:
    """Joins the last `count` axes of some views of one shape into as few as their strides allow."""
    kept = len(views[0].shape) - count
    shape, strides = collapse(views[0].shape[kept:], [view.strides[kept:] for view in views])
    pairs = zip(views, strides, strict=True)
    return [
        view._replace(shape=(*view.shape[:kept], *shape), strides=(*view.strides[:kept], *own))
        for view, own in pairs
    ]


def flattened(device: Device, view: View, kept: int) -> View:
    """Returns a copy in which all the axes after the first `kept` are one."""
    rows = view._replace(shape=(*view.shape[:kept], 1), strides=(*view.strides[:kept], view.strides[-1]))
    flat = empty_beside(device, rows, math.prod(view.shape[kept:]), view.dtype)
    copy(device, view, unflattened(flat, view.shape[kept:]))
    return flat


def even_piece(view: View) -> int | None:
    """Returns the length of a piece that divides the last axis, if there is one that is worth using."""
    piece = min(view.shape[-1] & -view.shape[-1], piece_length(view))
    return piece if piece >= _SHORTEST_PIECE else None


@dataclass(frozen=True)
class Part:
    """Some pieces that have one `length`, and so go in one launch. They start with piece number `first`."""

    first: int
    count: int
    length: int
    piece: int

    def of_rows(self, view: View) -> View:
        """Returns these pieces of the rows of a view, along a new axis before the last."""
        *batch, stride = view.strides
        shape, strides = (*view.shape[:-1], self.count, self.length), (*batch, stride * self.piece, stride)
        return View(view.owner, view.address + self.first * self.piece * stride, view.dtype, shape, strides)

    def of_summaries(self, view: View) -> View:
        """Returns these pieces' share of a view that has one element for each piece."""
        return view._replace(
            address=view.address + self.first * view.strides[-1], shape=(*view.shape[:-1], self.count)
        )


def parts(length: int, piece: int, keeps_first_apart: bool = False) -> Iterator[Part]:
    whole, rest = divmod(length, piece)
    first = int(keeps_first_apart and whole > 1)
    candidates = (
        Part(0, first, piece, piece),
        Part(first, whole - first, piece, piece),
        Part(whole, 1, rest, piece),
    )
    return (part for part in candidates if part.count and part.length)
