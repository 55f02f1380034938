"""A reduction whose geometry is configured on the host."""

from __future__ import annotations

from functools import partial
from typing import Any

from ..algorithms.block.position import check_launch
from ..algorithms.block.reduce import group_reduce, scratch_words
from ..core.dtypes import parse_dtype, parse_value_type
from ..core.errors import Misuse, host_integer, reported_on_host
from ..core.groups import MAX_THREADS, WARP_SIZE, Group, check_threads, is_power_of_two
from ..core.types import TupleType
from ..emit import Emitter, Registers
from ..ops.rules import Options
from ..ops.table import combination, usual_value
from .arguments import MAX_BATCH, Flag
from .device_call import Call, DeviceCall, Lowering
from .operators import Op, checked_combination, parse_operator

_LAST_BARRIER = 15


class AllReduce(DeviceCall):
    """A reduction over some of a block's threads, all of which get the result.

    Make it on the host, and call it in a kernel as `reduce(value, *, valid=True)`. For up to 32 threads it
    uses no shared memory and no barrier, and for more it uses two barriers. A launch that does not fit the
    arguments stops the kernel.

    Args:
        op: As for `warp_reduce`, or a plain Python function.
        threads: How many consecutive threads form a span: a power of two up to 32, or a multiple of 32 up to
            1024.
        stride: A power of two that divides `threads`. Threads of a span whose ranks are equal modulo `stride`
            reduce together.
        offset: With `barrier`, the first rank that calls: a multiple of 32.
        barrier: With `None`, every thread of the block calls, and each span gets its own result. If
            `threads` is at most 32, any whole warp may also call alone. With 1 to 15, only the ranks `offset`
            to `offset + threads - 1` call, and they meet at that hardware barrier.
        dtype: As for `warp_reduce`.
        propagate_nan: As for `warp_reduce`.
        raking: As for `block_reduce`. `shared_bytes` tells how much shared memory a call takes.

    Raises:
        ValueError: If the geometry or the operator is not one of these.
    """

    __module__ = "numba_warp"

    def __init__(
        self,
        op: Op,
        threads: int,
        *,
        stride: int = 1,
        offset: int = 0,
        barrier: int | None = None,
        dtype: Any = None,
        propagate_nan: bool = False,
        raking: bool = True,
    ) -> None:
        super().__init__("AllReduce", self.__call__)
        self.definition = self._define
        with reported_on_host("AllReduce"):
            self._op, self._group = parse_operator(op), _group(threads, stride, offset, barrier)
            propagate_nan, self._raking = _flag("propagate_nan", propagate_nan), _flag("raking", raking)
            self._options = Options(None if dtype is None else parse_dtype(dtype), propagate_nan)
        self._given_op = op

    def __call__(self, value: Any, *, valid: Flag = True) -> Any:
        """In a kernel, combines `value` over the group. The arguments are those of `warp_reduce`."""
        return self.refuse_on_host()

    def shared_bytes(self, dtype: Any, batch: int = 1) -> int:
        """Returns the bytes of shared memory that one call takes, for `batch` values and no `valid`.

        Args:
            dtype: A type, or a tuple of types for a compound value. With an operator such as `"argmax"`, a
                lone type is the key's, and the index is int32.
            batch: The number of such values in the tuple.
        """
        with reported_on_host("AllReduce.shared_bytes"):
            if not 1 <= host_integer("AllReduce", "batch", batch) <= MAX_BATCH:
                raise Misuse(f"batch={batch} must be from 1 to {MAX_BATCH}")
            value = usual_value(self._op, parse_value_type(dtype))
            is_whole_value = batch == 1 or (isinstance(self._op, tuple) and len(self._op) == batch)
            whole = value if is_whole_value else TupleType.repeat(value, batch)
            ops = combination(self._op, whole, self._options).ops
            return 4 * scratch_words(self._group, ops, has_valid=False, raking=self._raking)

    def _define(self, call: Call) -> Lowering:
        how = checked_combination(call, self._op, call.value.value_type(), self._options)
        is_valid = call.valid.condition(needless=True)

        def build(e: Emitter) -> Registers:
            check_launch(e, self._group)
            values = call.value.converted(e, how.operand_type)
            return group_reduce(e, self._group, how.ops, values, is_valid(e), self._raking)

        return Lowering(how.result_type, build, how.calls_function)

    def _keywords(self) -> dict[str, Any]:
        group, dtype, propagate_nan = self._group, self._options.dtype, self._options.propagate_nan
        # A Numba type's pickle differs from process to process, which would miss Numba's cache.
        name = None if dtype is None else str(dtype)
        geometry = {"stride": group.stride, "offset": group.offset, "barrier": group.barrier}
        raking = {} if self._raking else {"raking": False}
        return {**geometry, "dtype": name, "propagate_nan": propagate_nan, **raking}

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(AllReduce, **self._keywords()), (self._given_op, self._group.threads)

    def __repr__(self) -> str:
        keywords = "".join(f", {name}={value!r}" for name, value in self._keywords().items())
        op = getattr(self._given_op, "__name__", self._given_op)
        return f"AllReduce({op!r}, {self._group.threads}{keywords})"


def _flag(name: str, value: Any) -> bool:
    if value not in (False, True):
        raise Misuse(f"{name}={value!r} must be True or False")
    return bool(value)


def _group(threads: int, stride: int, offset: int, barrier: int | None) -> Group:
    threads = host_integer("AllReduce", "threads", threads)
    stride = host_integer("AllReduce", "stride", stride)
    offset = host_integer("AllReduce", "offset", offset)
    check_threads(threads)
    if not is_power_of_two(stride) or threads % stride:
        raise Misuse(f"stride={stride} must be a power of two that divides threads={threads}")
    barrier = None if barrier is None else host_integer("AllReduce", "barrier", barrier)
    if barrier is not None and not 1 <= barrier <= _LAST_BARRIER:
        raise Misuse(
            f"barrier={barrier} must be from 1 to {_LAST_BARRIER}, or None for the block's own barrier 0"
        )
    if offset % WARP_SIZE or not 0 <= offset <= MAX_THREADS - threads:
        raise Misuse(
            f"offset={offset} must be a multiple of 32 (whole warps) from 0 to {MAX_THREADS - threads}"
        )
    if offset and barrier is None:
        raise Misuse(
            f"offset={offset} needs barrier=1 to {_LAST_BARRIER}: with barrier=None the whole block calls"
        )
    return Group(threads, stride, offset, barrier, repeats=barrier is None)
