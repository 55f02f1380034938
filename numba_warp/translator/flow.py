"""Follows every path through a function's bytecode.

A branch on a constant is decided now, and a branch on a value becomes one in the kernel. All the threads that
hold a row have the same values, so they take the same paths. Instructions are translated in their order, so
that paths have met before the code after them is translated.

A loop is translated again and again, until the variables at its start can stand for every iteration. A loop
that needs its counter as a constant is unrolled.

A generator runs only when a loop asks for its items, as in Python. That loop's body is translated in the
place of each `yield`, so the two see each other's changes, and a `break` ends both.
"""

from __future__ import annotations

import collections
import functools
import itertools
import operator
import sys
from collections.abc import Callable, Iterator
from typing import Any

from ..core.errors import Misuse
from . import sequences
from .arithmetic import apply_operator, truth
from .bytecode import ALWAYS_JUMPS, CALLERS_STACK, SUSPENDED
from .context import Context, Path, Raised
from .frames import Frame
from .instructions import INSTRUCTIONS, UNSUPPORTED, is_same_object
from .joins import Join, join
from .program import Block, SourceLine
from .values import Closure, Conflict, Cursor, Generator, Value, walk

#: A path, and the position of the instruction that it leads to.
Edge = tuple[int, Path]
_RETURN = sys.maxsize
# An edge that leaves a generator from the body of its caller's loop has this added to its position.
_IN_CALLER = _RETURN + 1
# A loop with up to this many iterations is always unrolled.
_SHORT_LOOP = 4
_MOST_PASSES = 24


def run(frame: Frame) -> Any:
    """Translates a call whose parameters are bound, and returns its result."""
    context, source = frame.context, frame.context.source
    # The caller's stack becomes a variable, so that it sees the changes to lists and arrays.
    context.variables[frame, CALLERS_STACK], context.stack[:] = tuple(context.stack), []
    paths = [path for _, path in _Flow(frame).region(-1, _RETURN - 1, [(0, context.path())])]
    if not paths:
        raise Raised
    keeps_cells = any(isinstance(thing, Closure) for path in paths for thing in walk(path.stack))
    kept = {CALLERS_STACK, *(frame.bytecode.cells if keeps_cells else ())}
    for path in paths:
        for key in [key for key in path.variables if key[0] is frame and key[1] not in kept]:
            del path.variables[key]
    context.follow(join(context, paths))
    (result,), context.source = context.stack, source
    context.stack[:] = _take_stack(context, frame, CALLERS_STACK)
    return result


def _take_stack(context: Context, frame: Frame, name: str) -> tuple[Any, ...]:
    """Removes a stack that has been kept as a variable, and returns it."""
    if isinstance(stack := context.variables.pop((frame, name)), Conflict):
        raise Misuse(f"the result {stack.problem}")
    return stack


def _without_generator(path: Path, frame: Frame) -> Path:
    """Drops the variables of a generator that has ended, unless a function that it has made needs them."""
    things = walk((path.variables, path.stack))
    keeps_cells = any(isinstance(thing, Closure) and thing.scope is frame for thing in things)
    kept = frame.bytecode.cells if keeps_cells else ()
    return path._replace(
        variables={key: own for key, own in path.variables.items() if key[0] is not frame or key[1] in kept}
    )


def _after_loop(path: Path) -> Path:
    """Returns the path that leaves a `for` loop whose iterator, on top of the stack, has no more items."""
    # From Python 3.12 on, the instructions at the end remove the iterator and one more thing.
    return path._replace(stack=(*path.stack[:-1], *[None, None] * (sys.version_info >= (3, 12))))


class _Flow:
    """Translates the branches and loops of one frame."""

    def __init__(self, frame: Frame, on_yield: Callable[[int], list[Edge]] | None = None) -> None:
        self.frame, self.context, self.bytecode = frame, frame.context, frame.bytecode
        self._on_yield = on_yield

    def region(self, before: int, last: int, edges: list[Edge]) -> list[Edge]:
        """Translates the instructions after `before` and up to `last`, starting from the `edges`.

        It returns the edges that lead out of that range.
        """
        pending = collections.defaultdict(list)
        while True:
            for position, path in edges:
                pending[position].append(path)
            if (position := min((at for at in pending if before < at <= last), default=-1)) < 0:
                return [(at, path) for at, paths in pending.items() for path in paths]
            path = self._joined(position, pending.pop(position))
            if position in self.bytecode.for_loops and isinstance(path.stack[-1].sequence, Generator):
                edges = self._loop_over_generator(position, path)
            elif position in self.bytecode.loops:
                edges = self._loop(position, path)
            else:
                edges = self._block(position, path)

    def _joined(self, position: int, paths: list[Path]) -> Path:
        self._move_to(position)
        return paths[0] if len(paths) == 1 else join(self.context, self._live(position, paths))

    def _live(self, position: int, paths: list[Path]) -> list[Path]:
        return [self.frame.without_dead_variables(path, position) for path in paths]

    def _move_to(self, position: int) -> None:
        if self.frame.is_users and (line := self.bytecode.lines[position]):
            self.context.source = SourceLine(self.frame.code.co_filename, line, self.frame.code.co_name)

    # Loops

    def _iteration(self, first: int, path: Path) -> tuple[list[Path], list[Edge]]:
        """Translates a loop's body once. Returns the paths that go round again, and those that leave."""
        edges = self.region(first, self.bytecode.loops[first], self._block(first, path))
        return [path for at, path in edges if at == first], [edge for edge in edges if edge[0] != first]

    def _loop(self, first: int, path: Path) -> list[Edge]:
        """Translates the loop that starts at `first`, and returns the edges that leave it.

        A short loop, or one over Python objects, is unrolled. Any other becomes a loop in the kernel. If that
        fails, as when the counter must be a constant, it is unrolled after all.
        """
        exits: list[Edge] = []
        sequence = self._sequence(first, path)
        count = None if sequence is None else sequences.fixed_length(sequence)
        can_unroll = count is not None and count <= sequences.MOST_UNROLLED
        is_unrolled = can_unroll and (
            (count or 0) <= _SHORT_LOOP or sequences.holds_objects(sequence) or self.bytecode.yields_in(first)
        )
        for done in itertools.count():
            refusal = None
            if not is_unrolled:
                checks, growths = len(self.context.checks), len(self.context.growths)
                try:
                    return exits + self._loop_in_kernel(first, path, lets_lists_grow=not can_unroll)
                except Misuse as misuse:
                    vars(misuse).setdefault("source", self.context.source)
                    del self.context.checks[checks:], self.context.growths[growths:]
                    refusal, is_unrolled = misuse, can_unroll
            repeats, leaving = self._iteration(first, path)
            exits += leaving
            if not repeats:
                break
            # Unrolling goes on only while constants decide whether the loop ends.
            if refusal and not can_unroll and (leaving or done == sequences.MOST_UNROLLED):
                raise refusal
            path = self._joined(first, repeats)
        return exits

    def _sequence(self, first: int, path: Path) -> Any:
        """Returns what a `for` loop goes through, and None for a `while` loop."""
        if first not in self.bytecode.for_loops:
            return None
        self.context.follow(path._replace(block=Block()))
        sequences.length(self.context, sequence := path.stack[-1].sequence)  # This refuses other objects.
        return sequence

    def _loop_in_kernel(self, first: int, entry: Path, lets_lists_grow: bool) -> list[Edge]:
        """Translates a loop's body again and again, until its variables' types stop changing."""
        context, meeting = self.context, Join(self.context, is_loop=True, lets_lists_grow=lets_lists_grow)
        (entry,) = self._live(first, [entry])
        start, checks, growths = meeting.widened([entry]), len(context.checks), len(context.growths)
        for _ in range(_MOST_PASSES):
            del context.checks[checks:], context.growths[growths:]
            repeats, exits = self._iteration(first, start)
            repeats = [self._without_finished_frames(path, entry) for path in self._live(first, repeats)]
            self._move_to(first)
            wider = meeting.widened([start, *repeats])
            if meeting.summary(wider) == meeting.summary(start):
                meeting.connect([entry, *repeats], start)
                return exits
            start = wider
        raise Misuse("the variables of this loop never settle on one type")

    def _without_finished_frames(self, path: Path, entry: Path) -> Path:
        """Drops the closure variables of the functions that were called during an iteration."""
        own = {
            key: thing
            for key, thing in path.variables.items()
            if key[0] is self.frame or key[0] in self.frame.callers or key in entry.variables
        }
        return path._replace(variables=own)

    # Generators

    def _loop_over_generator(self, first: int, path: Path) -> list[Edge]:
        """Translates the `for` loop that starts at `first`, and returns the edges that leave it."""
        context, generator = self.context, path.stack[-1].sequence
        end = self.bytecode.target(self.bytecode.for_loops[first]) or 0
        context.follow(self.frame.without_dead_variables(path, first))
        with context.entered(generator.function, generator.args, generator.keywords) as frame:
            context.variables[frame, CALLERS_STACK], context.stack[:] = (*path.stack[:-1], None), []
            inner = _Flow(frame, functools.partial(self._body_at_yield, first, frame))
            edges = inner.region(-1, _RETURN - 1, [(0, context.path())])
        exits = []
        for at, own in edges:
            if at == _RETURN:
                context.follow(own)
                context.stack[:] = _take_stack(context, frame, CALLERS_STACK)
                at, own = end + _IN_CALLER, _after_loop(context.path())
            exits.append((at - _IN_CALLER, _without_generator(own, frame)))
        return exits

    def _body_at_yield(self, first: int, generator: Frame, resume: int) -> list[Edge]:
        """Translates a loop's body for the item that has been yielded. Returns edges of the `generator`."""
        context, start, item = self.context, self.bytecode.for_loops[first], self.context.stack.pop()
        context.variables[generator, SUSPENDED] = tuple(context.stack)
        context.stack[:] = *_take_stack(context, generator, CALLERS_STACK), item
        context.frame = self.frame
        try:
            edges = self.region(start, self.bytecode.loops.get(first, start), [(start + 1, context.path())])
            exits = [(at + _IN_CALLER, path) for at, path in edges if at != first]
            if not (repeats := [path for at, path in edges if at == first]):
                return exits
            context.follow(*self._live(first, [self._joined(first, repeats)]))
        except Misuse as misuse:
            if self.frame.is_users:
                vars(misuse).setdefault("source", context.source)
            raise
        finally:
            context.frame = generator
        context.variables[generator, CALLERS_STACK] = tuple(context.stack)
        context.stack[:] = *_take_stack(context, generator, SUSPENDED), None
        return [*exits, (resume, context.path())]

    # Straight code

    def _block(self, first: int, path: Path) -> list[Edge]:
        """Translates the instructions from `first` up to the next jump or label."""
        context = self.context
        context.follow(path)
        try:
            for at in itertools.count(first):
                own = self.bytecode.instructions[at]
                if at > first and at in self.bytecode.labels:
                    break
                self._move_to(at)
                if own.opname not in INSTRUCTIONS:
                    return [*self._jump(at)]
                INSTRUCTIONS[own.opname](self.frame, context.stack, own, at)
        except Raised:
            return []
        return [(at, context.path())]

    def _jump(self, at: int) -> Iterator[Edge]:
        """Translates an instruction that ends a block, and yields the edges that leave it."""
        context, own, target = self.context, self.bytecode.instructions[at], self.bytecode.target(at)
        if own.opname in ("RETURN_VALUE", "RETURN_CONST"):
            context.stack[:] = [context.stack[-1] if own.opname == "RETURN_VALUE" else own.argval]
            context.last_return = context.source
            yield _RETURN, context.path()
        elif own.opname == "YIELD_VALUE" and self._on_yield:
            yield from self._on_yield(at + 1)
        elif target is None or not any(word in own.opname for word in ("JUMP", "FOR_ITER")):
            raise Misuse(
                UNSUPPORTED.get(own.opname, f"a kernel cannot do this (Python's instruction {own.opname})")
            )
        elif own.opname in ALWAYS_JUMPS:
            yield target, context.path()
        elif own.opname == "FOR_ITER":
            yield from self._next_item(at, target)
        else:
            tested = context.stack.pop()
            is_about_none = own.opname.endswith("_NONE")
            test = is_same_object(self.frame, tested, None) if is_about_none else truth(context, tested)
            jumps_if = "FALSE" not in own.opname and "NOT_NONE" not in own.opname
            for outcome, path in self._outcomes(test):
                kept = (tested,) if own.opname.endswith("OR_POP") else ()
                yield (
                    (target, path._replace(stack=path.stack + kept))
                    if outcome == jumps_if
                    else (at + 1, path)
                )

    def _outcomes(self, test: Any) -> list[tuple[bool, Path]]:
        """Returns each value that a bool can have, with the path on which it has it."""
        if isinstance(test, Value):
            return [*zip((True, False), self.context.fork(test), strict=True)]
        return [(bool(test), self.context.path())]

    def _next_item(self, at: int, end: int) -> Iterator[Edge]:
        """Yields the edges that leave the start of a `for` loop: into its body, and to its `end`."""
        context = self.context
        sequence, position = vars(context.stack[-1]).values()
        goes_on = apply_operator(context, operator.lt, position, sequences.length(context, sequence))
        for outcome, path in self._outcomes(goes_on):
            if not outcome:
                yield end, _after_loop(path)
                continue
            context.follow(path)
            context.stack[-1] = Cursor(sequence, apply_operator(context, operator.add, position, 1))
            context.stack.append(sequences.item(context, sequence, position))
            yield at + 1, context.path()
