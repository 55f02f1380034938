"""Kernels that are written by hand with a `Layout`. `rowwise`, `nw.reduce` and `nw.scan` do the same jobs."""

import functools
import math
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda.types import float32, int32

import numba_warp as nw
from examples.norms import EPSILON, HUGE, SHRINK, UNIT, UNIT_EPSILON
from examples.softmax import LOWEST


@functools.cache
def softmax_kernel(rows: nw.Layout) -> Any:
    @cuda.jit(fastmath=True)
    def softmax_rows(x: Any, out: Any) -> None:
        r = rows.index()
        if r < x.shape[0]:
            v = rows.load(x[r])
            e = np.exp(v - max(rows.reduce(v, "max"), LOWEST))  # -inf minus -inf would be NaN.
            total = e.sum()
            rows.store(out[r], e * (float32(1) / total if total != 0 else total), sync=False)

    return softmax_rows


def register_limit(rows: nw.Layout, itemsize: int) -> dict[str, int]:
    """Returns options for `jit`, without which the rare branch would lower the occupancy on short rows."""
    return {} if rows.size > 1024 else {"max_registers": 72 if itemsize == 2 else 80}


@functools.cache
def rms_norm_kernel(rows: nw.Layout, itemsize: int = 4) -> Any:
    @cuda.jit(**register_limit(rows, itemsize))  # fastmath could flush a tiny scale to zero.
    def rms_norm_rows(x: Any, weight: Any, out: Any) -> None:
        r = rows.index()
        if r < x.shape[0]:
            v = rows.load(x[r])
            mean_square, factor = (v * v).mean() + EPSILON, float32(1)
            if mean_square >= HUGE:
                mean_square, factor = ((v * SHRINK) * (v * SHRINK)).mean(), SHRINK
            scale = factor * cuda.libdevice.rsqrtf(mean_square)
            rows.store(out[r], v * scale * rows.load(weight), sync=False)

    return rms_norm_rows


@functools.cache
def layer_norm_kernel(rows: nw.Layout, itemsize: int = 4) -> Any:
    @cuda.jit(fastmath=True, **register_limit(rows, itemsize))
    def layer_norm_rows(x: Any, weight: Any, bias: Any, out: Any) -> None:
        r = rows.index()
        if r < x.shape[0]:
            v = rows.load(x[r]) * UNIT - float32(x[r, 0]) * UNIT  # This makes a constant row's mean exact.
            v -= v.mean()
            variance, factor = (v * v).mean() + UNIT_EPSILON, float32(1)
            if variance >= HUGE:
                variance, factor = ((v * SHRINK) * (v * SHRINK)).mean(), SHRINK
            scale = factor / math.sqrt(variance)
            rows.store(out[r], v * scale * rows.load(weight) + rows.load(bias), sync=False)

    return layer_norm_rows


@functools.cache
def cross_entropy_kernel(rows: nw.Layout) -> Any:
    @cuda.jit(fastmath=True)
    def cross_entropy_rows(logits: Any, labels: Any, gradient: Any, losses: Any) -> None:
        r = rows.index()
        if r < logits.shape[0]:
            v, label = rows.load(logits[r]), int32(labels[r])
            peak = rows.reduce(v, "max")
            e = np.exp(v - peak)
            total = e.sum()
            rows.store(gradient[r], e * (float32(1) / total) - (rows.arange(len(v)) == label), sync=False)
            if rows.rank() == 0:
                losses[r] = peak - float32(logits[r, label]) + math.log(total)

    return cross_entropy_rows


@functools.cache
def median_kernel(rows: nw.Layout) -> Any:
    @cuda.jit
    def median_rows(x: Any, out: Any) -> None:
        r = rows.index()
        if r < x.shape[0]:
            middle = np.median(rows.load(x[r]))
            if rows.rank() == 0:
                out[r] = middle

    return median_rows


@functools.cache
def cumsum_kernel(tiles: nw.Layout) -> Any:
    @cuda.jit
    def cumsum_tiles(x: Any, out: Any, work: Any) -> None:
        start = tiles.index() * tiles.size
        v = tiles.load(x[start : start + tiles.size])
        tiles.store(out[start : start + tiles.size], nw.grid_scan(v, work), sync=False)

    return cumsum_tiles


@functools.cache
def sum_kernel(tiles: nw.Layout) -> Any:
    @cuda.jit
    def sum_tiles(x: Any, out: Any, work: Any) -> None:
        start = tiles.index() * tiles.size
        result, done = nw.grid_reduce(tiles.load(x[start : start + tiles.size]), work)
        if done and cuda.threadIdx.x == 0:
            out[0] = result

    return sum_tiles


@functools.cache
def argmax_kernel(tiles: nw.Layout) -> Any:
    @cuda.jit
    def argmax_tiles(x: Any, out: Any, work: Any) -> None:
        start = tiles.index() * tiles.size
        v = tiles.load(x[start : start + tiles.size])
        indices = tiles.arange(len(v), np.int32) + np.int32(start)
        (_, at), done = nw.grid_reduce((v, indices), work, "argmax", propagate_nan=True)
        if done and cuda.threadIdx.x == 0:
            out[0] = at

    return argmax_tiles
