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
    """Updates one element atomically, as in `array[index] = op(array[index], value)`, and returns nothing.

    Values that go to the same element are combined first, so the call stays fast when many threads have the
    same index. Use it in place of `cuda.atomic.add` and the other atomics wherever their result is not used.

    If `index`, `value` and `valid` are scalars, any threads may call it, from any branch, and they may pass
    different arrays. If one of them is a fragment, all the threads of the layout's group must call it, with
    the same array. The group then combines its values in shared memory. Its threads wait for each other
    before and after the updates, as they do in `Layout.store`.

    Args:
        array: An array of 32- or 64-bit integers or floats, in global or shared memory. For a sum, it may
            also hold complex numbers or 16-bit floats. With fragments, it must have fewer than 2**31
            elements.
        index: An integer, or a tuple with one integer for each dimension. A negative index counts from the
            end. An index that is out of range stops the kernel.
        value: A number, which is converted to the array's type.
        op: The operator. `"min"` and `"max"` ignore a NaN in `value`, and replace a NaN in the array. The
            bitwise operators need integers.
        valid: Whether to make the update. Where it is false, the index may be out of range.
    """


@device_function
def exact_add(sums: Any, index: Any, value: Any, *, valid: Any = True) -> None:
    """Adds `value` to one of the sums in `sums`, with no rounding error, and returns nothing.

    Once the kernels have finished, `exact_result` rounds each sum to a float. That result has the same bits
    whatever the order of the additions.

    As in `atomic_reduce`, any threads may call it with scalars. If `index`, `value` or `valid` is a fragment,
    all the threads of the layout's group must call it, with the same array.

    Args:
        sums: An array from `exact_sums`.
        index: An integer or a tuple of integers, within the `shape` that `exact_sums` was given. A negative
            index counts from the end. An index that is out of range stops the kernel.
        value: A number, which is first converted to the `dtype` that `exact_sums` was given. Adding a complex
            value to real sums stops the kernel.
        valid: Whether to add the value. Where it is false, the index may be out of range.
    """
