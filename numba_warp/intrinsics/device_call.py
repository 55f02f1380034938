"""Device calls. Each has a public signature, and a definition that checks a call and emits its code."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar, cast

from ..core.errors import Misuse
from ..core.types import Function, Type, members_of
from ..emit import Emitter, Registers, registers_in
from .arguments import Argument
from .unpacking import is_packed, unpacked_type, with_unpacked

_VARIADIC = "args["
Declared = TypeVar("Declared", bound=Callable[..., Any])


class Lowering(NamedTuple):
    """What a definition returns: the result's type, and a function that emits the result's registers."""

    result: Type
    build: Callable[[Emitter], Any]
    #: Whether to emit it in the calling function, as is needed to pass on a user's function's exceptions.
    inline: bool = False

    def emit(self, e: Emitter) -> Registers:
        return tuple(registers_in(self.build(e)))


class Compiler(Protocol):
    def result_type(self, function: Function, arguments: Sequence[Type]) -> Type | None:
        """Returns the type of a function's result, or None if it does not take these arguments."""


class Call:
    """One call in a kernel. It has an `Argument` as an attribute for each parameter."""

    def __init__(self, compiler: Compiler, arguments: Mapping[str, Argument]) -> None:
        self.compiler, self._arguments = compiler, arguments

    def __getattr__(self, parameter: str) -> Argument:
        return self._arguments[parameter]

    @property
    def variadic(self) -> list[Argument]:
        """The arguments that went to `*args`."""
        return [argument for name, argument in self._arguments.items() if name.startswith(_VARIADIC)]

    @property
    def types(self) -> list[Type]:
        """The types of all the arguments, with their tuples opened."""
        return [kind for argument in self._arguments.values() for kind in members_of(argument.type)]


Definition = Callable[[Call], Lowering]


class DeviceCall:
    """Something that kernels call. Its `definition` runs when a call is typed, and when it is lowered."""

    definition: Definition

    def __init__(self, name: str, declaration: Callable[..., Any]) -> None:
        self.name, self._declaration = name, declaration

    @functools.cached_property
    def _signature(self) -> inspect.Signature:
        parameters = inspect.signature(self._declaration).parameters.values()
        return inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters])

    def refuse_on_host(self) -> Any:
        if getattr(getattr(sys.modules.get("numba.cuda"), "config", None), "ENABLE_CUDASIM", False):
            raise RuntimeError(
                f"{self.name} cannot run on Numba's simulator, which has no warps: unset "
                "NUMBA_ENABLE_CUDASIM and launch with numba_warp.emulate(kernel)[grid, block](...)."
            )
        raise TypeError(
            f"{self.name} is device code: call it inside a @cuda.jit kernel, and launch that on a GPU or "
            "with numba_warp.emulate(kernel)[grid, block](...)."
        )

    def bind(self, args: Sequence[Type], keywords: Mapping[str, Type]) -> dict[str, Type]:
        """Returns the arguments' types by parameter name, in the order in which they were passed."""
        try:
            self._signature.bind(*args, **keywords)
        except TypeError as error:
            shown = str(self._signature).replace("(self, ", "(").replace("(self", "(")
            raise Misuse(f"{error}; the call is {self.name}{shown}") from None
        named = [n for n, p in self._signature.parameters.items() if p.kind is p.POSITIONAL_OR_KEYWORD]
        names = [*named, *(f"{_VARIADIC}{i}]" for i in range(len(args) - len(named)))]
        return dict(zip(names, args, strict=False)) | dict(keywords)

    def lower(self, compiler: Compiler, given: Mapping[str, Type]) -> Lowering:
        arguments = {n: Argument(n, default=p.default) for n, p in self._signature.parameters.items()}
        arguments |= {name: Argument(name, unpacked_type(kind)) for name, kind in given.items()}
        lowering = self.definition(Call(compiler, arguments))
        if packed := {name: kind for name, kind in given.items() if is_packed(kind)}:
            return lowering._replace(build=lambda e: lowering.build(with_unpacked(e, packed)))
        return lowering


class _DeviceFunction(DeviceCall):
    def __init__(self, declaration: Callable[..., Any]) -> None:
        super().__init__(declaration.__qualname__, declaration)
        functools.update_wrapper(self, declaration)
        self.__module__ = "numba_warp"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.refuse_on_host()

    def __get__(self, instance: Any, owner: type | None = None) -> _DeviceFunction:
        """Makes `help` and `inspect` treat this object as a function."""
        return self

    def __repr__(self) -> str:
        return f"numba_warp.{self.name}"

    def __reduce__(self) -> str:
        return self.name


def device_function(declaration: Declared) -> Declared:
    """Makes a device call of a function that has only a signature and a docstring. See `defines`."""
    return cast(Declared, _DeviceFunction(declaration))


def defines(function: Callable[..., Any]) -> Callable[[Definition], Definition]:
    """Makes the decorated function the definition of a device call."""

    def attach(definition: Definition) -> Definition:
        cast(DeviceCall, function).definition = definition
        return definition

    return attach
