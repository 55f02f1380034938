"""The accumulators of `atomic_reduce`, which update the elements of an ordinary array."""

from __future__ import annotations

from collections.abc import Sequence

from ...core.scalars import BFLOAT16, BOOL, FLOAT32, UINT32, Scalar, integer
from ...emit import Reg, Registers, atomics, convert
from ...emit.atomics import GLOBAL, Pointer
from ...ops import COUNT, Arithmetic, Extreme
from .accumulator import Accumulator, Staging, Update

# The first target with atomic additions of bfloat16 and of float32 vectors.
_WIDER_ATOMICS_FROM = 90
# Flushing denormals changes no sum that has a term this large: the denormal would be rounded away, and a
# result that is not zero is at least 2**-125.
_SAFE_FROM_FLUSHING = 2.0**-101


class Direct(Accumulator, Staging):
    """An accumulator that is also its own staging, since a table can hold its states as they are."""

    def state_of(self, value: Registers) -> Registers:
        return tuple(convert(part, *self.op.state) for part in value)

    def enter(self, address: Reg, value: Registers) -> tuple[Reg, Registers]:
        return address, self.state_of(value)

    def split(self, value: Registers) -> tuple[Reg, Registers]:
        return value[0].e.const(BOOL, True), self.state_of(value)

    def flush(self, address: Reg, totals: Registers) -> list[tuple[Reg, Registers]]:
        return [(address, totals)]

    def commit(self, space: str, updates: Sequence[Update]) -> None:
        for is_wanted, address, state in updates:
            with address.e.when(is_wanted):
                self.update(Pointer.to(space, address), state)

    def update(self, at: Pointer, state: Registers) -> None:
        """Combines one state into an element."""
        atomics.reduce(at, self.op.verb, *state)


class IntegerOperator(Direct):
    columns = 1

    def __init__(self, verb: str, dtype: Scalar) -> None:
        self.op = (Extreme if verb in ("min", "max") else Arithmetic)(verb, dtype, dtype)


class FloatSum(Direct):
    """A sum of floats, or of complex numbers with two `columns`. 16-bit floats are merged in float32."""

    def __init__(self, dtype: Scalar, columns: int) -> None:
        self.dtype, self.columns, self.op = dtype, columns, Arithmetic("add", dtype.widened, dtype.widened)

    def update(self, at: Pointer, state: Registers) -> None:
        e = at.address.e

        def one_by_one() -> None:
            for number, part in enumerate(state):
                _add_float(at.after(number * self.dtype.bits // 8), convert(part, self.dtype))

        def as_pair() -> None:
            can_pair = _survives_flushing(state[0]) & _survives_flushing(state[1]) & (at.address & 7).eq(0)
            e.branch(can_pair, lambda: atomics.add_pair(at, *state), one_by_one, likely=True)

        if (self.dtype, self.columns, at.space) == (FLOAT32, 2, GLOBAL):
            e.by_arch(_WIDER_ATOMICS_FROM, as_pair, one_by_one)
        else:
            one_by_one()


def _survives_flushing(value: Reg) -> Reg:
    """Tells whether an atomic addition of `value` is right even though it flushes denormals to zero."""
    return value.e.compute("abs.f32", FLOAT32, value) >= _SAFE_FROM_FLUSHING


def _add_float(at: Pointer, value: Reg) -> None:
    """Adds with one instruction where that exists and keeps denormals, and otherwise in a loop."""
    e, ways = value.e, (lambda: atomics.reduce(at, "add", value), lambda: _add_by_swapping(at, value))
    if value.dtype == BFLOAT16:
        e.by_arch(_WIDER_ATOMICS_FROM, *ways)
    elif value.dtype == FLOAT32 and at.space == GLOBAL:
        e.branch(_survives_flushing(value), *ways, likely=True)
    else:
        ways[0]()


def _add_by_swapping(at: Pointer, value: Reg) -> None:
    """Adds with compare-and-swap. A value that is too small to change the element costs only a read."""
    e, bits = value.e, value.dtype.unsigned

    def with_sum(old: Reg) -> tuple[Reg, Reg]:
        return old, (old.view(value.dtype) + value).view(bits)

    def swap(attempt: tuple[Reg, Reg]) -> tuple[Reg, Reg]:
        found = atomics.fetch(at, "cas", *attempt)
        old, new = with_sum(found)
        return old, found.eq(attempt[0]).choose(old, new)

    e.loop(lambda attempt: attempt[0].ne(attempt[1]), swap, with_sum(atomics.read(at, bits)))


class FloatExtremum(Direct):
    """A minimum or maximum that skips NaN. Its states are integers that order as the floats do."""

    columns = 1

    def __init__(self, verb: str, dtype: Scalar) -> None:
        self.ordering = Extreme(verb, dtype, dtype)
        (key,) = self.ordering.state
        self.op = Extreme(verb, key, key)

    def state_of(self, value: Registers) -> Registers:
        return self.ordering.enter(value)

    def update(self, at: Pointer, state: Registers) -> None:
        """Uses integer atomics: positive floats order as signed integers do, and negative ones in reverse."""
        (value,), verb = self.ordering.leave(state), self.op.verb
        e, bits = value.e, value.view(integer(value.dtype.bits, signed=True))

        def attempt(_: Reg) -> Reg:
            opposite, unsigned = "min" if verb == "max" else "max", bits.view(value.dtype.unsigned)
            old = e.branch(
                bits >= 0,
                lambda: atomics.fetch(at, verb, bits),
                lambda: atomics.fetch(at, opposite, unsigned).view(bits.dtype),
            )
            # An element that held NaN may have kept it. If it holds something else now, try again.
            return e.branch(
                old.view(value.dtype).is_nan(),
                lambda: atomics.fetch(at, "cas", old, bits).ne(old),
                lambda: e.const(BOOL, False),
                likely=False,
            )

        e.loop(lambda is_pending: is_pending, attempt, ~value.is_nan())


class Counter(Direct):
    """A sum of bools, or of one constant. It counts in 32 bits, and adds the count times `weight`."""

    columns, op = 1, COUNT

    def __init__(self, total: Direct, weight: Reg, counts_calls: bool) -> None:
        self.total, self.counts_calls = total, counts_calls
        (self.weight,) = total.state_of((weight,))

    def state_of(self, value: Registers) -> Registers:
        return (self.weight.e.word(1) if self.counts_calls else value[0].resize(UINT32),)

    def update(self, at: Pointer, state: Registers) -> None:
        self.total.update(at, (convert(state[0], self.weight.dtype) * self.weight,))


def accumulator_for(verb: str, dtypes: Sequence[Scalar]) -> Direct:
    """Returns the accumulator for an array whose elements consist of the scalars `dtypes`."""
    if not dtypes[0].is_float:
        return IntegerOperator(verb, *dtypes)
    return FloatSum(dtypes[0], len(dtypes)) if verb == "add" else FloatExtremum(verb, *dtypes)
