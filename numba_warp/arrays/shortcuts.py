"""Repeats a `rowwise` function's launch for torch tensors like those of an earlier call.

A model makes the same small calls again and again, and most of their time on the host would go into checks
whose answers are known.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .gpus import RealGpu
from .kernels import Launch
from .libraries import Torch

_MOST_KEPT = 1024
_CONSTANTS = (int, bool, str, type(None))


class Shortcut(NamedTuple):
    """All that is needed to launch a kernel again, for other tensors of the same shapes and types."""

    gpu: RealGpu
    launch: Launch
    #: The kernel's words after the addresses.
    words: Sequence[int]
    #: The positions of the tensors among the call's arguments, in the order that the kernel takes them.
    positions: Sequence[int]
    #: Each allocates one result.
    allocators: Sequence[Callable[[], Any]]
    #: Puts the results into the form that the function returns.
    nest: Callable[[list[Any]], Any]
    #: Tells whether the globals and closures of the function are unchanged.
    is_current: Callable[[], bool]

    def __call__(self, arguments: Sequence[Any]) -> Any:
        results = [allocate() for allocate in self.allocators]
        addresses = [arguments[at].data_ptr() for at in self.positions] + [
            each.data_ptr() for each in results
        ]
        self.gpu.launch_at(self.launch, Torch.stream_of(self.gpu.ordinal), addresses, self.words)
        return self.nest(results)


class Shortcuts(dict[Any, Shortcut]):
    """A function's shortcuts, by the keys that `key_of` gives. It forgets them all when it is full."""

    def keep(self, key: Any, shortcut: Shortcut) -> None:
        if len(self) > _MOST_KEPT:
            self.clear()
        self[key] = shortcut


def key_of(arguments: Sequence[Any], *others: Any) -> tuple[Any, ...] | None:
    """Returns all that a call's checks and launch depend on, or None if it can have no shortcut."""
    if (torch := sys.modules.get("torch")) is None:
        return None
    key = [*others]
    for each in arguments:
        if isinstance(each, torch.Tensor):
            if (
                each.layout is not torch.strided
                or each.is_neg()
                or (each.requires_grad and torch.is_grad_enabled())
            ):
                return None
            if not each.is_cuda or each.data_ptr() % (dtype := each.dtype).itemsize:
                return None
            key.append((dtype, each.shape, each.stride(), each.get_device()))
        elif type(each) is float:
            key.append((each.hex(),))  # 0.0 and -0.0 would compare equal.
        elif type(each) in _CONSTANTS:
            key.append((type(each), each))
        else:
            return None
    return tuple(key)
