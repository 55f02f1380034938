import numpy as np

from .grouping import (
    Operands,
    block_groups,
    doubling_scan,
    joiner,
    lane_numbers,
    padded,
    power_of_two_above,
    segment_starts,
    to_threads,
    tree,
    warp_groups,
)
from .operators import resolve
from .values import Expected, each, shape_of


def _reduce(places, value, op, valid=True, **options):
    op = resolve(op, value, **options)
    places = padded(places, power_of_two_above(places.shape[1]))
    operands = Operands.of(op.enter(value), np.asarray(valid) != 0).at(places)
    return to_threads(op, tree(joiner(op), operands), places, shape_of(value))


def _reduce_segments(places, value, op, head, valid=True, **options):
    op, shape, places = resolve(op, value, **options), shape_of(value), np.sort(places)
    starts = segment_starts(head, places, shape)
    operands = Operands.of(op.enter(value), np.asarray(valid) != 0).at(places)
    segment = np.cumsum(starts, axis=1)
    ends = (segment[:, None, :] <= segment[:, :, None]).sum(axis=2) - 1
    results = doubling_scan(joiner(op), operands, starts).map(lambda x: np.take_along_axis(x, ends, axis=1))
    return to_threads(op, results, places, shape)


def warp_reduce(value, op="sum", width=32, *, mask=-1, head=None, **options):
    places = warp_groups(shape_of(value), width, mask)
    if head is None:
        return _reduce(places, value, op, **options)
    return _reduce_segments(places, value, op, head, **options)


def warp_reduce_scatter(values, op="sum", width=32, **options):
    element = lane_numbers(shape_of(values)) % width % len(values)

    def own(*results):
        chosen = np.take_along_axis(np.stack([result.values for result in results]), element[None], axis=0)
        return Expected(chosen[0], keeps_nan_bits=results[0].keeps_nan_bits)

    return each(own, *(warp_reduce(value, op, width, **options) for value in values))


def block_reduce(value, op="sum", threads=None, **options):
    return _reduce(block_groups(shape_of(value)), value, op, **options)


def all_reduce(value, op, threads, *, stride=1, offset=0, barrier=None, **options):
    """`AllReduce(op, threads, ...)(value, valid=...)`."""
    places = block_groups(shape_of(value))
    if barrier is None:
        places = places[:, : places.shape[1] // threads * threads]
    else:
        places = places[:, offset : offset + threads]
    places = places.reshape(-1, threads // stride, stride).transpose(0, 2, 1).reshape(-1, threads // stride)
    return _reduce(places, value, op, **options)
