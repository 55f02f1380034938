"""Applies many threads' atomic updates as if one at a time, in the order given.

The threads form a queue at each address. Each round applies the next update of every queue in one NumPy call.
Once only a few queues are left, each is finished by itself with a cumulative operation.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..instructions.rounding import canonical, flush
from ..ptx.program import Values

# Once no more queues than this are left, finishing them one by one is faster.
_FEW_ADDRESSES = 16


class Update(NamedTuple):
    #: Returns the new values, given the old values and the operands.
    step: Callable[..., Values]
    #: Given one address's value and a queue of operands, returns that value and each later one.
    history: Callable[..., Values]


def _accumulating(ufunc: np.ufunc, tidy: Callable[[Values], Values] = lambda values: values) -> Update:
    def history(first: Values, operands: Values) -> Values:
        values = tidy(ufunc.accumulate(tidy(np.concatenate([first, operands])), dtype=first.dtype))
        values[0] = first[0]
        return values

    return Update(lambda old, operands: tidy(ufunc(tidy(old), tidy(operands))), history)


def stepwise(step: Callable[[int, int], int]) -> Update:
    """Makes an `Update` from a function of two Python integers: the old value and the operand."""
    elementwise = np.frompyfunc(step, 2, 1)

    def history(first: Values, operands: Values) -> Values:
        return elementwise.accumulate(np.concatenate([first, operands]), dtype=object).astype(first.dtype)

    return Update(lambda old, operands: np.array(elementwise(old, operands), old.dtype), history)


def _cas_step(old: Values, expected: Values, new: Values) -> Values:
    return np.where(old == expected, new, old)


def _cas_history(first: Values, expected: Values, new: Values) -> Values:
    values = first.repeat(expected.size + 1)
    done = 0
    while (swaps := (expected[done:] == values[done]) & (new[done:] != values[done])).any():
        done += int(swaps.argmax()) + 1
        values[done:] = new[done - 1]
    return values


#: The operations that both atomics and `redux` have.
REDUCTIONS: dict[str, np.ufunc] = {"add": np.add, "min": np.minimum, "max": np.maximum}
REDUCTIONS |= {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
UPDATES = {
    **{name: _accumulating(ufunc) for name, ufunc in REDUCTIONS.items()},
    "inc": stepwise(lambda old, limit: 0 if old >= limit else old + 1),
    "dec": stepwise(lambda old, limit: limit if old == 0 or old > limit else old - 1),
    "exch": Update(lambda old, new: new, lambda first, new: np.concatenate([first, new])),
    "cas": Update(_cas_step, _cas_history),
}
FLOAT_ADD = _accumulating(np.add, canonical)
#: A float32 atomic add in global memory flushes denormals to zero.
FLUSHING_ADD = _accumulating(np.add, lambda values: canonical(flush(values)))


def apply(update: Update, elements: Values, indices: Values, operands: list[Values]) -> Values:
    """Updates `elements`, and returns the value that each thread found."""
    if not np.count_nonzero(indices != indices[0]):  # Often every thread updates the same counter or flag.
        history = update.history(elements[indices[:1]], *operands)
        elements[indices[0]] = history[-1]
        return history[:-1]
    order = indices.argsort(kind="stable")
    ordered = indices[order]
    is_boundary = np.ones(indices.size + 1, bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_boundary[1:-1])
    boundaries = is_boundary.nonzero()[0]
    cursors, ends = boundaries[:-1], boundaries[1:]
    found = np.empty(indices.size, elements.dtype)
    while cursors.size > _FEW_ADDRESSES:
        turn, where = order[cursors], ordered[cursors]
        found[turn] = elements[where]
        elements[where] = update.step(found[turn], *(operand[turn] for operand in operands))
        unfinished = cursors + 1 < ends
        cursors, ends = cursors[unfinished] + 1, ends[unfinished]
    for cursor, end in zip(cursors.tolist(), ends.tolist(), strict=True):
        queue, where = order[cursor:end], ordered[cursor : cursor + 1]
        history = update.history(elements[where], *(operand[queue] for operand in operands))
        found[queue], elements[where] = history[:-1], history[-1]
    return found
