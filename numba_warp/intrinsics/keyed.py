"""Reductions by key, as their callers see them. `keyed_calls.py` has their definitions."""

from __future__ import annotations

from typing import Any, Literal

from .device_call import device_function


@device_function
def atomic_reduce(
    array: Any,
    index: Any,
    value: Any,
    op: Literal["sum", "min", "max", "and", "or", "xor"] = "sum",
    *,
    valid: Any = True,
) -> None:
    """Does `array[index] = op(array[index], value)` atomically, and returns nothing.

    Values that go to the same element are combined first, so it stays fast when many threads have the same
    index. It replaces `cuda.atomic.add` and its kin wherever their result is not used.

    With scalars, any threads may call, from any branch, and they may pass different arrays. If `index`,
    `value` or `valid` is a fragment, the whole group must call with the same array. The group then combines
    its values in shared memory, and waits before and after its updates, as it does for `Layout.store`.

    Args:
        array: An array in global or shared memory, of 32- or 64-bit integers or floats. For a sum, it may
            also hold complex numbers or 16-bit floats. With fragments, its size must be below 2**31.
        index: An integer, or a tuple with one for each dimension. A negative one counts from the end, and one
            that is out of range stops the kernel.
        value: A number, which is converted to the array's type.
        op: The operator. `"min"` and `"max"` skip NaN, in the array too. The bitwise operators need integers.
        valid: Where this is false, nothing is updated, and the index may be out of range.
    """


@device_function
def exact_add(sums: Any, index: Any, value: Any, *, valid: Any = True) -> None:
    """Adds `value` to one of the exact sums in `sums`, with no rounding error, and returns nothing.

    The rules for who calls, for fragments, and for `index` and `valid` are those of `atomic_reduce`. Once the
    kernels have finished, `exact_result` rounds each sum once. Its bits do not depend on the order of the
    additions.

    Args:
        sums: An array from `exact_sums`.
        index: An index into the `shape` that `exact_sums` was given.
        value: A number, which is first converted to the `dtype` that `exact_sums` was given. A complex value
            for real sums stops the kernel.
    """
