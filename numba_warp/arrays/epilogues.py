"""Runs a function's epilogue one run of elements at a time, from loading its weights to storing its results.

If every step took the whole row, a block's warps would all load, then all compute, and then all store. Run by
run, those three overlap. That matters most when a multiprocessor has room for only one row.
"""

from __future__ import annotations

import dataclasses
import functools
import operator
from collections.abc import Mapping, Sequence

from ..algorithms.fragments.casts import from_stored, to_stored
from ..algorithms.fragments.thread_slice import Row, ThreadSlice
from ..algorithms.fragments.transfer import Runs
from ..core.fragments import FragmentType
from ..core.layouts import Placement
from ..core.scalars import INT32, UINT32
from ..emit import Reg, Registers
from ..intrinsics.fragments.tracing import Trace, Traced
from ..intrinsics.unpacking import unpacked
from ..translator.emission import Emission
from ..translator.epilogues import Epilogue
from ..translator.values import Value

# A multiprocessor holds several rows up to this size, and so overlaps their work without help.
_LONGEST_UNSTREAMED = 8192
# With fewer runs than this in a thread, the extra registers cost more than the overlap saves.
_FEWEST_RUNS = 8


def gains_from_streaming(placement: Placement) -> bool:
    return placement.size > _LONGEST_UNSTREAMED and placement.loads >= _FEWEST_RUNS


class StreamedEpilogue:
    """An epilogue, with the contiguous arrays that hold its `weights` and take its outputs.

    Making one emits the checks of those arrays, so make it before the rest of the function is emitted.
    """

    def __init__(
        self, trace: Trace, epilogue: Epilogue, weights: Mapping[Value, Traced], targets: Sequence[Traced]
    ) -> None:
        assert trace.e is not None
        self._e, self._trace, self.epilogue = trace.e, trace, epilogue
        self._thread = ThreadSlice(trace.e, trace.placement)
        self._weights = {value: Runs(self._thread, own.as_array()) for value, own in weights.items()}
        self._targets = [Runs(self._thread, own.as_array()) for own in targets]
        self._length = self._targets[0].length.resize(INT32)
        self._arrays_allow = self._check_arrays()

    def _check_arrays(self) -> Reg:
        """Tells whether the arrays are aligned, and have one length that ends where a warp's elements do."""
        arrays, placement = [*self._targets, *self._weights.values()], self._trace.placement
        length, *others = (own.length for own in arrays)
        fits = (length <= placement.size) & (length % placement.per_warp).eq(0)
        allow = functools.reduce(
            operator.and_, [*map(Runs.is_aligned, arrays), *map(length.eq, others)], fits
        )
        # LLVM would move the checks to their use. Here they are free, since the thread waits for its row.
        return self._e.asm("mov.b32 $0, $1;", [UINT32], [allow.resize(UINT32)], sync=True)[0].ne(0)

    def is_possible(self, inputs: Mapping[Value, Traced]) -> Reg:
        """Tells whether `emit` may run. The answer is the same for all threads of a group."""
        lengths = (own.length for own in self._rows(inputs).values())
        return functools.reduce(operator.and_, map(self._length.eq, lengths), self._arrays_allow)

    def _rows(self, inputs: Mapping[Value, Traced]) -> dict[Value, Row]:
        held = {value: own for value, own in inputs.items() if value.is_row and value not in self._weights}
        return {value: Row.from_flat(unpacked(own.kind, own.registers)) for value, own in held.items()}

    def emit(self, emission: Emission, inputs: Mapping[Value, Traced]) -> Registers:
        """Computes and stores the outputs. Each warp has either no padding, or nothing but padding."""
        placement = self._trace.placement
        with self._e.when(self._thread.is_full(self._length), likely=True):
            rows, loaded = self._rows(inputs), [self._read_weights(0)]
            for load in range(placement.loads):
                if load + 1 < placement.loads:  # The assembler cannot move this load above a store by itself.
                    loaded.append(self._read_weights(load + 1))
                run = slice(load * placement.run, (load + 1) * placement.run)
                items = {value: own.items[run] for value, own in rows.items()}
                items |= {value: from_stored(own, own[0].dtype) for value, own in loaded[load].items()}
                made = emission.run_steps(self.epilogue.steps, {**inputs, **self._as_rows(items)})
                for value, target in zip(self.epilogue.outputs, self._targets, strict=True):
                    target.write(load, to_stored(Row.from_flat(made[value].registers).items, target.dtype))
        return ()

    def _read_weights(self, load: int) -> dict[Value, Registers]:
        return {value: own.read(load) for value, own in self._weights.items()}

    def _as_rows(self, items: Mapping[Value, Registers]) -> dict[Value, Traced]:
        """Presents one run of each row as a shorter row, which has no padding."""
        whole = self._trace.placement
        part = whole._replace(size=whole.capacity // whole.loads, loads=1)
        rows, length = {}, self._e.const(INT32, part.size)
        for value, own in items.items():
            assert isinstance(value.kind, FragmentType)
            kind = dataclasses.replace(value.kind, placement=part)
            rows[value] = Traced(self._trace, kind, Row(own, length).flat)
        return rows
