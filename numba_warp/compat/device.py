"""Lets Numba compile device functions for a GPU that is not there."""

from __future__ import annotations

import contextlib
import threading
import types
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from ..core.targets import Target, TargetLike

# For each device function, what it was compiled to for each target and choice of line information.
_private_overloads: weakref.WeakKeyDictionary[Any, dict[tuple[Target, bool], Any]] = (
    weakref.WeakKeyDictionary()
)


@contextlib.contextmanager
def replaced(owner: Any, name: str, replacement: Callable[..., Any]) -> Iterator[None]:
    """Replaces a function for the calling thread alone. Numba's compiler lock orders the swaps."""
    from numba.cuda.core.compiler_lock import global_compiler_lock

    with global_compiler_lock:
        original, thread = getattr(owner, name), threading.get_ident()

        def choose(*args: Any, **kwargs: Any) -> Any:
            return (replacement if threading.get_ident() == thread else original)(*args, **kwargs)

        setattr(owner, name, choose)
        try:
            yield
        finally:
            setattr(owner, name, original)


@contextlib.contextmanager
def pretend_device(target: TargetLike | Target) -> Iterator[None]:
    """Numba compiles device functions as if the current GPU were `target`, and keeps them as usual."""
    from numba.cuda import dispatcher

    device = types.SimpleNamespace(compute_capability=Target.parse(target).cc)
    with replaced(dispatcher, "get_current_device", lambda: device):
        yield


@contextlib.contextmanager
def isolated_device(target: Target, lines: bool) -> Iterator[None]:
    """As `pretend_device`, but what gets compiled is kept apart from the user's dispatchers.

    With `lines`, device functions get line information whether or not they asked for it.
    """
    from numba.cuda.dispatcher import CUDADispatcher

    borrowed: dict[Any, tuple[Any, dict[str, Any]]] = {}

    def compile_privately(function: Any, *args: Any, **kwargs: Any) -> Any:
        if function not in borrowed:
            options = function.targetoptions
            borrowed[function] = function.overloads, options
            variants = _private_overloads.setdefault(function, {})
            function.overloads = variants.setdefault((target, lines), type(function.overloads)())
            if lines and not options.get("debug"):
                function.targetoptions = {**options, "lineinfo": True}
        return compile_device(function, *args, **kwargs)

    with pretend_device(target):
        compile_device = CUDADispatcher.compile_device
        try:
            with replaced(CUDADispatcher, "compile_device", compile_privately):
                yield
        finally:
            for function, (overloads, options) in borrowed.items():
                function.overloads, function.targetoptions = overloads, options
