"""What each of CPython's instructions does, apart from those that jump. It covers Python 3.10 to 3.13."""

from __future__ import annotations

import contextlib
import dataclasses
import operator
import sys
import warnings
from collections.abc import Callable
from dis import Instruction
from typing import Any

import numpy as np

from ..core.errors import Misuse
from . import changes, sequences, strings
from .arithmetic import apply_operator, truth
from .attributes import get_attribute
from .frames import Frame
from .subscripts import get_item, set_item
from .values import (
    UNBOUND,
    Closure,
    Cursor,
    Failure,
    List,
    Marker,
    Maybe,
    Value,
    is_array,
    is_constant,
    is_number,
    substituted,
    walk,
)

#: An instruction's function gets the frame, the stack, the instruction and its position.
Execute = Callable[[Frame, list[Any], Instruction, int], None]
INSTRUCTIONS: dict[str, Execute] = {}
# CPython puts this beside a function that is no method. Its place differs between versions.
_NULL = Marker("null")
_BINARY = {
    "+": ("ADD", operator.add),
    "-": ("SUBTRACT", operator.sub),
    "*": ("MULTIPLY", operator.mul),
    "/": ("TRUE_DIVIDE", operator.truediv),
    "//": ("FLOOR_DIVIDE", operator.floordiv),
    "%": ("MODULO", operator.mod),
    "**": ("POWER", operator.pow),
    "@": ("MATRIX_MULTIPLY", operator.matmul),
    "&": ("AND", operator.and_),
    "|": ("OR", operator.or_),
    "^": ("XOR", operator.xor),
    "<<": ("LSHIFT", operator.lshift),
    ">>": ("RSHIFT", operator.rshift),
}
_SYMBOLS = {f"BINARY_{name}": symbol for symbol, (name, _) in _BINARY.items()}
_SYMBOLS |= {f"INPLACE_{name}": f"{symbol}=" for symbol, (name, _) in _BINARY.items()}
_UNARY = {"NEGATIVE": operator.neg, "POSITIVE": operator.pos, "INVERT": operator.invert}
_RELATIONS = {"<": "lt", "<=": "le", "==": "eq", "!=": "ne", ">": "gt", ">=": "ge"}
_CONVERSIONS = {1: str, 2: repr, 3: ascii}
#: Why some instructions cannot be translated.
UNSUPPORTED = {
    "STORE_GLOBAL": "a kernel cannot change a global variable",
    "STORE_ATTR": "a kernel cannot change an attribute",
    "BUILD_SET": "a kernel has no sets: use a tuple or an array",
    "MAP_ADD": "a kernel cannot add to a dictionary: use a tuple or an array",
    "GET_YIELD_FROM_ITER": "a kernel has no `yield from`: use a loop with `yield`",
    "LOAD_BUILD_CLASS": "define the class outside the function",
    "DELETE_SUBSCR": "a kernel cannot delete elements: select the others with a mask",
}


def instruction(*names: str) -> Callable[[Execute], Execute]:
    def register(execute: Execute) -> Execute:
        INSTRUCTIONS.update(dict.fromkeys(names, execute))
        return execute

    return register


def _pop(stack: list[Any], count: int | None) -> tuple[Any, ...]:
    start = len(stack) - (count or 0)
    popped, stack[start:] = tuple(stack[start:]), []
    return popped


def _shuffle(taken: int, *order: int) -> Execute:
    """Returns an instruction that pops `taken` things, and pushes those with the numbers in `order`."""

    def execute(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
        popped = _pop(stack, taken)
        stack.extend(popped[number] for number in order)

    return execute


def _push(thing: Any) -> Execute:
    return lambda frame, stack, own, at: stack.append(thing)


_WITHOUT_EFFECT = ("NOP", "RESUME", "PRECALL", "EXTENDED_ARG", "COPY_FREE_VARS", "MAKE_CELL", "GEN_START")
INSTRUCTIONS |= dict.fromkeys((*_WITHOUT_EFFECT, "POP_BLOCK", "TO_BOOL"), _shuffle(0))
INSTRUCTIONS |= {
    "POP_TOP": _shuffle(1),
    "END_FOR": _shuffle(2 if sys.version_info < (3, 13) else 1),
    "DUP_TOP": _shuffle(1, 0, 0),
    "DUP_TOP_TWO": _shuffle(2, 0, 1, 0, 1),
    "ROT_TWO": _shuffle(2, 1, 0),
    "ROT_THREE": _shuffle(3, 2, 0, 1),
    "ROT_FOUR": _shuffle(4, 3, 0, 1, 2),
    "PUSH_NULL": _push(_NULL),
    "LOAD_CLOSURE": _push(None),  # A closure finds its variables by their names.
    "RETURN_GENERATOR": _push(None),
    "LOAD_ASSERTION_ERROR": _push(AssertionError),
    "COPY": lambda frame, stack, own, at: stack.append(stack[-own.argval]),
    "LOAD_CONST": lambda frame, stack, own, at: stack.append(own.argval),
    "BUILD_TUPLE": lambda frame, stack, own, at: stack.append(_pop(stack, own.arg)),
    "BUILD_LIST": lambda frame, stack, own, at: stack.append(List(_pop(stack, own.arg))),
    "BUILD_SLICE": lambda frame, stack, own, at: stack.append(slice(*_pop(stack, own.arg))),
    "BUILD_STRING": lambda frame, stack, own, at: stack.append(strings.joined(_pop(stack, own.arg))),
}


@instruction("GET_ITER")
def _iterate(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
    stack.append(Cursor(sequences.opened(frame.context, stack.pop()), 0))


@instruction("SWAP")
def _swap(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
    stack[-1], stack[-own.argval] = stack[-own.argval], stack[-1]


# Variables


def _is_compared_with_none(frame: Frame, at: int) -> bool:
    """Tells whether the instructions after `at` can take a variable that may be None."""
    following, then = frame.bytecode.instructions[at + 1], frame.bytecode.instructions[at + 2 : at + 3]
    is_test = following.opname == "LOAD_CONST" and following.argval is None and then[0].opname == "IS_OP"
    return is_test or following.opname.endswith("_NONE") or following.opname in ("RETURN_VALUE", "STORE_FAST")


@instruction("LOAD_DEREF")
def _load_cell(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
    stack.append(frame.load(own.argval, _is_compared_with_none(frame, at)))


@instruction("LOAD_FAST", "LOAD_FAST_CHECK", "LOAD_FAST_LOAD_FAST", "STORE_FAST_LOAD_FAST")
def _load(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
    names = [*own.argval] if isinstance(own.argval, tuple) else [own.argval]
    if own.opname.startswith("STORE"):
        _store_local(frame, names.pop(0), at)
    for number, name in enumerate(names, 1):
        # From Python 3.13 on, this is also how the cells of a closure are loaded.
        is_cell = name in (*frame.code.co_cellvars, *frame.code.co_freevars)
        may_be_none = number == len(names) and _is_compared_with_none(frame, at)
        stack.append(frame.contents(name) if is_cell else frame.load(name, may_be_none))


@instruction("LOAD_FAST_AND_CLEAR")
def _save(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
    """Pushes the variable that an inlined comprehension is about to shadow, which may be unbound."""
    stack.append(frame.contents(own.argval))


@instruction("STORE_FAST", "STORE_FAST_STORE_FAST")
def _store(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
    for name in own.argval if isinstance(own.argval, tuple) else [own.argval]:
        _store_local(frame, name, at)


@instruction("STORE_DEREF")
def _store_cell(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
    frame.store(own.argval, stack.pop())


def _store_local(frame: Frame, name: str, at: int) -> None:
    """Pops a value into a local. For a cell, this ends a comprehension, whose closures keep their value."""
    context = frame.context
    if name in frame.code.co_cellvars:
        codes = frame.bytecode.made_in_comprehension(name, at)
        state = context.variables, tuple(context.stack)
        changed = {
            id(own): dataclasses.replace(own, captured={name: frame.contents(name)} | own.captured)
            for own in walk(state)
            if isinstance(own, Closure) and own.code in codes and name in own.code.co_freevars
            if own.scope.key(name) == frame.key(name)
        }
        context.variables, context.stack[:] = substituted(state, changed)
    frame.store(name, context.stack.pop())


@instruction("DELETE_FAST", "DELETE_DEREF")
def _delete(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
    frame.store(own.argval, UNBOUND)


@instruction("LOAD_GLOBAL")
def _load_global(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
    is_called = sys.version_info >= (3, 11) and (own.arg or 0) & 1
    stack.extend([*[_NULL] * is_called, frame.load_global(own.argval)])


@instruction("LOAD_ATTR", "LOAD_METHOD")
def _load_attribute(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
    is_called = own.opname == "LOAD_METHOD" or (sys.version_info >= (3, 12) and (own.arg or 0) & 1)
    stack.extend([get_attribute(frame.context, stack.pop(), own.argval), *[_NULL] * is_called])


@instruction("IMPORT_NAME")
def _import(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
    level, names = _pop(stack, 2)
    stack.append(frame.context.natively(__import__, own.argval, frame.globals, None, names, level))


@instruction("IMPORT_FROM")
def _import_from(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
    stack.append(get_attribute(frame.context, stack[-1], own.argval))


# Operators


@instruction("BINARY_OP", *_SYMBOLS)
def _binary(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
    symbol = _SYMBOLS.get(own.opname, own.argrepr)
    _, function = _BINARY[symbol.removesuffix("=")]
    apply = changes.apply_in_place if symbol.endswith("=") else apply_operator
    stack.append(apply(frame.context, function, *_pop(stack, 2)))


@instruction(*(f"UNARY_{name}" for name in _UNARY), "LIST_TO_TUPLE", "CALL_INTRINSIC_1")
def _unary(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
    name = (own.argrepr or own.opname).rpartition("_")[2]
    stack.append(frame.context.call(tuple if name == "TUPLE" else _UNARY[name], [stack.pop()]))


@instruction("UNARY_NOT")
def _not(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
    stack.append(_negated_if(frame, True, truth(frame.context, stack.pop())))


def _negated_if(frame: Frame, is_negated: Any, flag: Any) -> Any:
    return apply_operator(frame.context, operator.xor, flag, True) if is_negated else flag


@instruction("COMPARE_OP")
def _compare(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
    stack.append(apply_operator(frame.context, getattr(operator, _RELATIONS[own.argval]), *_pop(stack, 2)))


def is_same_object(frame: Frame, first: Any, second: Any) -> Any:
    """Returns `first is second`, as a constant or a value."""
    if isinstance(first, Maybe) and second is None:
        return _negated_if(frame, True, first.is_present)
    if first is not None and second is not None:
        strings.refuse_messages(tuple(each for each in (first, second) if not isinstance(each, tuple | List)))
    are_alike = all(map(is_number, (first, second))) or all(map(is_array, (first, second)))
    if are_alike and first is not second and any(isinstance(each, Value) for each in (first, second)):
        raise Misuse("`is` cannot compare values that are known only when the kernel runs: use ==")
    return first is second


@instruction("IS_OP")
def _is(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
    stack.append(_negated_if(frame, own.arg, is_same_object(frame, *_pop(stack, 2))))


@instruction("CONTAINS_OP")
def _contains(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
    wanted, whole = _pop(stack, 2)
    stack.append(_negated_if(frame, own.arg, frame.context.call(operator.contains, (whole, wanted))))


# Subscripts and sequences


@instruction("BINARY_SUBSCR", "BINARY_SLICE")
def _subscript(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
    index = slice(*_pop(stack, 2)) if own.opname == "BINARY_SLICE" else stack.pop()
    stack.append(get_item(frame.context, stack.pop(), index))


@instruction("STORE_SUBSCR", "STORE_SLICE")
def _assign(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
    index = slice(*_pop(stack, 2)) if own.opname == "STORE_SLICE" else stack.pop()
    set_item(frame.context, stack.pop(), index, stack.pop())


@instruction("LIST_APPEND", "LIST_EXTEND")
def _add_to_list(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
    added = stack.pop()
    (changes.append if own.opname == "LIST_APPEND" else changes.extend)(
        frame.context, stack[-own.argval], added
    )


@instruction("UNPACK_SEQUENCE")
def _unpack(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
    stack.extend(sequences.unpack(frame.context, stack.pop(), own.argval)[::-1])


@instruction("UNPACK_EX")
def _unpack_with_star(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
    items, (after, before) = sequences.items_of(frame.context, stack.pop()), divmod(own.argval, 256)
    if (end := len(items) - after) < before:
        raise Misuse(f"{len(items)} values are too few to unpack here")
    stack.extend((*items[:before], List(items[before:end]), *items[end:])[::-1])


@instruction("BUILD_MAP", "BUILD_CONST_KEY_MAP")
def _dictionary(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
    if own.opname == "BUILD_MAP":
        flat = _pop(stack, 2 * own.argval)
        keys, contents = flat[::2], flat[1::2]
    else:
        keys, contents = stack.pop(), _pop(stack, own.arg)
    strings.refuse_messages(keys)
    if not is_constant(keys):
        raise Misuse("the keys of a dictionary must be known while compiling")
    stack.append(dict(zip(keys, contents, strict=True)))


@instruction("DICT_MERGE", "DICT_UPDATE")
def _merge_dictionary(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
    added = stack.pop()
    stack[-own.argval] = frame.context.natively(operator.or_, stack[-own.argval], added)


@instruction("FORMAT_VALUE", "FORMAT_SIMPLE", "FORMAT_WITH_SPEC")
def _format(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
    has_format = own.opname == "FORMAT_WITH_SPEC" or (own.opname == "FORMAT_VALUE" and (own.arg or 0) & 4)
    form, thing = stack.pop() if has_format else "", stack.pop()
    if own.opname == "FORMAT_VALUE" and (conversion := (own.arg or 0) & 3):
        thing = frame.context.call(_CONVERSIONS[conversion], (thing,))
    stack.append(frame.context.call(format, (thing, form)))


@instruction("CONVERT_VALUE")
def _convert(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
    stack.append(frame.context.call(_CONVERSIONS[own.arg or 0], (stack.pop(),)))


# Functions


def _call(
    frame: Frame, stack: list[Any], given: tuple[Any, ...], keywords: dict[str, Any], slots: int
) -> None:
    """Translates a call. The top `slots` of the stack hold the function, and perhaps its first argument."""
    function, *first = (each for each in _pop(stack, slots) if each is not _NULL)
    stack.append(frame.context.call(function, (*first, *given), keywords))


@instruction("KW_NAMES")
def _keyword_names(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
    frame.keyword_names = frame.code.co_consts[own.arg or 0]


@instruction("CALL", "CALL_KW", "CALL_METHOD", "CALL_FUNCTION", "CALL_FUNCTION_KW")
def _call_with_arguments(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
    names, frame.keyword_names = stack.pop() if own.opname.endswith("_KW") else frame.keyword_names, ()
    keywords = dict(zip(names, _pop(stack, len(names)), strict=True))
    given = _pop(stack, own.argval - len(names))
    _call(frame, stack, given, keywords, 1 if own.opname.startswith("CALL_FUNCTION") else 2)


@instruction("CALL_FUNCTION_EX")
def _call_with_stars(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
    keywords = stack.pop() if own.argval & 1 else {}
    given = sequences.items_of(frame.context, stack.pop())
    _call(frame, stack, given, keywords, 2 if sys.version_info >= (3, 11) else 1)


# The bits of the operand that say what a new function is given, in the order of the stack from its top.
_FUNCTION_PARTS = {8: "closure", 4: "annotations", 2: "keyword_defaults", 1: "defaults"}


@instruction("MAKE_FUNCTION", "SET_FUNCTION_ATTRIBUTE")
def _make_function(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
    if sys.version_info < (3, 11):
        stack.pop()  # Its name.
    function = Closure(stack.pop(), frame) if own.opname == "MAKE_FUNCTION" else stack.pop()
    parts = {name: stack.pop() for bit, name in _FUNCTION_PARTS.items() if (own.arg or 0) & bit}
    stack.append(
        dataclasses.replace(function, **{name: part for name, part in parts.items() if "defaults" in name})
    )


@instruction("SETUP_WITH", "BEFORE_WITH")
def _enter(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
    if not isinstance(stack.pop(), np.errstate | warnings.catch_warnings | contextlib.nullcontext):
        raise Misuse("a `with` statement can only silence warnings, as np.errstate does")
    stack.extend((ignore, None))


def ignore(*arguments: Any, **keywords: Any) -> None:
    """Stands for a call that concerns warnings, since a kernel gives none."""


@instruction("RAISE_VARARGS")
def _raise(frame: Frame, stack: list[Any], own: Instruction, at: int) -> None:
    exception, *_ = _pop(stack, own.arg) or [RuntimeError]
    exception = exception.exception if isinstance(exception, Failure) else exception
    raise frame.context.raises(exception() if isinstance(exception, type) else exception)
