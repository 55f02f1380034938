"""Compiling for a GPU that is not there, without a trace in the user's dispatchers."""

from __future__ import annotations

import contextlib
import threading
import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

from .base import Backend

JitOptions = dict[str, Any]

# For each device function, what it was compiled to under each variant of the options.
_private_overloads: weakref.WeakKeyDictionary[Any, dict[Hashable, Any]] = weakref.WeakKeyDictionary()


@contextlib.contextmanager
def replaced(backend: Backend, owner: Any, name: str, replacement: Callable[..., Any]) -> Iterator[None]:
    """Replaces a function for the calling thread alone. The compiler's lock orders the swaps."""
    with backend.module("core.compiler_lock").global_compiler_lock:
        original, thread = getattr(owner, name), threading.get_ident()

        def choose(*args: Any, **kwargs: Any) -> Any:
            return (replacement if threading.get_ident() == thread else original)(*args, **kwargs)

        setattr(owner, name, choose)
        try:
            yield
        finally:
            setattr(owner, name, original)


def with_lines(options: JitOptions, lines: bool) -> JitOptions:
    return {**options, "lineinfo": True} if lines and not options.get("debug") else dict(options)


@contextlib.contextmanager
def kept_apart(
    backend: Backend, methods: Sequence[str], variant: Hashable, adapt: Callable[[JitOptions], JitOptions]
) -> Iterator[None]:
    """Device functions that one of the dispatchers' `methods` compiles get adapted options, for a while."""
    borrowed: dict[Any, tuple[Any, JitOptions]] = {}

    def privately(compile_function: Callable[..., Any]) -> Callable[..., Any]:
        def compile_privately(function: Any, *args: Any, **kwargs: Any) -> Any:
            if function not in borrowed:
                borrowed[function] = function.overloads, function.targetoptions
                variants = _private_overloads.setdefault(function, {})
                function.overloads = variants.setdefault(variant, type(function.overloads)())
                function.targetoptions = adapt(function.targetoptions)
            return compile_function(function, *args, **kwargs)

        return compile_privately

    cls = backend.dispatcher_class
    with contextlib.ExitStack() as stack:  # Through `replaced`, it holds the compiler's lock to the end.
        for method in methods:
            stack.enter_context(replaced(backend, cls, method, privately(getattr(cls, method))))
        try:
            yield
        finally:
            for function, (overloads, options) in borrowed.items():
                function.overloads, function.targetoptions = overloads, options
