"""`rowwise`, the decorator that turns a NumPy function of one row into a kernel for all rows."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, overload

import cloudpickle
import numpy as np

from ..core.errors import host_integer
from ..core.targets import Target
from ..toolchain import CompiledKernel
from ..translator.values import Value, map_leaves
from .batches import Rows
from .devices import Device
from .dtypes import is_real
from .gpus import Gpu, RealGpu
from .libraries import device_library, is_tensor, torch_library
from .outputs import Destination, readable
from .plans import Form, Plan, RowMap
from .programs import Constant
from .shortcuts import Shortcut, Shortcuts, key_of
from .views import View


@overload
def rowwise(
    function: Callable[..., Any], *, scalars: Iterable[str] = (), fastmath: bool = False, cache: bool = False
) -> Rowwise: ...
@overload
def rowwise(
    *, scalars: Iterable[str] = (), fastmath: bool = False, cache: bool = False
) -> Callable[[Callable[..., Any]], Rowwise]: ...
def rowwise(
    function: Callable[..., Any] | None = None,
    *,
    scalars: Iterable[str] = (),
    fastmath: bool = False,
    cache: bool = False,
) -> Any:
    """Turns a NumPy function of one row into a function that runs on all rows, in one GPU kernel.

    The result is called as `f(*arguments, axis=-1, out=None, **keywords)`. Each array is a batch of rows along
    `axis`, and its other dimensions broadcast. It returns what the plain function gives for each row, in the
    arrays of the library that it was given. `f.__wrapped__` is the plain function.

    Args:
        function: A plain Python function that returns a row, a number, or a tuple of those.
        scalars: The names of the parameters that get one number for each row, such as a label.
        fastmath: Whether float32 arithmetic may use the GPU's faster approximations.
        cache: Whether to keep compiled kernels on disk, for later processes.
    """
    names = (scalars,) if isinstance(scalars, str) else tuple(scalars)
    for name, flag in (("fastmath", fastmath), ("cache", cache)):
        if not isinstance(flag, bool | np.bool_):
            raise TypeError(f"rowwise: {name}={flag!r} must be True or False")
    decorate = functools.partial(Rowwise, scalars=names, fastmath=bool(fastmath), cache=bool(cache))
    return decorate if function is None else decorate(function)


rowwise.__module__ = "numba_warp"  # Pickles name it, and no module that may move.


class _Given(int):
    """Stands for the argument at this position of a call, while the call is matched to the parameters."""


class _Binding(NamedTuple):
    form: Form
    #: For each argument of the function, a `_Given` or its default.
    sources: list[Any]


class Rowwise:
    #: Lets `emulate`, `compile_for` and other such functions recognise it, without importing this module.
    is_rowwise = True
    __wrapped__: Callable[..., Any]
    __name__: str

    def __init__(
        self, function: Callable[..., Any], scalars: tuple[str, ...], fastmath: bool, cache: bool
    ) -> None:
        function = (
            function.__wrapped__ if isinstance(function, Rowwise) else getattr(function, "py_func", function)
        )
        if not inspect.isfunction(function):
            raise TypeError(
                f"rowwise: {function!r} must be a plain Python function: wrap it in one, as in lambda v: f(v)"
            )
        self._signature = inspect.signature(function, follow_wrapped=False)
        if unknown := [name for name in scalars if name not in self._signature.parameters]:
            raise ValueError(
                f"rowwise: scalars names {unknown[0]!r}, which is no parameter of {function.__name__}"
            )
        functools.update_wrapper(self, function, updated=())
        self._options = {"scalars": scalars, "fastmath": fastmath, "cache": cache}
        self._scalars, self._map = scalars, RowMap(function, function.__name__, fastmath, cache)
        self._shortcuts = Shortcuts()
        self._bindings: dict[tuple[Any, ...], _Binding] = {}

    def __repr__(self) -> str:
        return f"numba_warp.rowwise({self.__wrapped__!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        """The plain function goes by value, since its name now belongs to this object."""
        return functools.partial(rowwise, **self._options), (_ByValue(self.__wrapped__),)  # type: ignore[call-overload]

    def __call__(self, *arguments: Any, axis: int = -1, out: Any = None, **keywords: Any) -> Any:
        flat = (*arguments, *keywords.values()) if keywords else arguments
        key = key_of(flat, axis, *keywords) if out is None and type(axis) is int else None
        if (shortcut := self._shortcuts.get(key)) and shortcut.is_current():
            return shortcut(flat)
        return self.call_on(None, arguments, keywords, axis, out, key)

    def call_on(
        self,
        emulator: Gpu | None,
        args: Sequence[Any],
        keywords: Mapping[str, Any],
        axis: int,
        out: Any,
        key: Any = None,
    ) -> Any:
        """Makes a call in full. With a `key`, it leaves a shortcut for the next one if it can."""
        form, given, positions = self._arguments(args, keywords)
        outs = () if out is None else out if isinstance(out, tuple) else (out,)
        with Device(self.__name__, [*[given[at] for at in positions], *outs], emulator) as device:
            destinations = [Destination(device, each) for each in outs]
            for at in positions:
                given[at] = readable(device, given[at])
            plan = self._plan(device.gpu, form, given, axis)
            results = plan.results or plan.measured(device, given)
            if out is None:
                outputs = [device.empty(shape, dtype, plan.order) for shape, dtype, _ in results]
                plan.run(device, given, outputs)
                sources = [self._bindings[(len(args), *keywords)].sources[at] for at in positions]
                if key and plan.results and plan.count and all(type(each) is _Given for each in sources):
                    self._keep_shortcut(key, device.gpu, plan, given, outputs, sources)
                return _nested(plan, [*map(device.result, outputs)])
            if len(outs) != len(results):
                raise ValueError(
                    f"{self.__name__} has {len(results)} results, and out has {len(outs)} arrays"
                )
            is_in_place = _keep_apart(plan, given, destinations, results)
            plan.run(device, given, [each.view for each in destinations], is_in_place)
            return _nested(plan, [each.finish() for each in destinations])

    def _keep_shortcut(
        self,
        key: Any,
        gpu: Gpu,
        plan: Plan,
        given: Sequence[Any],
        outputs: Sequence[View],
        positions: Sequence[int],
    ) -> None:
        if isinstance(gpu, RealGpu):
            prepared, nest = plan.prepared(outputs), functools.partial(_nested, plan)
            allocators = [torch_library().allocator(each.owner) for each in outputs]
            words, is_current = plan.words(prepared, given), plan.program.guards.hold
            self._shortcuts.keep(
                key, Shortcut(gpu, prepared.launch, words, positions, allocators, nest, is_current)
            )

    def emulated(self, target: Target, max_steps: int, strict: bool, seed: int | None) -> Callable[..., Any]:
        """Returns what `emulate` does for this function."""
        return _Emulated(self, target.name, max_steps, strict, seed)

    def compiled_for(self, arguments: Sequence[Any], target: Target) -> CompiledKernel:
        """Returns what `compile_for` does for this function."""
        from .emulated import Emulator

        form, given, positions = self._arguments(arguments, {})
        device = Device(self.__name__, [], Emulator(target))
        for at in positions:
            view, is_on_host = device.describe(given[at])
            given[at] = device.from_host(view.owner) if is_on_host else view
        plan = self._plan(device.gpu, form, given, -1)
        return plan.prepared(plan.example_outputs()).launch.kernel.compiled

    def _plan(self, gpu: Gpu, form: Form, given: Sequence[Any], axis: int) -> Plan:
        axis = axis if type(axis) is int else host_integer(self.__name__, "axis", axis)
        for at, each in enumerate(given):
            if type(each) is View and each.shape and at not in form.per_row:
                return self._map.plan(gpu, form, given, axis)
        raise ValueError(f"{self.__name__} needs at least one array of rows, with one dimension or more")

    def with_axis(self, args: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the keywords for the plain function, where another row function calls this one."""
        keywords = {name: each for name, each in keywords.items() if name != "axis"}
        is_wanted = (
            "axis" in self._signature.parameters
            and "axis" not in self._signature.bind_partial(*args).arguments
        )
        return keywords | {"axis": -1} if is_wanted else keywords

    def _arguments(
        self, args: Sequence[Any], keywords: Mapping[str, Any]
    ) -> tuple[Form, list[Any], list[int]]:
        """Returns a call's form, its arguments in order, and the positions of those that are arrays."""
        key = len(args), *keywords
        form, sources = self._bindings.get(key) or self._bindings.setdefault(
            key, self._bind(len(args), keywords)
        )
        flat = (*args, *keywords.values()) if keywords else args
        given, positions = [], []
        for source in sources:
            each = flat[source] if type(source) is _Given else source
            if type(each) is not float and not (is_tensor(each) and each.is_cuda):
                each = self._classified(each)
            if not isinstance(each, int | float | np.generic | Constant):
                positions.append(len(given))
            given.append(each)
        return form, given, positions

    def _bind(self, count: int, keywords: Iterable[str]) -> _Binding:
        args, named = (
            [*map(_Given, range(count))],
            {name: _Given(at) for at, name in enumerate(keywords, count)},
        )
        try:
            if "axis" in self._signature.bind_partial(*args).arguments:
                raise TypeError("pass axis as a keyword")
            bound = self._signature.bind(
                *args, **named, **dict.fromkeys({"axis"} & {*self._signature.parameters}, Constant(-1))
            )
        except TypeError as error:
            raise TypeError(f"{self.__name__}{self._signature}: {error}") from None
        bound.apply_defaults()
        names = [
            name for name, own in bound.arguments.items() for _ in (own if name == self._variadic else [own])
        ]
        names[len(bound.args) :] = bound.kwargs
        # A default that is a tuple or a list is part of the code, as it would be inside the function.
        sources = [
            Constant(own) if isinstance(own, tuple | list | dict) else own
            for own in (*bound.args, *bound.kwargs.values())
        ]
        per_row = frozenset(at for at, name in enumerate(names) if name in self._scalars)
        return _Binding(Form(tuple(bound.kwargs), per_row), sources)

    @property
    def _variadic(self) -> str | None:
        return next(
            (own.name for own in self._signature.parameters.values() if own.kind is own.VAR_POSITIONAL), None
        )

    def _classified(self, argument: Any) -> Any:
        """Returns a `Constant`, a Python or NumPy number, or else the argument itself, which is then an array."""
        if argument is None or isinstance(argument, bool | np.bool_ | str | np.dtype) or _is_code(argument):
            return Constant(bool(argument) if isinstance(argument, np.bool_) else argument)
        if isinstance(argument, int):
            if not -(2**63) <= argument < 2**63:
                raise ValueError(
                    f"{self.__name__}: {argument} does not fit in 64 bits: pass a float or a NumPy integer"
                )
            return operator.index(argument) + 0
        if type(argument) is np.ndarray and not argument.ndim and is_real(argument.dtype):
            return argument[()]
        if isinstance(argument, np.generic) and not is_real(argument.dtype):
            return np.asarray(argument)  # `Device` says what is wrong with it.
        return argument


def _is_code(argument: Any) -> bool:
    return (
        callable(argument) and not hasattr(type(argument), "__array__") and device_library(argument) is None
    )


def _nested(plan: Plan, results: list[Any]) -> Any:
    """Puts the results into the tuples that the function returns them in."""
    if type(returned := plan.program.routine.result) is Value:
        return results[0]
    remaining = iter(results)
    return map_leaves(lambda _: next(remaining), returned)


def _keep_apart(
    plan: Plan, given: Sequence[Any], destinations: Sequence[Destination], results: Sequence[Any]
) -> bool:
    """Gives a temporary to each of `out` that overlaps other than row for row. Tells whether any is in place."""
    is_in_place, batch = False, plan.batch
    arguments = [own._replace(view=given[at]) for at, own in batch.arrays.items()]
    for number, (destination, result) in enumerate(zip(destinations, results, strict=True)):
        destination.check_shape(result.shape)
        own = Rows.along(destination.given, batch.axis if result.is_row else None)
        same = [each for each in arguments if _is_row_for_row(each, own)]
        others = [each.view for each in arguments if not _is_row_for_row(each, own)]
        destination.avoid([*others, *(each.given for each in destinations[:number])])
        is_in_place |= bool(same) and destination.is_direct
    return is_in_place


def _is_row_for_row(argument: Rows, result: Rows) -> bool:
    """Tells whether each row of a result lies exactly where the same row of an argument does."""
    first, second = argument.view, result.view
    return (first.address, first.dtype.itemsize, *argument[1:]) == (
        second.address,
        second.dtype.itemsize,
        *result[1:],
    )


class _ByValue(NamedTuple):
    function: Callable[..., Any]

    def __reduce__(self) -> tuple[Any, ...]:
        return cloudpickle.loads, (cloudpickle.dumps(self.function),)


class _Emulated(NamedTuple):
    function: Rowwise
    target: str
    max_steps: int
    strict: bool
    seed: int | None

    def __call__(self, *arguments: Any, axis: int = -1, out: Any = None, **keywords: Any) -> Any:
        from .emulated import Emulator

        return self.function.call_on(
            Emulator(Target.parse(self.target), *self[2:]), arguments, keywords, axis, out
        )

    def __reduce__(self) -> tuple[Any, ...]:
        from ..emulator import emulate

        return functools.partial(emulate, max_steps=self.max_steps, strict=self.strict, seed=self.seed), self[
            :2
        ]
