"""Gives the emulator the fused multiply-add of float32 and float64, rounded to nearest.

NumPy has no such function, and building one from its other operations takes dozens of passes over the data.
So LLVM compiles one small loop for the host. It uses the processor's instruction, or else the C library's.
"""

from __future__ import annotations

import ctypes
import functools
from typing import Any

import numpy as np
from llvmlite import binding as llvm
from numpy.typing import NDArray

Values = NDArray[Any]

_LANES = 8
# An operand's mask is 0 if all threads share one value, and all ones otherwise. The last vector starts at
# `last`, so it may overlap the one before it.
_LOOP = """
define void @multiply_add(
  ptr %out, i64 %last, ptr %a, i64 %a.mask, ptr %b, i64 %b.mask, ptr %c, i64 %c.mask
) {{
entry:
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  {loads}
  %result = call {vector} @llvm.fma.v{lanes}f{bits}({vector} %a.value, {vector} %b.value, {vector} %c.value)
  %out.address = getelementptr {element}, ptr %out, i64 %i
  store {vector} %result, ptr %out.address, align 1
  %following = add i64 %i, {lanes}
  %next = call i64 @llvm.smin.i64(i64 %following, i64 %last)
  %done = icmp eq i64 %i, %last
  br i1 %done, label %exit, label %loop
exit:
  ret void
}}
declare {vector} @llvm.fma.v{lanes}f{bits}({vector}, {vector}, {vector})
declare i64 @llvm.smin.i64(i64, i64)
"""
_LOAD = """
  %{name}.index = and i64 %i, %{name}.mask
  %{name}.address = getelementptr {element}, ptr %{name}, i64 %{name}.index
  %{name}.value = load {vector}, ptr %{name}.address, align 1
"""
_SIGNATURE = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p, ctypes.c_int64] * 4)


class Loop:
    """The compiled loop for floats of `itemsize` bytes, on a processor with these LLVM `features`."""

    def __init__(self, itemsize: int, features: str) -> None:
        element = {4: "float", 8: "double"}[itemsize]
        types = {"element": element, "vector": f"<{_LANES} x {element}>"}
        loads = "".join(_LOAD.format(name=name, **types) for name in "abc")
        text = _LOOP.format(loads=loads, lanes=_LANES, bits=8 * itemsize, **types)
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
            features=features, jit=True
        )
        # The engine owns the machine code, so it must live as long as the function.
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(text), machine)
        self._engine.finalize_object()
        self._function = _SIGNATURE(self._engine.get_function_address("multiply_add"))

    def __call__(self, a: Values, b: Values, c: Values) -> Values:
        count = max(a.size, b.size, c.size)
        out = np.empty(max(count, _LANES), a.dtype)
        operands = [_in_whole_vectors(operand) for operand in (a, b, c)]
        arguments = [out.ctypes.data, out.size - _LANES]
        for operand in operands:
            arguments += operand.ctypes.data, -(operand.size == out.size)
        self._function(*arguments)
        return out[:count]


def _in_whole_vectors(values: Values) -> Values:
    """Returns contiguous values that fill at least one vector, by repeating them if there are too few."""
    if values.size >= _LANES:
        return np.ascontiguousarray(values)
    return values.repeat(_LANES) if values.size == 1 else values.take(np.arange(_LANES), mode="wrap")


@functools.cache
def _host_loop(itemsize: int) -> Loop:
    return Loop(itemsize, llvm.get_host_cpu_features().flatten())


def multiply_add(a: Values, b: Values, c: Values) -> Values:
    """Returns `a * b + c`, rounded once. The operands have one type, and one length unless it is 1."""
    return _host_loop(a.itemsize)(a, b, c)
