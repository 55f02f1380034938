"""A hash of a program's code, which is the same in every process where the code is the same."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.types import Function
from ..intrinsics.device_call import DeviceCall
from .program import Block, Operator, Routine
from .values import Value, form_of, members


def digest_of(routine: Routine, of_device_function: Callable[[Any], str]) -> str:
    """Returns a hash of a routine. `of_device_function` gives the hash of a user's device function."""
    digest, numbers = hashlib.sha256(), dict[Any, int]()

    def add(thing: Any) -> None:
        contents: Any = ()
        if isinstance(thing, Value | Block):
            text = repr((numbers.setdefault(thing, len(numbers)), getattr(thing, "kind", None)))
        elif isinstance(thing, Routine):
            blocks = (
                (own, (*own.parameters,), (*own.steps,), own.targets, own.operands) for own in thing.blocks()
            )
            parameters = tuple(own for own in thing.parameters if isinstance(own, Value | tuple))
            text, contents = "routine", (parameters, *blocks, thing.last, thing.result)
        elif isinstance(thing, Function) and isinstance(thing.python, Operator):
            text, contents = "operator", thing.python.routines.values()
        elif isinstance(thing, Function):
            text = of_device_function(thing.python)
        elif isinstance(thing, np.ndarray | np.generic):
            text = f"{thing.dtype}{thing.shape}{thing.tobytes().hex()}"
        elif isinstance(thing, DeviceCall) or callable(thing):
            text = (
                thing.name
                if isinstance(thing, DeviceCall)
                else f"{getattr(thing, '__module__', '')}.{thing.__name__}"
            )
        elif (contents := members(thing)) is not None:
            text = repr(form_of(thing))
        else:
            text = repr(thing)
        digest.update(f"{len(text)}:{text}(".encode(errors="surrogatepass"))
        for member in contents or ():
            add(member)
        digest.update(b")")

    add(routine)
    return digest.hexdigest()
