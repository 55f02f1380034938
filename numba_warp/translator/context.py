"""`Context`: the state of a translation, to which each operation adds its steps."""

from __future__ import annotations

import abc
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ..core.errors import Misuse
from ..intrinsics.fragments.control import require
from ..intrinsics.fragments.tracing import Trace, Traced, is_fragment
from .conditions import Condition
from .formulas import UNKNOWN, both
from .guards import Guards
from .program import Block, Check, Growth, SourceLine, Step
from .values import Value, map_leaves

#: A variable is known by its frame and its name.
Variables = dict[tuple[Any, str], Any]


class Path(NamedTuple):
    """One way of reaching an instruction, with the variables and stack there. Its code ends in `block`."""

    block: Block
    condition: Condition
    variables: Variables
    stack: tuple[Any, ...]


class Raised(Exception):
    """The path that is being translated has ended, because the function raises an exception there."""


class Context(abc.ABC):
    """The state of a translation: the path that is being followed, and what has been learnt on all paths."""

    def __init__(self, trace: Trace, source: SourceLine) -> None:
        #: It has no emitter, so running a step on it gives only the result's type.
        self.trace = trace
        #: The user's line that is being translated.
        self.source = source
        #: The line of the user's last `return`.
        self.last_return = source
        self.block, self.condition = Block(), Condition.of(True)
        #: The `Frame` of the function that is being translated.
        self.frame: Any = None
        self.variables: Variables = {}
        self.stack: list[Any] = []
        self.guards = Guards()
        self.checks: list[Check] = []
        self.growths: list[Growth] = []
        self.exceptions: list[tuple[BaseException, SourceLine]] = []

    @abc.abstractmethod
    def call(self, function: Any, args: Sequence[Any], keywords: Mapping[str, Any] | None = None) -> Any:
        """Translates a call of anything that the user's function could call."""

    @abc.abstractmethod
    def entered(self, function: Any, args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        """Returns a context manager, which gives a new frame for a call of a plain function."""

    @abc.abstractmethod
    def operator(self, function: Any) -> Any:
        """Returns a user's function `f(a, b)` in the form that a traced reduction takes."""

    def path(self) -> Path:
        """Returns a copy of the current path, to which `follow` can come back."""
        return Path(self.block, self.condition, dict(self.variables), tuple(self.stack))

    def follow(self, path: Path) -> None:
        self.block, self.condition = path.block, path.condition
        self.variables, self.stack[:] = dict(path.variables), path.stack

    def fork(self, test: Value) -> tuple[Path, Path]:
        """Ends the block with a branch. Returns the paths on which the bool `test` is true and false."""
        here = self.path()
        yes, no = (here._replace(block=Block(), condition=own) for own in self.condition.split(test.formula))
        self.block.targets, self.block.operands = (yes.block, no.block), (test,)
        return yes, no

    def record(
        self, function: Callable[..., Any], *arguments: Any, row_formula: Any = UNKNOWN, **facts: Any
    ) -> Any:
        """Adds the step `function(trace, *arguments)` to the current block, and returns its result.

        The `facts` are fields for each `Value` in the result, such as its `formula`. If they include no
        formula, the rows in the result get `row_formula`.
        """

        def as_value(thing: Any) -> Any:
            if not isinstance(thing, Traced):
                return thing
            return Value(thing.kind, **({"formula": row_formula} if is_fragment(thing) else {}) | facts)  # type: ignore[arg-type]

        stand_ins = map_leaves(
            lambda x: Traced(self.trace, x.kind, ()) if isinstance(x, Value) else x, arguments
        )
        result = map_leaves(as_value, function(self.trace, *stand_ins))
        self.block.steps.append(Step(function, arguments, result, self.source))
        return result

    def require(self, condition: Any, reason: str) -> None:
        """Stops the kernel unless a bool is true."""
        if isinstance(condition, Value) or not condition:
            self.record(_require, condition, reason)

    def check_on_host(self, is_failure: Any, error: Callable[..., BaseException], *details: Any) -> None:
        """Makes the host raise `error(*details)` before a launch, if it can tell that `is_failure` holds."""
        is_failure = both(self.condition.formula, is_failure)
        if is_failure is not UNKNOWN and is_failure is not False:
            self.checks.append(Check(is_failure, error, details, self.source))

    def may_grow(self, length: Any) -> None:
        """Notes that a row is made with the formula `length`, so that the layout has room for it."""
        if length is not UNKNOWN:
            self.growths.append(Growth(self.condition.formula, length))

    def raises(self, exception: BaseException) -> Raised:
        """Translates `raise exception`. The caller must raise what this returns."""
        self.exceptions.append((exception, self.source))
        self.check_on_host(True, lambda: type(exception)(*exception.args))
        self.require(False, f"the function raised {type(exception).__name__}: {exception}".removesuffix(": "))
        return Raised()

    def natively(self, function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
        """Calls a function now, in Python, and returns its result.

        An error that comes from the arguments' values, such as a division by zero, is translated as a `raise`
        on this path. An error that comes from their types is a `Misuse`.
        """
        try:
            return function(*args, **keywords)
        except (ArithmeticError, LookupError, ValueError) as exception:
            if "read-only" in str(exception):  # It is `from_python` that has made the array so.
                raise Misuse("a kernel cannot change an array in this way: assign to it instead") from None
            raise self.raises(exception) from None
        except (AttributeError, ImportError, TypeError) as exception:
            raise Misuse(str(exception)) from None


def _require(trace: Trace, condition: Any, reason: str) -> None:
    require(trace.typed(condition), reason)
