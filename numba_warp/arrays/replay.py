"""Records the allocations and launches of a call, and repeats them for later calls of the same kind.

Working out the levels of a reduction takes the host longer than the GPU needs to read a large array.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..translator.guards import Guards
from .devices import Device
from .kernels import Launch
from .views import Shape, View, dense_strides

T = TypeVar("T")
_MOST_KEPT = 1024


class _Step(NamedTuple):
    launch: Launch
    #: The owner of each is the number of an array, and its address is an offset from that array's.
    views: Sequence[View]
    numbers: Sequence[int]


class _Recording(Device):
    """Stands in for a device while a function runs, and notes its allocations and launches for later."""

    def __init__(self, device: Device, function: Callable[..., Any], arguments: Sequence[Any]) -> None:
        self.caller, self.gpu = device.caller, device.gpu
        self.guards: list[Guards] = []
        self._given = len(arguments)
        self._temporaries: list[tuple[Shape, np.dtype[Any], str]] = []
        self._steps: list[_Step] = []
        stand_ins = (
            own._replace(owner=at, address=0) if type(own) is View else own
            for at, own in enumerate(arguments)
        )
        self.returned = function(self, *stand_ins)

    def empty(self, shape: Shape, dtype: np.dtype[Any], order: str = "C") -> View:
        number = self._given + len(self._temporaries)
        self._temporaries.append((shape, dtype, order))
        return View(number, 0, dtype, shape, dense_strides(shape, dtype.itemsize, order))

    def launch(self, launch: Launch, views: Sequence[View], numbers: Sequence[int]) -> None:
        self._steps.append(_Step(launch, views, numbers))

    def rely_on(self, guards: Guards) -> None:
        self.guards.append(guards)

    def play(self, device: Device, arguments: Sequence[Any]) -> None:
        """Makes the recorded allocations and launches, for the views among these `arguments`."""
        arrays = [*arguments, *[device.empty(*own) for own in self._temporaries]]
        for launch, views, numbers in self._steps:
            placed = [
                View(arrays[own.owner].owner, arrays[own.owner].address + own.address, *own[2:])
                for own in views
            ]
            device.launch(launch, placed, numbers)


_recordings: dict[Any, _Recording] = {}


def replayed(device: Device, function: Callable[..., T], *arguments: Any) -> T:
    """Does what `function(device, *arguments)` would, and returns what that returned when it was recorded.

    An argument is a clean `View`, a number, or a `Constant`. The function must not depend on the addresses.
    """
    kinds = [own[2:] if type(own) is View else _exactly(own) for own in arguments]
    key = function, device.gpu, *kinds
    recording = _recordings.get(key)
    if recording is None or not all(guards.hold() for guards in recording.guards):
        if len(_recordings) > _MOST_KEPT:
            _recordings.clear()
        recording = _recordings[key] = _Recording(device, function, arguments)
    recording.play(device, arguments)
    return recording.returned


def _exactly(argument: Any) -> Any:
    """Returns a key that tells apart numbers that compare equal, such as 0.0, -0.0 and 0."""
    return (type(argument), repr(argument)) if isinstance(argument, int | float | np.generic) else argument
