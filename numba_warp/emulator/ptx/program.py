"""The data structures of a parsed PTX program, and the NumPy types of its values."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

#: One element for each thread that runs, or a single element that all of them share.
Values = NDArray[Any]

DTYPES: dict[str, np.dtype[Any]] = {
    **{
        f"{kind}{8 * size}": np.dtype(f"{code}{size}")
        for kind, code in (("b", "u"), ("u", "u"), ("s", "i"))
        for size in (1, 2, 4, 8)
    },
    "pred": np.dtype(bool),
    "f16": np.dtype(np.float16),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "f32": np.dtype(np.float32),
    "f64": np.dtype(np.float64),
    "f16x2": np.dtype(np.uint32),
    "bf16x2": np.dtype(np.uint32),
    "f32x2": np.dtype(np.uint64),
    "s16x2": np.dtype(np.uint32),
    "u16x2": np.dtype(np.uint32),
    "tf32": np.dtype(np.uint32),
    "e4m3x2": np.dtype(np.uint16),
    "e5m2x2": np.dtype(np.uint16),
}
UNSIGNED: dict[int, np.dtype[Any]] = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}
_MANY_THREADS = 1024


def bits_of(values: Values) -> Values:
    return values.view(UNSIGNED[values.itemsize])


def broadcast(values: Values, count: int) -> Values:
    """Returns `values` with one element for each of `count` threads."""
    return values if values.size == count else values.repeat(count)


def pick(values: Values, chosen: Values | slice) -> Values:
    """Returns the values of the `chosen` threads."""
    return values if values.size == 1 else values[chosen]


def all_true(flags: Values) -> bool:
    """Returns `flags.all()`, in a quarter of the time for a small launch."""
    return np.count_nonzero(flags) == flags.size


def select(condition: Values, chosen: Values, otherwise: Values) -> Values:
    """Returns the bits of `chosen` for the threads whose `condition` holds, and of `otherwise` elsewhere."""
    holds = np.count_nonzero(condition)
    if holds in (0, condition.size):
        return chosen if holds else otherwise
    if condition.size < _MANY_THREADS or chosen.dtype == bool:
        return np.where(condition, chosen, otherwise.view(chosen.dtype))
    # `np.where` branches on each element, which is slow when the processor cannot predict the condition.
    kept = bits_of(otherwise)
    return (kept ^ ((bits_of(chosen) ^ kept) * condition)).view(chosen.dtype)


class Register(NamedTuple):
    number: int
    #: Bool, or the unsigned type of the register's width.
    dtype: np.dtype[Any]


class Negated(NamedTuple):
    register: Register


@dataclass(eq=False)
class Variable:
    name: str
    space: str
    type: str
    #: In bytes; None for dynamic shared memory.
    size: int | None
    initializer: str | None = None


#: A string is a literal or the name of a special register; "_" discards a result.
PtxOperand = Register | Negated | Variable | str


class SourceLine(NamedTuple):
    filename: str
    line: int
    #: False if the compiler gave the instruction no line, and this is the nearest one before it.
    is_exact: bool = True


@dataclass(eq=False, slots=True)
class Instruction:
    opcode: str
    results: tuple[PtxOperand, ...] = ()
    sources: tuple[PtxOperand, ...] = ()
    guard: Register | Negated | None = None
    #: Added to the address, which is the first source.
    offset: int = 0
    #: Where a branch may go, as positions in the function.
    targets: tuple[int, ...] = ()
    callee: str = ""
    #: What follows `// numba_warp` on the instruction's line; None without that comment.
    tag: str | None = None
    #: The source line, then the lines it was inlined into.
    lines: tuple[SourceLine, ...] = ()
    #: The guarded instruction that this was made from, which holds its lines.
    original: Instruction | None = None
    #: Whether this is a load that only makes the first guess of a compare-and-swap loop.
    feeds_cas: bool = False
    #: For a load, a bit for each byte that the program uses.
    used_bytes: int = -1
    #: The opcode without its modifiers and types.
    name: str = field(init=False)

    def __post_init__(self) -> None:
        self.name = self.opcode.partition(".")[0]

    @property
    def type(self) -> str:
        return self.opcode.rpartition(".")[2]

    def reads(self) -> list[int]:
        operands = (*self.sources, self.guard, *self.results) if self.guard else self.sources
        return register_numbers(operands)

    def writes(self) -> list[int]:
        return register_numbers(self.results)


def register_numbers(operands: tuple[PtxOperand | None, ...]) -> list[int]:
    plain = (operand.register if isinstance(operand, Negated) else operand for operand in operands)
    return [operand.number for operand in plain if isinstance(operand, Register)]


@dataclass(eq=False)
class PtxFunction:
    """Parameters and results are held in 64-bit registers, eight bytes to each."""

    name: str
    module: int
    parameters: list[Register] = field(default_factory=list)
    results: list[Register] = field(default_factory=list)
    registers: list[Register] = field(default_factory=list)
    instructions: list[Instruction] = field(default_factory=list)
    max_threads: int | None = None
    #: The shape of the cluster that a kernel asks for, and whether it needs a launch in clusters.
    cluster: tuple[int, int, int] | None = None
    needs_cluster: bool = False


@dataclass
class Program:
    functions: list[PtxFunction] = field(default_factory=list)
    variables: list[Variable] = field(default_factory=list)

    @property
    def instructions(self) -> list[Instruction]:
        return [instruction for function in self.functions for instruction in function.instructions]

    def function(self, name: str, module: int = 0) -> PtxFunction | None:
        """Returns the definition of `name`, and prefers the one in `module`."""
        found = [function for function in self.functions if function.name == name]
        return min(found, key=lambda function: function.module != module, default=None)


def resize(bits: Values, dtype: np.dtype[Any]) -> Values:
    """Truncates or zero-extends the bits to the size of `dtype`, and views them as that type."""
    return bits.astype(UNSIGNED[dtype.itemsize], copy=False).view(dtype)


@functools.lru_cache(maxsize=4096)
def literal(text: str, kind: str) -> Values:
    dtype = DTYPES[kind]
    prefix = text[:2].lower()
    if prefix in ("0f", "0d"):
        size = 4 if prefix == "0f" else 8
        bits = np.array([int(text[2:], 16)], UNSIGNED[size])
        return bits.view(dtype) if size == dtype.itemsize else bits.view(f"f{size}").astype(dtype)
    if kind in ("f32", "f64"):
        return np.array([float(text)], dtype)
    try:
        number = 32 if text == "WARP_SZ" else int(text.rstrip("U"), 0)
    except ValueError:
        raise NotImplementedError(f"The emulator lacks operands such as {text!r}") from None
    if kind == "pred":
        return np.array([number != 0])
    return resize(np.array([number % 2**64], np.uint64), dtype)
