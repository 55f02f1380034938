"""One block's tile: `src` is the 1-D or 2-D array itself, with the strides that the kernel sees."""

import numpy as np

from .grouping import Operands, doubling_scan, initial_operand, joiner, padded, power_of_two_above
from .operators import resolve
from .values import Expected


def _ceil(a, b):
    return -(-a // b)


def _spans(lines, threads):
    """The flat place of each element of `lines`, with the axes (line, span, patch, position)."""
    count, length = lines.shape
    if threads < 32:
        patch_lines, positions = threads, 1
    elif count == 1 or abs(lines.strides[1]) <= abs(lines.strides[0]):
        positions = min(32, power_of_two_above(length))
        patch_lines = 32 // positions
    else:
        patch_lines = min(32, power_of_two_above(count))
        positions = 32 // patch_lines
    spans = max(1, max(1, threads // 32) // _ceil(count, patch_lines))
    patches = _ceil(_ceil(length, positions), spans)
    places = padded(np.arange(lines.size).reshape(lines.shape), spans * patches * positions)
    return places.reshape(count, spans, patches, positions)


def _as_lines(src, axis):
    return np.atleast_2d(np.moveaxis(src, axis, -1))


def _stacked(parts, axis):
    return Operands(np.stack([x.state for x in parts], axis), np.stack([x.present for x in parts], axis))


def _running(join, carry, steps):
    """`carry`, `carry ∘ step0`, `(carry ∘ step0) ∘ step1`, ... along the last axis."""
    results = [carry]
    for step in range(steps.present.shape[-1]):
        results.append(join(results[-1], steps[..., step]))
    return _stacked(results, -1)


def _scan_spans(op, join, lines, places, initial):
    """Each patch's own scan, and the carry before each span and after the last."""
    prefix = doubling_scan(join, Operands.of(op.enter(lines)).at(places))
    last = np.maximum((places >= 0).sum(axis=-1, keepdims=True) - 1, 0)
    ends = prefix.map(lambda x: np.take_along_axis(x, last, axis=-1)[..., 0])
    totals = _running(join, ends[..., 0].only(False), ends)[..., -1]
    first = initial_operand(op, initial, lines.shape[:1], totals[:, 0])
    return prefix, _running(join, first, totals)


def tile_scan(
    src, dtype, op="sum", *, threads, axis=-1, exclusive=False, reverse=False, initial=None, **options
):
    if src.size == 0:
        return Expected(np.empty(src.shape, dtype))
    op, direction = resolve(op, src, dtype, **options), -1 if reverse else 1
    join, lines = joiner(op, mirrored=reverse), _as_lines(src, axis)[:, ::direction]
    places = _spans(lines, threads)
    prefix, span_carries = _scan_spans(op, join, lines, places, initial)
    carries = _running(join, span_carries[:, :-1], prefix[..., -1])
    results = join(carries[..., :-1, None], prefix).map(lambda x: x.reshape(*places.shape[:2], -1))
    if exclusive:
        before = [results[..., position] for position in range(results.present.shape[-1] - 1)]
        results = _stacked([span_carries[:, :-1], *before], -1)

    def as_src(array):
        array = array.reshape(len(lines), -1)[:, : lines.shape[1]][:, ::direction]
        return np.moveaxis(array, -1, axis) if src.ndim == 2 else array[0]

    results = results.map(as_src)
    return op.leave(results.state, results.present)


def tile_reduce(src, dst, op="sum", *, threads, axis=-1, accumulate=False, **options):
    """`dst` is what the destination holds before the call."""
    op = resolve(op, src, dst.dtype, **options)
    if src.size == 0:
        return op.leave(op.start(dst), np.full(dst.shape, accumulate))
    lines = _as_lines(src, axis)
    _, carries = _scan_spans(op, joiner(op), lines, _spans(lines, threads), dst if accumulate else None)
    return op.leave(carries.state[:, -1], carries.present[:, -1])
