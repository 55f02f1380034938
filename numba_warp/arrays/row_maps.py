"""`RowMap`, which applies a function to each row of some views, and keeps a plan for each kind of call."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any

from .devices import Device
from .gpus import Gpu
from .plans import MOST_PLANS, Form, Plan
from .programs import Constant, RowFunction
from .views import View


class RowMap:
    """A function of one row, with the plans that have been made for its calls."""

    def __init__(
        self, function: Callable[..., Any], name: str, fastmath: bool = False, cache: bool = False
    ) -> None:
        self._function, self._planning = RowFunction(function, name, fastmath, cache), threading.RLock()
        # The positions of the numbers that matter, and a plan for each combination of their values.
        self._plans: dict[Any, tuple[list[int], dict[Any, Plan]]] = {}

    def plan(self, gpu: Gpu, form: Form, arguments: Sequence[Any], axis: int) -> Plan:
        """Returns the plan for a call. It makes a new one if none fits, or if a global has changed."""
        key = (
            gpu,
            form,
            axis,
            *[
                own[2:] if type(own) is View else own if type(own) is Constant else type(own)
                for own in arguments
            ],
        )
        if found := self._plans.get(key):
            sensitive, plans = found
            plan = plans.get(tuple([arguments[at] for at in sensitive]) if sensitive else ())
            if plan is not None and plan.program.guards.hold():
                return plan
        with self._planning:
            plan = Plan(self._function, gpu, form, arguments, axis)
            if len(self._plans) > MOST_PLANS:
                self._plans.clear()
            if not found or found[0] != plan.sensitive or len(found[1]) > MOST_PLANS:
                found = self._plans[key] = plan.sensitive, {}
            found[1][tuple(arguments[at] for at in found[0])] = plan
        return plan

    def apply(
        self,
        device: Device,
        arguments: Sequence[Any],
        outputs: Sequence[View],
        per_row: Sequence[int] = (),
        is_in_place: bool = False,
    ) -> None:
        """Applies the function along the last axis of the arguments, and fills the `outputs`.

        Those must overlap no argument, unless `is_in_place` is true and they do so row for row.
        """
        self._along_last_axes(device, arguments, per_row).run(device, arguments, outputs, is_in_place)

    def dtypes(self, device: Device, arguments: Sequence[Any], per_row: Sequence[int] = ()) -> list[Any]:
        """Returns the types in which `apply` computes the results."""
        return self._along_last_axes(device, arguments, per_row).dtypes

    def _along_last_axes(self, device: Device, arguments: Sequence[Any], per_row: Sequence[int]) -> Plan:
        plan = self.plan(device.gpu, Form((), frozenset(per_row)), arguments, -1)
        device.rely_on(plan.program.guards)
        return plan
