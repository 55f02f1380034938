import numpy as np

from .grouping import (
    Operands,
    block_groups,
    doubling_scan,
    initial_operand,
    joiner,
    segment_starts,
    to_threads,
    warp_groups,
)
from .operators import resolve
from .values import shape_of


def warp_scan(value, op="sum", width=32, *, mask=-1, head=None, reverse=False, **options):
    shape = shape_of(value)
    places = warp_groups(shape, width, mask)
    if reverse:
        places = places[:, ::-1]
    # Absent operands before the first position change no grouping, so the holes go there.
    places = np.take_along_axis(places, np.argsort(places >= 0, axis=1, kind="stable"), axis=1)
    starts = segment_starts(head, places, shape, reverse)
    return _scan(places[:, None], starts[:, None], value, op, reverse, **options)


def block_scan(value, op="sum", threads=None, *, head=None, reverse=False, **options):
    blocks, threads = shape = shape_of(value)
    places = block_groups(shape)[:, :: -1 if reverse else 1]
    starts = segment_starts(head, places, shape, reverse)
    holes = [0 if reverse else threads // 32 * 32] * (-threads % 32)
    places = np.insert(places, holes, -1, axis=1).reshape(blocks, -1, 32)
    starts = np.insert(starts, holes, False, axis=1).reshape(blocks, -1, 32)
    return _scan(places, starts, value, op, reverse, **options)


def _scan(
    places, starts, value, op, reverse, valid=True, exclusive=False, initial=None, total=False, **options
):
    """`places` and `starts` have the axes (group, warp, lane), in scan order."""
    op, shape = resolve(op, value, **options), shape_of(value)
    join = joiner(op, mirrored=reverse)
    operands = Operands.of(op.enter(value), np.asarray(valid) != 0)
    initial = initial_operand(op, initial, shape, operands).at(places[:, :, -1])

    prefix = doubling_scan(join, operands.at(places), starts)
    warp_is_cut = starts.any(axis=-1)
    across = doubling_scan(join, prefix[..., -1], warp_is_cut)
    cuts_before = np.cumsum(warp_is_cut, axis=-1) - warp_is_cut
    carry = join(initial.only(cuts_before == 0), across.moved_up(1))[..., None]

    if exclusive:
        prefix = prefix.moved_up(1).only(~starts)
    result = to_threads(op, join(carry.only(np.cumsum(starts, axis=-1) == 0), prefix), places, shape)
    if not total:
        return result
    last = join(initial[:, -1].only(~warp_is_cut.any(axis=-1)), across[:, -1])
    return result, to_threads(op, last[:, None, None], places, shape)
