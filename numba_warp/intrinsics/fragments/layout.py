"""`Layout`: what it is on the host, and what it offers in a kernel."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ...core.dtypes import parse_stored_dtype
from ...core.errors import host_integer, reported_on_host
from ...core.scalars import Scalar
from ...core.tuning import choose_placement
from ..device_call import device_function
from ..operators import Op
from .declarations import Fragment
from .launch import GridSize

_MOST_BLOCKS = 2**31 - 1


class Layout:
    """A group of threads that holds a row of up to `size` elements in its registers.

    It is made on the host, and a kernel calls its methods. Only a group's own threads must call them, so
    groups that share a warp or a block may branch apart. Which thread holds which element is private.

    Args:
        size: From 1 to 262,144.
        threads: A power of two up to 32, or a multiple of 32 up to 1024. It must leave at most 128 elements
            for each thread. The default is usually the fastest, and need not be a power of two.
        blocks: 2, 4 or 8 makes the group a cluster of that many blocks of `threads`, at least 64. That needs
            sm_90, and a kernel that itself calls `index`. The default is 1 up to a `size` of 32,768, and
            usually 8 above that.
        dtype: The type of the arrays that it will load, as a hint for speed alone.

    Raises:
        ValueError: If one of those is out of range.
    """

    __module__ = "numba_warp"
    __slots__ = ("_dtype", "_placement")

    def __init__(
        self, size: int, *, threads: int | None = None, blocks: int | None = None, dtype: Any = None
    ) -> None:
        with reported_on_host("Layout"):
            size = host_integer("Layout", "size", size)
            threads = None if threads is None else host_integer("Layout", "threads", threads)
            blocks = None if blocks is None else host_integer("Layout", "blocks", blocks)
            hint = parse_stored_dtype("float32" if dtype is None else dtype)
            itemsize = hint.stored_bits // 8 if isinstance(hint, Scalar) else 1
            self._placement, self._dtype = choose_placement(size, threads, blocks, itemsize), str(hint)

    @property
    def size(self) -> int:
        """The most elements that a row may have. Like the next three, it is a constant in a kernel."""
        return self._placement.size

    @property
    def threads(self) -> int:
        """The number of threads in a group, or in each block of a cluster."""
        return self._placement.threads

    @property
    def blocks(self) -> int:
        """The number of blocks in a group."""
        return self._placement.blocks

    @property
    def per_block(self) -> int:
        """The number of groups in a block. Groups of up to 32 threads share a block of 128 threads."""
        return self._placement.per_block

    def launch(self, count: int) -> tuple[int, int]:
        """Returns `(grid, block)` with a group for each of `count` rows, and at least one block.

        Call it on the host. Launching a kernel with this grid raises `ValueError` if the kernel was compiled
        with layouts that all need another launch.
        """
        most = _MOST_BLOCKS // self.blocks * self.per_block
        if not 0 <= (count := host_integer("Layout.launch", "count", count)) <= most:
            raise ValueError(
                f"Layout.launch: count={count} must be from 0 to {most}: "
                "for more rows, launch fewer groups and loop"
            )
        return GridSize.covering(self, self._placement, count), self._placement.block_threads

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Layout) and self._placement == other._placement

    def __hash__(self) -> int:
        return hash(self._placement)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Layout, threads=self.threads, blocks=self.blocks, dtype=self._dtype), (self.size,)

    def __repr__(self) -> str:
        return f"Layout({self.size}, threads={self.threads}, blocks={self.blocks}, dtype={self._dtype!r})"

    @device_function
    def index(self) -> int:
        """Returns the number of this thread's group. The last block may have more groups than rows."""

    @device_function
    def count(self) -> int:
        """Returns how many groups the launch has, which is the step of a loop over more rows than that."""

    @device_function
    def rank(self) -> int:
        """Returns this thread's number within its group."""

    @device_function
    def sync(self) -> None:
        """Waits for all the group's threads, so that each then sees what the others have written."""

    @device_function
    def load(self, array: Any, dtype: Any = None, *, fill: Any = None) -> Fragment:
        """Returns all of a 1-D array of any strides and alignment. One longer than `size` stops the kernel.

        Args:
            dtype: `ml_dtypes.float8_e4m3fn` or `float8_e5m2` says what a uint8 array holds. Any other
                type converts the elements after they are loaded.
            fill: A number with which to pad the result, so that it always has `size` elements.
        """

    @device_function
    def prefetch(self, array: Any) -> None:
        """Hints that some group will soon load this 1-D array, so that the GPU can bring it into L2.

        It changes no result, and is never an error. It does nothing below sm_90, or for an array that is not
        contiguous or not in global memory.
        """

    @device_function
    def store(self, array: Any, v: Any, dtype: Any = None, *, sync: bool = True) -> None:
        """Writes `v` to an array of the same length, converted to its type.

        It waits for the group's earlier reads and writes, and the group's later ones see what it wrote.

        Args:
            dtype: An 8-bit float to store in a uint8 array, or a type to convert to first.
            sync: A constant. False leaves out the two barriers that keep this order. That is safe if the
                group touches these elements nowhere else, other than to load this very view beforehand.
        """

    @device_function
    def arange(self, n: int, dtype: Any = None) -> Fragment:
        """Returns 0, 1, and so on up to `n - 1`, by default as int64."""

    @device_function
    def full(self, n: int, value: Any, dtype: Any = None) -> Fragment:
        """Returns `n` copies of `value`, by default of its own type: float64 for a Python float."""

    @device_function
    def gather(self, array: Any, indices: Fragment, where: Fragment | None = None, fill: Any = 0) -> Fragment:
        """Returns `array[i]` for each `i` of `indices`, and `fill` where `where` is false."""

    @device_function
    def scatter(
        self, array: Any, indices: Fragment, v: Any, where: Fragment | None = None, *, sync: bool = True
    ) -> None:
        """Does `array[i] = x` for each `i` of `indices` and `x` of `v`. Two values for one index are a race.

        Like `store`, it takes effect in program order unless `sync` is False.
        """

    @device_function
    def map(self, f: Callable[..., Any], *args: Any, dtype: Any = None) -> Any:
        """Calls `f`, a device function or a lambda, once for each element of the fragments among `args`.

        The other arguments, arrays too, reach it unchanged. The result holds what `f` returns, or `dtype`.
        A function that returns a tuple gives a tuple of fragments, and one may return nothing.
        """

    @device_function
    def reduce(
        self,
        v: Any,
        op: Op = "sum",
        *,
        where: Fragment | None = None,
        dtype: Any = None,
        propagate_nan: bool = False,
    ) -> Any:
        """Combines a row's elements as `block_reduce` does its threads' values. Every thread gets the result.

        Args:
            v: A fragment, or a tuple of fragments and scalars, such as `(1, v, 0.0)` for `"welford"`.
            where: Elements for which it is false contribute nothing.
        """

    @device_function
    def scan(
        self,
        v: Any,
        op: Op = "sum",
        *,
        where: Fragment | None = None,
        head: Fragment | None = None,
        exclusive: bool = False,
        reverse: bool = False,
        initial: Any = None,
        total: bool = False,
        dtype: Any = None,
        propagate_nan: bool = False,
    ) -> Any:
        """Gives each element the combination of those up to it, in a fragment for each member of `v`.

        `v` and `where` are as for `reduce`, and the other arguments as for `block_scan`.
        """

    @device_function
    def sort(self, keys: Fragment, values: Any = None, *, descending: bool = False) -> Any:
        """Returns the sorted `keys`, or `(keys, values)` if `values` is given.

        The layout must be one block, with a `size` up to 16,384. NaN ranks above `+inf`, the two zeros rank
        alike, and ties keep their order in either direction. Without `values`, -0.0 may stand on either side
        of +0.0, and a NaN may come back with other bits.

        Args:
            values: A fragment, or a tuple of them, whose elements move with the keys.
            descending: A constant.
        """

    @device_function
    def topk(self, source: Any, k: int, *, largest: bool = True) -> tuple[Fragment, Fragment]:
        """Returns the `min(k, len(source))` best values, best first, and their int32 indices.

        The values rank as they do in `sort`.

        Args:
            source: A fragment, or a 1-D array of any length below 2**31.
            k: A constant up to `size` and 1024. If it varies, ask for the largest that you need, and slice
                the result.
            largest: A constant. If false, the smallest come first.
        """
