"""Runs a plain Python function on stand-ins for a kernel's values, and so compiles it.

A `Traced` value has a type and, while a call is lowered, registers. Each operator, method or NumPy function
that is applied to it looks up the device call that a kernel would make, and emits that call's code on the
spot. The function therefore runs once for each time that a compiler types or lowers a call of it, and it
never meets a compiler itself. Its faults and type errors belong to the user's line.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.dtypes import parse_dtype
from ...core.fragments import FragmentType, Parts
from ...core.layouts import Placement
from ...core.scalars import BOOL, FLOAT64, INT32, INT64
from ...core.types import (
    NOTHING,
    TEXT,
    ArrayType,
    Constant,
    Function,
    LayoutType,
    SliceType,
    TupleType,
    Type,
    TypeName,
    at_run_time,
    is_real,
    scalars_of,
)
from ...emit import Array, Emitter, Reg, Registers, convert_many
from ...ops.promotion import dtype_of, promote
from ..device_call import Compiler, Definition, DeviceCall
from .declarations import OVERLOADS, Fragment
from .layout import Layout


class Trace(NamedTuple):
    """One run of a function. It has no emitter while a compiler only asks for the result's type."""

    compiler: Compiler
    placement: Placement
    e: Emitter | None = None
    #: Whether its own operators and ufuncs may approximate. Those inside the functions that it calls never
    #: do.
    fastmath: bool = False

    @property
    def layout(self) -> Any:
        """The layout of the call that is being traced, whose methods such as `reduce` can be called."""
        return Traced(self, LayoutType(self.placement), ())

    def call(self, call: DeviceCall, *args: Any, **keywords: Any) -> Any:
        values = [self.typed(value) for value in (*args, *keywords.values())]
        kinds = [value.kind for value in values]
        given = call.bind(kinds[: len(args)], dict(zip(keywords, kinds[len(args) :], strict=True)))
        lowering = call.lower(self.compiler, given)
        registers = {name: value.registers for name, value in zip(given, values, strict=True)}
        results = lowering.emit(self.e.for_call(registers, self.fastmath)) if self.e else ()
        return self.python_value(lowering.result, iter(results))

    def python_value(self, kind: Type, registers: Iterator[Reg]) -> Any:
        """Returns what the function sees of a kernel's value. Constants and tuples are Python's own."""
        if isinstance(kind, TupleType):
            return tuple(self.python_value(member, registers) for member in kind)
        own = tuple(next(registers) for _ in scalars_of(kind)) if self.e else ()
        if isinstance(kind, Constant):
            return kind.value
        return None if kind == NOTHING else Traced(self, kind, own)

    def typed(self, value: Any) -> Traced:
        """Gives any value of the function the type and the registers that it would have in a kernel."""
        if isinstance(value, Traced):
            return value
        if isinstance(value, tuple):
            members = [self.typed(member) for member in value]
            registers = tuple(register for member in members for register in member.registers)
            return Traced(self, TupleType(tuple(member.kind for member in members)), registers)
        if isinstance(value, slice):
            return self._slice(value.start, value.stop, 1 if value.step is None else value.step)
        kind = _type_of_constant(value)
        value = value.item() if isinstance(value, np.generic) else value
        return Traced(
            self, kind, tuple(self.e.const(own, value) for own in scalars_of(kind)) if self.e else ()
        )

    def _slice(self, start: Any, stop: Any, step: Any) -> Traced:
        ends = zip((0, INT64.highest), (INT64.highest, INT64.lowest), strict=True)
        first: Any
        last: Any
        if isinstance(step, int):
            first, last = (forwards if step > 0 else backwards for forwards, backwards in ends)
        else:
            first, last = (np.where(step > 0, *map(np.int64, own)) for own in ends)
        start, stop = first if start is None else start, last if stop is None else stop
        kind = SliceType(start if isinstance(start, int) else None, step if isinstance(step, int) else None)
        return Traced(
            self, kind, tuple(each.resize(INT64) for each in self.typed((start, stop, step)).registers)
        )

    def elementwise(self, call: DeviceCall, *operands: Any) -> Any:
        """Makes an elementwise call. Scalars alone follow the same rules, as fragments of one item."""
        if any(map(is_fragment, operands)):
            return self.call(call, *operands)
        return self.as_scalar(self.call(call, *self.with_fragments(operands)))

    def as_scalar(self, one_item: Any) -> Traced:
        dtype = one_item.kind.dtype
        return Traced(
            self, dtype, convert_many(Parts.from_flat(one_item.registers).items, dtype) if self.e else ()
        )

    def with_fragments(self, scalars: Sequence[Any]) -> list[Any]:
        """Makes fragments of the scalars that decide a result's type: the floats, or else the integers."""
        scalars = [self.typed(each) if isinstance(each, np.generic) else each for each in scalars]
        variables = [each for each in scalars if isinstance(each, Traced) and is_real(each.kind)]
        floats = [each for each in variables if dtype_of(each.kind).is_float]
        chosen = {id(each): self.as_one_item(each) for each in floats or variables}
        return [chosen.get(id(each), each) for each in scalars]

    def as_one_item(self, scalar: Traced) -> Traced:
        kind = FragmentType(self.placement._replace(size=1, loads=1, run=1), dtype_of(scalar.kind))
        if self.e is None:
            return Traced(self, kind, ())
        items = convert_many(scalar.registers, kind.dtype)
        return Traced(self, kind, Parts(items, self.e.const(INT32, 1)).flat)


def _type_of_constant(value: Any) -> Type:
    if value is None:
        return NOTHING
    if isinstance(value, Function):
        return value
    if isinstance(value, np.generic):
        return parse_dtype(value.dtype)
    if isinstance(value, float):
        return FLOAT64
    if isinstance(value, int):
        return Constant(value, BOOL if isinstance(value, bool) else INT64)
    if isinstance(value, str):
        return Constant(value, TEXT)
    return TypeName(parse_dtype(value))


class Traced(np.lib.mixins.NDArrayOperatorsMixin):
    """A fragment, a scalar, a layout or a 1-D array, which behaves as it does in a kernel."""

    def __init__(self, trace: Trace, kind: Type, registers: Registers) -> None:
        self.trace, self.kind, self.registers = trace, kind, registers

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(dtype_of(self.kind).name)

    @property
    def size(self) -> Any:
        """A fragment's length as an int32, an array's, or a layout's size. `len` cannot return a register."""
        if isinstance(self.kind, LayoutType):
            return self.kind.placement.size
        if isinstance(self.kind, ArrayType):
            return Traced(self.trace, INT64, self.registers[1:2])
        return Traced(self.trace, INT32, (Parts.from_flat(self.registers).length,) if self.trace.e else ())

    def as_array(self) -> Array:
        """Returns a traced array as the emitter has it."""
        assert isinstance(self.kind, ArrayType) and self.trace.e is not None
        return Array(self.trace.e.for_call({"array": self.registers}, fastmath=False), "array", self.kind)

    def astype(self, dtype: Any) -> Any:
        is_unchanged = isinstance(dtype, np.dtype | type) and dtype == self.dtype
        return self if is_unchanged else self.trace.elementwise(vars(Fragment)["astype"], self, dtype)

    def __getattr__(self, name: str) -> Any:
        method = vars(Layout if isinstance(self.kind, LayoutType) else Fragment).get(name)
        if not isinstance(method, DeviceCall):
            raise AttributeError(name)
        return functools.partial(self.trace.call, method, self)

    def __getitem__(self, index: Any) -> Any:
        return self.trace.call(OVERLOADS[operator.getitem], self, index)

    def __bool__(self) -> bool:
        raise TypeError("this value is known only when the kernel runs: choose with np.where")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, out: Any = None) -> Any:
        # Only `a += b` passes `out`, and as in a kernel it makes a new value.
        return self.trace.elementwise(OVERLOADS[ufunc], *operands)

    def __array_function__(self, function: Any, types: Any, args: Any, keywords: Mapping[str, Any]) -> Any:
        if function is np.where:
            return self.trace.elementwise(OVERLOADS[function], *args)
        if function is np.result_type:
            operands = args if any(map(is_fragment, args)) else self.trace.with_fragments(args)
            return np.dtype(promote([self.trace.typed(operand).kind for operand in operands]).name)
        return self.trace.call(OVERLOADS[function], *args, **keywords)


def is_fragment(value: Any) -> bool:
    return isinstance(value, Traced) and isinstance(value.kind, FragmentType)


def layout_of(value: Traced) -> Any:
    return value.trace.layout


def traced_array(
    trace: Trace,
    pointer: Reg,
    dtype: Any,
    length: Reg,
    stride: Reg | None = None,
    is_in_tile: bool = False,
    is_global: bool = False,
) -> Any:
    """Returns a 1-D array of aligned elements. It is contiguous unless it has a `stride` in bytes."""
    layout = "C" if stride is None else "A"
    kind = ArrayType(
        parse_dtype(dtype),
        1,
        layout,
        mutable=True,
        aligned=True,
        is_strided=stride is not None,
        is_in_tile=is_in_tile,
        is_global=is_global,
    )
    return Traced(trace, kind, (pointer, length, length.like(0) if stride is None else stride))


def variable(value: Any, dtype: Any, beside: Traced) -> Any:
    """Returns a number as a run-time scalar of `dtype`, also if it is one of Python's constants."""
    typed = beside.trace.typed(value)
    return Traced(beside.trace, at_run_time(typed.kind), typed.registers).astype(dtype)


def primitive(declaration: Callable[..., Any]) -> Callable[[Definition], Callable[..., Any]]:
    """Turns a definition into a private call for traced functions, with the parameters of `declaration`."""

    def define(definition: Definition) -> Callable[..., Any]:
        call = DeviceCall(definition.__name__, declaration)
        call.definition = definition

        @functools.wraps(definition)
        def traced_call(*args: Any) -> Any:
            return next(each for each in args if isinstance(each, Traced)).trace.call(call, *args)

        return traced_call

    return define
