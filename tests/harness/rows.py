"""Packs many expressions on fragments into one kernel, and checks their values and types against the oracle.

    kernel = RowKernel(nw.Layout(100, threads=8))
    kernel.given(x=kernel.samples("f4"))
    kernel.add("rows.scan(x, 'max')", "x.sum()")
    kernel.check(device)

An array of shape (rows, size) is loaded as a fragment, and one of shape (rows,) is a run-time scalar.
The layout is `rows`, and the row's length is `n`.
"""

import itertools
import operator

import ml_dtypes
import numpy as np

from ..oracle import fragments
from ..oracle.elementwise import loaded
from ..oracle.values import Expected, each, leaves
from .compiler import cuda
from .kernels import define
from .samples import compose, compose_packed, first, last, samples, seeded
from .slots import SLOT, column, keep, numba_type

NAMES = {f.py_func.__name__: f for f in (compose, compose_packed, first, last)}
NAMES |= {"np": np, "ml_dtypes": ml_dtypes, "operator": operator}


def lengths_for(size, count, shortest=0):
    """Full, empty and ragged rows. The first are full or nearly, since their samples show most."""
    edges = [size, size - 1, size // 2 + 1, 1, size, 0, 2, size // 2]
    return np.clip([*edges, *seeded("lengths", size).integers(0, size + 1, count)][:count], shortest, size)


def untouched(shape, dtype):
    """An array whose bytes show a stray store."""
    dtype = np.dtype(dtype)
    return np.full((*shape[:-1], shape[-1] * dtype.itemsize), 0xA5, np.uint8).view(dtype)


class RowKernel:
    """With `blocks`, the grid has that many, and groups loop over the rows."""

    def __init__(self, layout, count=19, shortest=0, blocks=None, **jit_options):
        self.layout, self.shape, self.blocks = layout, (count, layout.size), blocks
        self.lengths = lengths_for(layout.size, count, shortest)
        self.jit_options, self.inputs, self.results = jit_options, {}, []
        self.model = {"rows": fragments.Layout(*self.shape), "n": self.lengths[:, None], **NAMES}

    def samples(self, dtype, seed=0):
        return samples(dtype, self.shape, seed)

    def scalars(self, dtype, seed=0):
        return samples(dtype, (self.shape[0], 8), seed)[:, 0].copy()

    def flags(self, seed, shares=(0, 0.05, 0.5, 0.9, 1)):
        rng = seeded("flags", self.shape, seed)
        return rng.random(self.shape) < rng.choice(shares, (self.shape[0], 1))

    def heads(self):
        """Few in a long row, since the oracle scans a whole row for each."""
        return self.flags("heads", np.minimum([0, 0.1, 0.3, 0.9], np.array([0, 2, 8, 40]) / self.shape[1]))

    def given(self, **arrays):
        for name, array in arrays.items():
            self.inputs[name] = array = np.ascontiguousarray(array)
            self.model[name] = (
                fragments.Fragment(loaded(array), self.lengths) if array.ndim == 2 else array[:, None]
            )

    def expected(self, text):
        return eval(text, dict(self.model))

    def add(self, *texts):
        self.results += [(text, self.expected(text)) for text in texts]

    def add_like(self, text, meaning):
        """For an expression that the oracle cannot evaluate."""
        self.results.append((text, self.expected(meaning)))

    def run(self, device, target="sm_90"):
        """(text, the oracle's result, the kernel's) for each fragment and scalar."""
        count, threads = self.shape[0], self.layout.threads * self.layout.blocks
        wanted = [(text, leaf) for text, result in self.results for leaf in leaves(result)]
        outputs = {
            f"out{number}": untouched(self.shape, leaf.dtype)
            for number, (_, leaf) in enumerate(wanted)
            if isinstance(leaf, fragments.Fragment)
        }
        slots = untouched((count, threads, len(wanted)), SLOT)
        grid, block = self.layout.launch(count)
        kernel = cuda.jit(self._function([leaf for _, leaf in wanted], outputs), **self.jit_options)
        arrays = [*self.inputs.values(), *outputs.values()]
        device(kernel, target)[self.blocks or grid, block](self.lengths, slots.ravel(), *arrays)
        return [
            (text, leaf, outputs.get(f"out{number}", column(slots, number, leaf.dtype)))
            for number, (text, leaf) in enumerate(wanted)
        ]

    def check(self, device, target="sm_90"):
        assert self.results
        complaints = [
            f"{text}: {complaint}"
            for text, want, got in self.run(device, target)
            if (complaint := _complaint(want, got))
        ]
        assert not complaints, "\n".join([f"{self.layout}, {target}, lengths {self.lengths}", *complaints])

    def _function(self, wanted, outputs):
        numbers, lines = itertools.count(), ["n = lengths[r]"]
        for name, array in self.inputs.items():
            lines.append(f"{name} = rows.load({name}_[r, :n])" if array.ndim == 2 else f"{name} = {name}_[r]")
        kept = []
        for text, result in self.results:
            names = each(lambda _: f"result{next(numbers)}", result)
            lines.append(str(names).replace("'", "") + f" = {text}")
            for name in leaves(names):
                if (out := name.replace("result", "out")) in outputs:
                    lines.append(f"rows.store({out}[r, : len({name})], {name})")
                # A store converts, so a fragment's type is checked with a scalar of it.
                kept.append(f"{name}.dtype.type(0), " if out in outputs else f"{name}, ")
        kinds = {}
        for at in range(0, len(kept), 24):
            kinds[f"TYPES{at}"] = numba_type(tuple(wanted[at : at + 24]))
            thread = f"(r * rows.threads * rows.blocks + rows.rank()) * {len(kept)}"
            lines.append(f"keep(slots, {thread}, {at}, TYPES{at}, ({''.join(kept[at : at + 24])}))")
        parameters = ", ".join(["lengths", "slots", *(f"{name}_" for name in self.inputs), *outputs])
        opening = ["r = rows.index()", "if r < len(lengths):"]
        if self.blocks:
            opening = ["for r in range(rows.index(), len(lengths), rows.count()):"]
        body = [*opening, *("    " + line for line in lines)]
        source = "\n    ".join([f"def kernel({parameters}):", *body])
        return define(source, rows=self.layout, keep=keep, **kinds, **NAMES)


def _complaint(want, got):
    if not isinstance(want, fragments.Fragment):
        want = want if isinstance(want, Expected) else Expected(want)
        values = np.broadcast_to(want.values, got.shape)
        return Expected(values, want.defined, want.keeps_nan_bits, want.tolerance).complaint(got)
    if got[~want.present].tobytes() != untouched(got.shape, got.dtype)[~want.present].tobytes():
        return "stored past the length"
    return (want.promise or Expected(want.values)).complaint(got, want.present)
