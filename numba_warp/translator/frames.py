"""`Frame`: one call of a plain function, and its variables."""

from __future__ import annotations

import inspect
import sysconfig
from collections.abc import Callable, Mapping, Sequence
from types import CellType, CodeType, FunctionType
from typing import Any

from ..core.errors import Misuse
from .bytecode import bytecode_of
from .context import Context, Path
from .guards import snapshot
from .values import UNBOUND, Closure, Conflict, Maybe

_LIBRARY_FOLDERS = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib"))
_OWN_PACKAGE = __name__.partition(".")[0]


class Frame:
    """One call of a plain function. The context holds its variables, so that each path has its own."""

    def __init__(self, context: Context, function: FunctionType | Closure, caller: Frame | None) -> None:
        self.context = context
        #: The frames whose calls have led to this one.
        self.callers: tuple[Frame, ...] = () if caller is None else (*caller.callers, caller)
        self.depth: int = len(self.callers)
        cells: Any
        self.globals = function.scope.globals if isinstance(function, Closure) else function.__globals__
        self.package = str(self.globals.get("__name__")).partition(".")[0]
        if isinstance(function, Closure):
            code, cells = function.code, [function.scope.key(name) for name in function.code.co_freevars]
            self._defaults: tuple[Any, ...] = function.defaults, function.keyword_defaults
        else:
            code, cells = self._read(getattr, function, "__code__"), function.__closure__
            # The outermost function is given all its arguments.
            names = ("__defaults__", "__kwdefaults__")
            self._defaults = tuple(
                self._read(getattr, function, own) if caller and getattr(function, own) else None
                for own in names
            )
        self.code: CodeType = code
        self.bytecode = bytecode_of(code)
        self._cells = dict(zip(code.co_freevars, cells or (), strict=True))
        for name, thing in function.captured.items() if isinstance(function, Closure) else ():
            del self._cells[name]
            self.store(name, thing)
        #: The package of the outermost function.
        self.home: str = self.package if caller is None else caller.home
        #: The names for the next call's keyword arguments, which Python 3.11 and 3.12 give beforehand.
        self.keyword_names: tuple[str, ...] = ()

    def _read(self, getter: Callable[[Any, str], Any], owner: Any, name: str) -> Any:
        """Reads something that a user could change between two calls, unless the function is one of ours."""
        if self.package == _OWN_PACKAGE:
            return snapshot(getter(owner, name))
        return self.context.guards.read(getter, owner, name)

    @property
    def is_users(self) -> bool:
        """Tells whether an error should point at this function's lines, and not at its caller's."""
        is_installed = self.code.co_filename.startswith(_LIBRARY_FOLDERS) or self.package == _OWN_PACKAGE
        return self.depth == 0 or (self.package == self.home != _OWN_PACKAGE) or not is_installed

    def bind(self, args: Sequence[Any], keywords: Mapping[str, Any]) -> None:
        """Gives the parameters their values."""
        cells = tuple(CellType() for _ in self.code.co_freevars)
        stand_in = FunctionType(self.code, {}, closure=cells)
        stand_in.__defaults__, stand_in.__kwdefaults__ = self._defaults
        try:
            bound = inspect.signature(stand_in).bind(*args, **keywords)
        except TypeError as error:
            raise Misuse(f"the call of {self.code.co_name} does not fit its parameters: {error}") from None
        bound.apply_defaults()
        for name, value in bound.arguments.items():
            self.store(name.replace("implicit", ".") if self.code.co_varnames[0] == ".0" else name, value)

    def key(self, name: str) -> Any:
        """Returns a variable's key in the context, or the real cell of a real function's free variable."""
        return self._cells.get(name) or (self, name)

    def contents(self, name: str) -> Any:
        """Returns what a variable holds, which may be `UNBOUND`, a `Maybe` or a `Conflict`."""
        if not isinstance(key := self.key(name), CellType):
            return self.context.variables.get(key, UNBOUND)
        try:
            return self.context.guards.attribute(key, "cell_contents")
        except ValueError:
            return UNBOUND

    def load(self, name: str, may_be_none: bool = False) -> Any:
        """Returns a variable's value for use in an operation.

        If the variable is None or unbound on only some of the paths that lead here, the kernel stops on
        those. With `may_be_none`, the next instruction can handle None, and so may get a `Maybe`.
        """
        thing = self.contents(name)
        if isinstance(thing, Conflict):
            raise Misuse(f"the variable {name} {thing.problem}")
        if thing is UNBOUND:
            raise self.context.raises(UnboundLocalError(f"the variable {name} is used before it has a value"))
        if isinstance(thing, Maybe) and not (may_be_none and thing.otherwise is None):
            state = "is None" if thing.otherwise is None else "has no value"
            self.context.require(thing.is_present, f"the variable {name} {state} where it is used")
            return thing.value
        return thing

    def store(self, name: str, thing: Any) -> None:
        if isinstance(key := self.key(name), CellType):
            raise Misuse(f"a kernel cannot change {name}, which belongs to a function that has returned")
        self.context.variables[key] = thing

    def load_global(self, name: str) -> Any:
        if name in self.globals:
            return self._read(dict.__getitem__, self.globals, name)
        builtins = self.globals.get("__builtins__", __builtins__)
        if name not in (builtins := builtins if isinstance(builtins, dict) else vars(builtins)):
            raise Misuse(f"the name {name} is not defined")
        return builtins[name]

    def without_dead_variables(self, path: Path, position: int) -> Path:
        """Returns `path` without the locals that no instruction from `position` on will read."""

        def is_live(key: tuple[Any, str]) -> bool:
            frame, name = key
            return frame is not self or self.bytecode.is_needed(name, position)

        return path._replace(variables={key: thing for key, thing in path.variables.items() if is_live(key)})
