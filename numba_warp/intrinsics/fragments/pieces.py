"""The steps of a scan whose row is too long for a layout, and so is cut into pieces.

Each piece is a subtree of the row's tree. One launch finds the *state* of each piece, a scan of those states
gives each piece its carry, and a last launch scans each piece from its carry. A state is a tuple of scalars
that holds all that the tree knows of a node, so the results have the bits of one long fragment.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...algorithms.fragments.fold import Elements
from ...algorithms.fragments.scan import TreeScan, scan_from_carry, scan_row, state_of_row
from ...algorithms.fragments.thread_slice import Row, ThreadSlice
from ...algorithms.scan_call import Initial, ScanOptions
from ...algorithms.terms import states_of
from ...core.fragments import FragmentType
from ...core.types import map_members
from ...emit import Reg, Registers, convert_value
from ...ops import Flipped, Operator
from ...ops.adapters import States
from ...ops.rules import Options
from ..operators import checked_combination
from .tracing import Trace, Traced


class PieceScan:
    """One kind of scan. `like` is a traced element, or a tuple of them, in the type of the results."""

    def __init__(
        self,
        trace: Trace,
        like: Any,
        op: Any,
        has_heads: bool,
        exclusive: bool,
        reverse: bool,
        propagate_nan: bool,
    ) -> None:
        self._trace, self._element = trace, trace.typed(like).kind
        options = Options(self._element if isinstance(op, str) else None, propagate_nan)
        self._ops = checked_combination(trace, op, self._element, options).ops  # type: ignore[arg-type]
        no_elements: Any = Elements([], None)  # type: ignore[arg-type]
        self._scan = TreeScan(
            self._ops,
            no_elements,
            () if has_heads else None,
            ScanOptions(None, exclusive, reverse),
            is_piece=True,
        )
        # They combine in the order of the scan already, and a reverse scan of them will flip them again.
        self._state_ops: list[Operator] = [
            Flipped(States(own)) if reverse else States(own) for own in self._scan.node_ops
        ]
        self._state_types = [scalar for own in self._state_ops for scalar in own.state]

    def start(self, initial: Any) -> Any:
        """Returns the carry of the whole row, which is made from `initial` unless that is None."""
        if (e := self._trace.e) is None:
            return self._scalars(())
        if initial is None:
            return self._scalars([each for own in self._state_ops for each in own.neutral_state(e)])
        given = self._trace.typed(initial)
        values = convert_value(given.registers, given.kind, self._element, saturating=True)
        options = self._scan.options._replace(initial=Initial(self._ops, values))
        return self._scalars(states_of(self._scan._replace(options=options).root_carry(e)))

    def state_of(self, x: Any, heads: Any, is_first: Any) -> Any:
        """Returns the state of a piece. `is_first` tells whether it starts the row."""
        if self._trace.e is None:
            return self._scalars(())
        return self._scalars(state_of_row(self._thread, self._of_piece(x, heads, is_first)))

    def results(self, x: Any, heads: Any, is_first: Any, carry: Any) -> Any:
        """Returns the scan of a piece, given its carry."""
        kind = map_members(lambda own: FragmentType(self._trace.placement, own), self._element)  # type: ignore[arg-type]
        registers: Sequence[Reg] = ()
        if self._trace.e is not None:
            scan = self._of_piece(x, heads, is_first)
            registers = _flat_rows(
                scan_from_carry(self._thread, scan, self._trace.typed(carry).registers), scan
            )
        return self._trace.python_value(kind, iter(registers))

    def state_of_states(self, states: Any) -> Any:
        """Returns the state of a run of pieces, given a row for each scalar of their states."""
        if self._trace.e is None:
            return self._scalars(())
        _, total = scan_row(self._thread, self._of_states(states, None))
        return self._scalars(total)

    def carries(self, states: Any, carry: Any) -> Any:
        """Returns the carry of each of a run of pieces, given the run's own."""
        registers: Sequence[Reg] = ()
        if self._trace.e is not None:
            scan = self._of_states(states, Initial(self._state_ops, self._trace.typed(carry).registers))
            registers = _flat_rows(scan_row(self._thread, scan)[0], scan)
        return self._trace.python_value(self._trace.typed(states).kind, iter(registers))

    @property
    def _thread(self) -> ThreadSlice:
        assert self._trace.e is not None
        return ThreadSlice(self._trace.e, self._trace.placement)

    def _scalars(self, registers: Sequence[Reg]) -> tuple[Traced, ...]:
        return tuple(
            Traced(self._trace, own, tuple(registers[i : i + 1])) for i, own in enumerate(self._state_types)
        )

    def _of_piece(self, x: Any, heads: Any, is_first: Any) -> TreeScan:
        scan = self._scan._replace(elements=_elements(x if isinstance(x, tuple) else (x,)))
        if heads is None:
            return scan
        starts_row = is_first.registers[0].ne(0) & self._thread.first.eq(0)
        return scan._replace(heads=Row.from_flat(heads.registers).items).without_head_on(starts_row)

    def _of_states(self, states: Any, carry: Initial | None) -> TreeScan:
        options = ScanOptions(carry, exclusive=True, reverse=self._scan.options.reverse, total=True)
        return TreeScan(self._state_ops, _elements(states), None, options)


def _elements(rows: Sequence[Any]) -> Elements:
    held = [Row.from_flat(row.registers) for row in rows]
    columns = [
        [item.resize(row.kind.dtype) if row.kind.is_narrow else item for item in own.items]
        for row, own in zip(rows, held, strict=True)
    ]
    return Elements([*zip(*columns, strict=True)], held[0].length)


def _flat_rows(results: Sequence[Registers], scan: TreeScan) -> Registers:
    """Returns the registers of a row for each scalar of the items' `results`."""
    return tuple(
        each for column in zip(*results, strict=True) for each in Row(column, scan.elements.length).flat
    )
