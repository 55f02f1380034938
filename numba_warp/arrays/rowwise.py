"""`rowwise`, the decorator that turns a NumPy function of one row into a kernel for all rows."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, overload

import cloudpickle

from ..core.errors import host_integer
from ..core.targets import Target
from ..toolchain import CompiledKernel
from ..translator.values import Value, map_leaves
from .bindings import Binder
from .devices import Device
from .gpus import Gpu, RealGpu
from .libraries import torch_library
from .operands import checked_flag, outs_of
from .outputs import Destination, check_count, keep_apart, readable
from .plans import Form, Plan
from .row_maps import RowMap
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
    """Turns a NumPy function of one row into a function that processes all the rows in one GPU kernel.

    Call the new function as `f(*arguments, axis=-1, out=None, **keywords)`. It gives what calling the plain
    function on each row would give, as `np.apply_along_axis` does. The rows of each array lie along `axis`,
    and the arrays' other dimensions broadcast. A 1-D array is one row that is used with all the others.

    The arguments may be NumPy, torch, CuPy or Numba arrays, and the results are arrays of the same library.
    NumPy arrays are copied to the GPU and back, or processed on the emulator if there is no GPU. Arguments
    are never modified. `out` is an array, or a tuple of arrays, that receives the results.

    The first call compiles a kernel, and raises a `TypingError` if the function does something that a kernel
    cannot. The plain function remains available as `f.__wrapped__`.

    Args:
        function: A plain Python function that takes 1-D arrays and numbers. It returns a 1-D array, a number,
            or a tuple of those.
        scalars: The names of the parameters that receive one number for each row, such as a class label. Pass
            an array of those numbers for each of them.
        fastmath: Whether float32 arithmetic may use the GPU's faster approximations.
        cache: Whether to save compiled kernels on disk, so that later processes need not compile them.
    """
    names = (scalars,) if isinstance(scalars, str) else tuple(scalars)
    fastmath, cache = checked_flag("rowwise", "fastmath", fastmath), checked_flag("rowwise", "cache", cache)
    decorate = functools.partial(Rowwise, scalars=names, fastmath=fastmath, cache=cache)
    return decorate if function is None else decorate(function)


rowwise.__module__ = "numba_warp"  # Pickles name it, and no module that may move.


class Rowwise:
    """The function that `rowwise` returns."""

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
        self.binder = Binder(function, scalars)
        functools.update_wrapper(self, function, updated=())
        self._options = {"scalars": scalars, "fastmath": fastmath, "cache": cache}
        self._map = RowMap(function, function.__name__, fastmath, cache)
        self._shortcuts = Shortcuts()

    def __repr__(self) -> str:
        return f"numba_warp.rowwise({self.__wrapped__!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles the plain function by value, since its name now refers to this object."""
        return functools.partial(rowwise, **self._options), (_ByValue(self.__wrapped__),)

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
        """Checks the arguments, launches the kernel, and returns the results.

        With a `key`, it also keeps a shortcut that lets later calls of the same kind skip the checks.
        """
        form, given, positions = self.binder.arguments(args, keywords)
        outs = outs_of(out)
        with Device(self.__name__, [*[given[at] for at in positions], *outs], emulator) as device:
            destinations = [Destination(device, each) for each in outs]
            for at in positions:
                given[at] = readable(device, given[at])
            plan = self._plan(device.gpu, form, given, axis)
            results = plan.results or plan.measured(device, given)
            if out is None:
                outputs = [device.empty(shape, dtype, plan.order) for shape, dtype, _ in results]
                plan.run(device, given, outputs)
                if key and (sources := self.binder.sources(len(args), keywords, positions)):
                    self._keep_shortcut(key, device.gpu, plan, given, outputs, sources)
                return _nested(plan, [*map(device.result, outputs)])
            check_count(self.__name__, destinations, len(results))
            is_in_place = keep_apart(plan, given, destinations, results)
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
        if isinstance(gpu, RealGpu) and plan.results and plan.count:
            prepared, nest = plan.prepared(outputs), functools.partial(_nested, plan)
            allocators = [torch_library().allocator(each.owner) for each in outputs]
            words, is_current = plan.words(prepared, given), plan.program.guards.hold
            self._shortcuts.keep(
                key, Shortcut(gpu, prepared.launch, words, positions, allocators, nest, is_current)
            )

    def emulated(self, target: Target, max_steps: int, strict: bool, seed: int | None) -> Callable[..., Any]:
        """Returns the callable that `emulate` gives for this function."""
        return _Emulated(self, target.name, max_steps, strict, seed)

    def compiled_for(self, arguments: Sequence[Any], target: Target) -> CompiledKernel:
        """Returns the kernel that `compile_for` gives for this function and these example arguments."""
        from .emulated import Emulator

        form, given, positions = self.binder.arguments(arguments, {})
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


def _nested(plan: Plan, results: list[Any]) -> Any:
    """Puts the results into the tuples that the function returns them in."""
    if type(returned := plan.program.routine.result) is Value:
        return results[0]
    remaining = iter(results)
    return map_leaves(lambda _: next(remaining), returned)


class _ByValue(NamedTuple):
    """Wraps a function, so that the standard `pickle` stores its code and not its name."""

    function: Callable[..., Any]

    def __reduce__(self) -> tuple[Any, ...]:
        return cloudpickle.loads, (cloudpickle.dumps(self.function),)


@dataclass(frozen=True)
class _Emulated:
    """A `rowwise` function that always runs on the emulator."""

    function: Rowwise
    target: str
    max_steps: int
    strict: bool
    seed: int | None

    def __call__(self, *arguments: Any, axis: int = -1, out: Any = None, **keywords: Any) -> Any:
        from .emulated import Emulator

        return self.function.call_on(
            Emulator(Target.parse(self.target), self.max_steps, self.strict, self.seed),
            arguments,
            keywords,
            axis,
            out,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        from ..emulator import emulate

        options: dict[str, Any] = {"max_steps": self.max_steps, "strict": self.strict, "seed": self.seed}
        return functools.partial(emulate, **options), (self.function, self.target)
