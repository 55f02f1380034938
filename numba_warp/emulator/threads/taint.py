"""Follows values that a shuffle read from an absent lane, until one of them matters.

Reading such a value is legal and common: a reduction by `shfl_down_sync` leaves garbage in lanes that
nobody looks at. It becomes a fault when it is stored, used as an address, or decides whether something
with an effect is done.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from ..faults import Fault, Related, Site
from ..geometry import WARP
from ..ptx.program import Instruction, Operand, Values, register_numbers, spread
from .registers import CLEAN, LockstepGroup, reader
from .state import BatchState


def new_taint(state: BatchState, site: Site, absent: Values, source_lanes: Values) -> Values:
    if site not in state.bad_shuffles:
        state.bad_shuffles.append(site)
    origin = state.bad_shuffles.index(site) + 1
    return np.where(absent, origin * WARP + source_lanes, 0).astype(CLEAN.dtype)


def taint_of(group: LockstepGroup, *operands: Operand | None) -> Values:
    if not group.state.bad_shuffles:
        return CLEAN
    taints = [group[~number] for number in register_numbers(operands)]
    dirty = [taint for taint in taints if taint is not CLEAN]
    return functools.reduce(np.maximum, dirty) if dirty else CLEAN


def set_taint(group: LockstepGroup, operands: tuple[Operand, ...], taint: Values) -> None:
    if group.state.bad_shuffles:
        taint = taint if taint is CLEAN or taint.any() else CLEAN
        for number in register_numbers(operands):
            group[~number] = taint


def require_clean(group: LockstepGroup, use: str, *operands: Operand | None) -> None:
    taint = taint_of(group, *operands)
    if taint is CLEAN or not taint.any():
        return
    first = np.flatnonzero(spread(taint, group.threads.size))[0]
    origin, lane = divmod(int(taint[first % taint.size]), WARP)
    raise Fault(
        group.threads[first],
        f"{use} a value that was shuffled from lane {lane}, which took no part in that shuffle: "
        "it is outside the mask, has exited or does not exist.",
        Related("shuffled at", group.state.bad_shuffles[origin - 1]),
    )


def propagation(instruction: Instruction) -> Callable[[LockstepGroup], None]:
    """Taints the results of an arithmetic instruction. It must run before the instruction does."""
    rule = _RULES.get(instruction.name, _from_any_source)
    guard = instruction.guard
    enabled = reader(guard, "pred") if guard else None

    def propagate(group: LockstepGroup) -> None:
        taint = taint_of(group, *instruction.sources)
        if taint is not CLEAN:
            taint = rule(group, instruction, taint)
        if enabled is None:
            set_taint(group, instruction.results, taint)
            return
        for result in instruction.results:
            kept = np.where(enabled(group), taint, taint_of(group, result))
            set_taint(group, (result,), np.maximum(kept, taint_of(group, guard)))

    return propagate


def _from_any_source(group: LockstepGroup, instruction: Instruction, taint: Values) -> Values:
    return taint


def _from_selected(group: LockstepGroup, instruction: Instruction, taint: Values) -> Values:
    first, second, condition = instruction.sources
    chosen = np.where(reader(condition, "pred")(group), taint_of(group, first), taint_of(group, second))
    return np.maximum(chosen, taint_of(group, condition))


def _unless_absorbed(group: LockstepGroup, instruction: Instruction, taint: Values) -> Values:
    """A clean 0 decides an `and` or an integer product, and clean ones decide an `or`."""
    kind = instruction.opcode.rpartition(".")[2]
    if "f" in kind:
        return taint
    for source in instruction.sources:
        values = reader(source, kind)(group)
        decides = (~values if instruction.name == "or" else values) == 0
        taint = np.where(decides & (taint_of(group, source) == 0), CLEAN, taint)
    return taint


_RULES = {"selp": _from_selected, "and": _unless_absorbed, "or": _unless_absorbed, "mul": _unless_absorbed}
