"""Calls that move values and keep every bit of them."""

import numpy as np

from .grouping import block_groups, lane_numbers
from .values import HALVES, Expected, convert, each, leaves, saturate, shape_of


def _kept(values, defined=True):
    return Expected(values, defined, keeps_nan_bits=True)


def _from_lanes(value, source, allowed=True):
    shape = shape_of(value)
    places = block_groups(shape) + np.where(allowed, source - lane_numbers(shape), 0)
    return each(lambda leaf: _kept(leaf.ravel()[places]), value)


def shfl_sync(mask, value, src_lane, width=32):
    lane = lane_numbers(shape_of(value))
    return _from_lanes(value, lane // width * width + np.asarray(src_lane).astype("i8") % width)


def shfl_up_sync(mask, value, delta, width=32):
    lane, delta = lane_numbers(shape_of(value)), delta % 32
    return _from_lanes(value, lane - delta, lane % width >= delta)


def shfl_down_sync(mask, value, delta, width=32):
    lane, delta = lane_numbers(shape_of(value)), delta % 32
    return _from_lanes(value, lane + delta, lane % width + delta < width)


def shfl_xor_sync(mask, value, lane_mask, width=32):
    """As in CUDA C, a lane may read an earlier group but not a later one."""
    lane, lane_mask = lane_numbers(shape_of(value)), lane_mask % 32
    return _from_lanes(value, lane ^ lane_mask, (lane ^ lane_mask) // width <= lane // width)


def _by_group(value, width):
    return np.stack(leaves(value), axis=-1).reshape(-1, width * len(leaves(value)))


def _validity(keys, valid, width):
    flags = valid if isinstance(valid, tuple) else (valid,) * len(leaves(keys))
    return _by_group(tuple(np.broadcast_to(flag, shape_of(keys)) != 0 for flag in flags), width)


def _order(keys, width, descending, valid):
    keys = _by_group(keys, width)
    with np.errstate(invalid="ignore"):
        _, ranks = np.unique(keys.astype("f4") if keys.dtype in HALVES else keys, return_inverse=True)
    ranks = ranks.reshape(keys.shape)
    return np.argsort(np.where(valid, -ranks if descending else ranks, ranks.size), axis=1, kind="stable")


def warp_sort(keys, values=None, *, descending=False, width=32, valid=True):
    order = _order(keys, width, descending, _validity(keys, valid, width))

    def ordered(value):
        elements = np.take_along_axis(_by_group(value, width), order, axis=1).reshape(*shape_of(value), -1)
        columns = iter(np.moveaxis(elements, -1, 0))
        return each(lambda _: _kept(next(columns)), value)

    return ordered(keys) if values is None else (ordered(keys), ordered(values))


def warp_topk(values, k, *, largest=True, width=32, valid=True):
    valid = _validity(values, valid, width)
    shape, order = shape_of(values), _order(values, width, largest, valid)[:, :width]
    best = np.take_along_axis(_by_group(values, width), order, axis=1).reshape(shape)
    chosen = lane_numbers(shape) % width < k
    has_index = chosen & np.take_along_axis(valid, order, axis=1).reshape(shape)
    return _kept(best, chosen), Expected(np.where(has_index, order.reshape(shape), -1).astype("i4"))


def load(array, starts, count, fill=0):
    """One row of `count` elements for each start."""
    index = np.asarray(starts).astype("i8")[:, None] + np.arange(count)
    extended = np.concatenate([array, saturate([fill], array.dtype)])
    return _kept(extended[np.where((index >= 0) & (index < len(array)), index, -1)])


def store(array, starts, rows):
    """Writes into `array`, as the device call does."""
    index = np.asarray(starts).astype("i8")[:, None] + np.arange(rows.shape[1])
    inside = (index >= 0) & (index < len(array))
    array[index[inside]] = convert(rows, array.dtype)[inside]
