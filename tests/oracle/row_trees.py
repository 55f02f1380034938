"""The reduction and the scan of rows, which are arrays of shape (rows, size) with a length for each."""

import numpy as np

from .grouping import Operands, initial_operand, joiner, padded, power_of_two_above, tree
from .operators import resolve
from .values import shape_of


def _operands(op, value, lengths, where):
    rows, size = shape = shape_of(value)
    places = padded(np.arange(rows * size).reshape(shape), power_of_two_above(size))
    return Operands.of(op.enter(value), (np.arange(size) < lengths[:, None]) & where).at(places)


def reduce(value, lengths, op="sum", where=True, **options):
    op = resolve(op, value, **options)
    root = tree(joiner(op), _operands(op, value, lengths, where))
    return op.leave(root.state, root.present)


def _carries(join, operands, carry, reverse):
    """Each element's carry, given the root's."""
    count = operands.present.shape[-1]
    if count == 1:
        return carry
    parents = _carries(join, _level_above(join, operands, reverse), carry, reverse)
    index = np.arange(count)
    return join(parents[..., index // 2], operands[..., index ^ 1].only(index % 2 != reverse))


def _level_above(join, operands, reverse):
    return join(operands[..., int(reverse) :: 2], operands[..., 1 - reverse :: 2])


def scan(
    value,
    lengths,
    op="sum",
    where=True,
    head=False,
    exclusive=False,
    reverse=False,
    initial=None,
    total=False,
    **options,
):
    """Each segment is scanned as a whole row of its own, along a middle axis."""
    op, (rows, size) = resolve(op, value, **options), shape_of(value)
    join, operands = joiner(op, mirrored=reverse), _operands(op, value, lengths, where)
    index, row = np.arange(size), np.arange(rows)[:, None]
    segment = np.cumsum(head & (index > 0) & (index < lengths[:, None]), axis=1)
    highest, numbers = segment[:, -1:], np.arange(segment.max() + 1)
    first, last = (highest, 0 * highest) if reverse else (0 * highest, highest)

    apart = operands[:, None].only(padded(segment, operands.present.shape[1])[:, None] == numbers[:, None])
    start = initial_operand(op, initial, (rows, 1), operands[:, :1])[:, None]
    start = start.only((first == numbers)[..., None])
    apart, start = (x.map(lambda a, x=x: np.broadcast_to(a, x.present.shape)) for x in (apart, start))

    carries = _carries(join, apart, start, reverse)
    prefixes = (carries if exclusive else join(carries, apart))[row, segment, index]
    result = op.leave(prefixes.state, prefixes.present)
    if not total:
        return result
    whole = join(start, tree(joiner(op), apart))[row, last, 0]
    return result, op.leave(whole.state, whole.present)
