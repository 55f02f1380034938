"""Turns a definition into something that kernels call."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from numba import cuda

from ..compat import frontend
from ..compat.backend import call_location, current_codegen
from ..core.errors import Misuse
from ..emit import Emitter
from ..emit.calls import Build, lower_inline, lower_shared
from .arguments import Argument


class Lowering(NamedTuple):
    """A definition's answer: the Numba type of the result, and how to emit its scalars."""

    result: Any
    build: Build
    # Users' functions report exceptions to the function that calls them, so their callers stay in it.
    inline: bool = False


class DeviceCall:
    """`define` runs while Numba types a call, with an `Argument` for each of its parameters."""

    def __init__(self, name: str, define: Callable[..., Lowering]) -> None:
        self._name, self._define = name, define

    @functools.cached_property
    def _signature(self) -> inspect.Signature:
        return inspect.signature(self._define)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if cuda.config.ENABLE_CUDASIM:
            raise RuntimeError(
                f"{self._name} cannot run on Numba's simulator, which has no warps: unset "
                "NUMBA_ENABLE_CUDASIM and launch with numba_warp.emulate(kernel)[grid, block](...)."
            )
        raise TypeError(
            f"{self._name} is device code: call it inside a @cuda.jit kernel, and launch that on a GPU or "
            "with numba_warp.emulate(kernel)[grid, block](...)."
        )

    @contextlib.contextmanager
    def _reported(self, location: Any) -> Iterator[None]:
        try:
            yield
        except Misuse as misuse:
            raise frontend.typing_error(f"{self._name}: {misuse}", location) from None

    def _bind(self, args: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
        """Types by parameter name, in the order that their values will come."""
        try:
            self._signature.bind(*args, **keywords)
        except TypeError as error:
            parameters = [p.replace(annotation=p.empty) for p in self._signature.parameters.values()]
            raise Misuse(f"{error}; the call is {self._name}{inspect.Signature(parameters)}") from None
        return dict(zip(self._signature.parameters, args, strict=False)) | dict(keywords)

    def _type_call(self, args: Sequence[Any], keywords: Mapping[str, Any]) -> frontend.TypedCall:
        codegen, location = current_codegen(), call_location()
        with self._reported(location):
            given = self._bind(args, keywords)
            parameters = self._signature.parameters.items()
            lowering = self._define(**{n: Argument(n, given.get(n), p.default) for n, p in parameters})

        def generate(context: Any, builder: Any, values: Sequence[Any]) -> Any:
            arguments = dict(zip(given, values, strict=True))
            e = Emitter(context, builder, arguments, codegen)
            with self._reported(location):
                if lowering.inline:
                    return lower_inline(e, lowering.build, lowering.result)
                return lower_shared(e, lowering.build, lowering.result, key=(self, *given.items()))

        return frontend.TypedCall(lowering.result, generate)


class _DeviceFunction(DeviceCall):
    def __init__(self, define: Callable[..., Lowering]) -> None:
        super().__init__(define.__name__, define)
        functools.update_wrapper(self, define)

    def __repr__(self) -> str:
        return f"numba_warp.{self._name}"

    def __reduce__(self) -> str:
        return self._name


def device_function(define: Callable[..., Lowering]) -> Callable[..., Any]:
    return _DeviceFunction(define)


frontend.register_callable(DeviceCall, DeviceCall._type_call)
