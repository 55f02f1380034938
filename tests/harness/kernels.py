"""Packs many calls into one kernel, and checks every thread's results against the oracle.

    kernel = Kernel(x.shape)
    kernel.call("warp_reduce", x, "max", width=8, valid=flags)
    kernel.check(device, "sm_90")

An array of shape (blocks, threads), or a tuple of them, reaches the kernel as a run-time value.
Anything else is written into the source as a constant.
"""

import itertools
import linecache
import operator
import textwrap
from dataclasses import dataclass

import numpy as np

import numba_warp as nw

from .. import oracle
from ..oracle.grouping import callers
from ..oracle.values import Expected, each, leaves
from .compiler import cuda
from .slots import SLOT, column, fetch, keep, numba_type, scalar_type

TARGETS = ("sm_75", "sm_90", "sm_100a")
WIDTHS = (1, 2, 4, 8, 16, 32)
_CALLS_PER_LINE = 12
_file_numbers = itertools.count()


def define(source, **names):
    """The function `kernel` of this source, with lines that tracebacks and faults can show."""
    source, filename = textwrap.dedent(source), f"<generated kernel {next(_file_numbers)}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    namespace = {"__name__": __name__, "cuda": cuda, "np": np, "nw": nw, "operator": operator, **names}
    exec(compile(source, filename, "exec"), namespace)
    return namespace["kernel"]


@dataclass(frozen=True)
class Source:
    """An argument written as `text` in the kernel, which the oracle takes as `meaning`."""

    text: str
    meaning: object


def keywords(options):
    """As source, to follow a call's other arguments."""
    return "".join(f", {name}={value!r}" for name, value in options.items())


def written_lambda(text):
    return Source(text, eval(text))


@dataclass
class _Call:
    text: str
    expected: object
    guard: str | None


class Kernel:
    """With a `grid` smaller than the number of rows, each block loops over rows and so reuses its scratch."""

    def __init__(self, shape, block=None, grid=None, **jit_options):
        self.shape, self.block, self.grid = shape, block or shape[1], grid or shape[0]
        self.jit_options = jit_options
        self.inputs, self.names, self.calls = {}, {}, []

    def call(self, name, *args, only=None, **kwargs):
        """Adds `nw.<name>(...)`, made by the threads in `only`: by default those in its mask."""
        plain = {key: _meaning(value) for key, value in kwargs.items()}
        expected = getattr(oracle, name)(*map(_meaning, args), **plain)
        mask = _meaning(args[0]) if args and name.startswith("shfl") else plain.get("mask", -1)
        only = callers(mask, self.shape) if only is None else only
        self.names[name] = getattr(nw, name)
        return self.expect(f"{name}({self._arguments(args, kwargs)})", expected, only)

    def all_reduce(self, value, op, threads, valid=None, only=None, **options):
        """Adds a call of `nw.AllReduce(op, threads, **options)`, made by the threads in its range."""
        kwargs = {} if valid is None else {"valid": valid}
        expected = oracle.all_reduce(value, _meaning(op), threads, **kwargs, **options)
        label = "_".join(["all_reduce", str(threads), *(f"{key}_{value}" for key, value in options.items())])
        if "dtype" in options:
            options["dtype"] = scalar_type(options["dtype"])
        if options.get("barrier"):
            in_range = np.arange(self.shape[1]) - options.get("offset", 0)
            only = np.broadcast_to((in_range >= 0) & (in_range < threads), self.shape)
        name = self._global(
            f"{label}_{op}" if isinstance(op, str) else label, nw.AllReduce(op, threads, **options)
        )
        return self.expect(f"{name}({self._arguments([value], kwargs)})", expected, only)

    def expect(self, text, expected, only=None):
        """Adds any expression. Returns its position in the results of `check`."""
        guard = None if only is None or only.all() else self.text(only)
        self.calls.append(_Call(text, each(self._as_expected, expected), guard))
        return len(self.calls) - 1

    def require(self, position, values):
        """Asserts that the oracle's answer to a call is `values`, on the threads that make it."""
        call = self.calls[position]
        for promised, value in zip(leaves(call.expected), leaves(values), strict=True):
            if value is not None:
                stated = Expected(np.broadcast_to(np.asarray(value).astype(promised.dtype), self.shape))
                complaint = stated.complaint(promised.values, self._callers(call))
                assert complaint is None, f"the oracle's {call.text}: {complaint}"

    def text(self, value):
        """How `value` is written in the kernel."""
        if isinstance(value, Source):
            return value.text
        if all(isinstance(leaf, np.ndarray) for leaf in leaves(value)):
            return self._input(value)
        if isinstance(value, tuple):
            return "(" + "".join(f"{self.text(item)}, " for item in value) + ")"
        if isinstance(value, np.dtype):
            return self._global(value.name, scalar_type(value))
        if callable(value):
            return self._global(value.__name__, value)
        return repr(value)

    def check(self, device, target="sm_90"):
        """Runs every call, and returns what each gave."""
        assert self.calls
        given = leaves(tuple(self.inputs.values()))
        inputs = np.zeros((*self.shape, len(given)), SLOT)
        for index, leaf in enumerate(given):
            column(inputs, index, leaf.dtype)[...] = leaf
        count = sum(len(leaves(call.expected)) for call in self.calls)
        outputs = np.full((*self.shape, 16 * count), 0xA5, np.uint8).view(SLOT)

        # So many calls in one kernel can take more registers than a large block has.
        kernel = cuda.jit(self._function(len(given), count), launch_bounds=self.shape[1], **self.jit_options)
        device(kernel, target)[self.grid, self.block](inputs.ravel(), outputs.ravel(), self.shape[0])

        indices = itertools.count()
        results = [
            each(lambda x: column(outputs, next(indices), x.dtype), call.expected) for call in self.calls
        ]
        complaints = [
            f"{call.text}, scalar {position}: {complaint}"
            for call, result in zip(self.calls, results, strict=True)
            for position, (want, got) in enumerate(zip(leaves(call.expected), leaves(result), strict=True))
            if (complaint := want.complaint(got, self._callers(call)))
        ]
        assert not complaints, "\n".join([f"{target}, block {self.block}:", *complaints[:20]])
        return results

    def _function(self, input_count, output_count):
        names = dict(self.names, fetch=fetch, keep=keep, INPUTS=numba_type(tuple(self.inputs.values())))
        lines = [f"{', '.join(self.inputs)}, = fetch(inputs, thread * {input_count}, 0, INPUTS)"]
        offset = 0
        for guard, group in itertools.groupby(self.calls, key=lambda call: call.guard):
            calls = list(group)
            if guard:
                lines.append(f"if {guard}:")
            for first in range(0, len(calls), _CALLS_PER_LINE):
                chunk = calls[first : first + _CALLS_PER_LINE]
                expected = tuple(call.expected for call in chunk)
                names[f"TYPES_{offset}"] = numba_type(expected)
                texts = "".join(f"{call.text}, " for call in chunk)
                lines.append(
                    f"{'    ' if guard else ''}keep(outputs, at, {offset}, TYPES_{offset}, ({texts}))"
                )
                offset += len(leaves(expected))
        looped = self.grid < self.shape[0]
        header = [
            "def kernel(inputs, outputs, rows):",
            "    index, size = cuda.threadIdx, cuda.blockDim",
            "    t = index.x + size.x * (index.y + size.y * index.z)",
            f"    for row in range(cuda.blockIdx.x, rows, {self.grid}):"
            if looped
            else "    row = cuda.blockIdx.x",
        ]
        lines = [f"thread = row * {self.shape[1]} + t", f"at = thread * {output_count}", *lines]
        return define("\n".join(header + [" " * (8 if looped else 4) + line for line in lines]), **names)

    def _arguments(self, args, kwargs):
        return ", ".join(
            [*map(self.text, args), *(f"{key}={self.text(value)}" for key, value in kwargs.items())]
        )

    def _input(self, value):
        value = each(lambda leaf: np.broadcast_to(leaf, self.shape), value)
        for name, known in self.inputs.items():
            if numba_type(known) == numba_type(value) and all(map(_same_bytes, leaves(known), leaves(value))):
                return name
        kind = f"tuple{len(value)}" if isinstance(value, tuple) else value.dtype.name
        name = _identifier(f"{kind}_in{len(self.inputs)}")
        self.inputs[name] = value
        return name

    def _global(self, label, value):
        name = _identifier(f"{label}_{len(self.names)}")
        self.names[name] = value
        return name

    def _callers(self, call):
        return self.inputs[call.guard] if call.guard else True

    def _as_expected(self, leaf):
        return leaf if isinstance(leaf, Expected) else Expected(np.broadcast_to(leaf, self.shape))


def _identifier(text):
    return "".join(letter if letter.isalnum() else "_" for letter in text)


def _same_bytes(a, b):
    return a.tobytes() == b.tobytes()


def _meaning(argument):
    return each(
        lambda leaf: leaf.meaning if isinstance(leaf, Source) else getattr(leaf, "py_func", leaf), argument
    )
