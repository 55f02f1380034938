"""The attributes and methods of rows, numbers and lists."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..core.errors import Misuse
from . import bools, changes
from .context import Context
from .operands import ONE_DIMENSION, as_dtype, cast, from_python, length_of, to_python
from .subscripts import set_item
from .values import (
    List,
    Method,
    Quantiles,
    Value,
    describe,
    dtype_of,
    is_array,
    is_constant,
    is_list,
    is_number,
    members,
)

# These methods of an array are NumPy's functions of the same names.
_FUNCTIONS = (
    "all", "any", "argmax", "argmin", "argpartition", "argsort", "clip", "conj", "copy", "cumprod", "cumsum",
    "dot", "max", "mean", "min", "nonzero", "prod", "ravel", "repeat", "round", "searchsorted", "squeeze",
    "std", "sum", "take", "var",
)  # fmt: skip
_CHANGES = ("fill", "sort")
_OTHERS = ("astype", "flatten", "item", "reshape", "tolist")
_OF_LISTS = ("append", "copy", "extend")


def get_attribute(context: Context, owner: Any, name: str) -> Any:
    """Translates `owner.name`."""
    if isinstance(owner, Quantiles):
        owner = context.call(np.asarray, (owner,))
    if is_list(owner):
        if name in _OF_LISTS:
            return Method(owner, name)
    elif isinstance(owner, Value):
        return _of_value(context, owner, name)
    elif isinstance(owner, np.ndarray | np.generic):
        is_ours = name in (*_FUNCTIONS, *_CHANGES, *_OTHERS)
        return Method(owner, name) if is_ours else from_python(context.natively(getattr, owner, name))
    elif isinstance(owner, dict):
        if name in ("get", "items", "keys", "values"):
            return Method(owner, name)
    elif isinstance(
        owner, tuple | slice | int | float | str | range | np.dtype | np.finfo | np.iinfo | np.ufunc
    ):
        return context.natively(getattr, owner, name)
    elif members(owner) is None:
        return context.natively(context.guards.attribute, owner, name)
    raise Misuse(f"the attribute {name} of {describe(owner)} is not supported in a kernel")


def _of_value(context: Context, value: Value, name: str) -> Any:
    if name in (*_FUNCTIONS, *_CHANGES, *_OTHERS):
        return Method(value, name)
    if name in ("size", "shape"):
        shape = (length_of(context, value),) if value.is_row else ()
        return shape if name == "shape" else (*shape, 1)[0]
    if name in ("dtype", "itemsize") and bools.may_be_bool_or_number(value):
        raise bools.refusal("its dtype")
    known = {"dtype": value.dtype, "itemsize": value.dtype.itemsize, "ndim": int(value.is_row)}
    if name not in known and name not in ("T", "real"):
        raise Misuse(f"the attribute {name} of {describe(value)} is not supported in a kernel")
    return known.get(name, value)


def call_method(context: Context, method: Method, args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    """Translates the call of a method that `get_attribute` has returned."""
    owner, name = method.owner, method.name
    if isinstance(owner, dict):
        if not is_constant(tuple(args[:1])):
            raise Misuse("the key of a dictionary must be known while compiling: index an array instead")
        found = context.natively(getattr(owner, name), *args)
        return found if name == "get" else tuple(found)
    if is_list(owner):
        if name == "copy":
            return context.call(list, (owner,))
        (changes.append if name == "append" else changes.extend)(context, owner, *args)
    elif name == "fill":
        set_item(context, owner, slice(None), *args)
    elif name == "sort":
        changes.replace(context, owner, context.call(np.sort, (owner, *args), keywords))
    elif is_constant((owner, tuple(args), dict(keywords))):
        return from_python(context.natively(getattr(owner, name), *to_python(tuple(args)), **keywords))
    elif name in _FUNCTIONS:
        return context.call(getattr(np, name), (owner, *args), keywords)
    else:
        return context.natively(_METHODS[name], context, owner, *args, **keywords)
    return None


def _astype(context: Context, owner: Any, dtype: Any, *, casting: str = "unsafe", copy: bool = True) -> Any:
    dtype = as_dtype(dtype)
    if not np.can_cast(dtype_of(owner), dtype, casting):  # type: ignore[arg-type]
        raise Misuse(f'NumPy does not cast {dtype_of(owner)} to {dtype} with casting="{casting}"')
    owner = bools.with_forms(context, owner, frozenset())
    converted = cast(context, owner, dtype)
    return (
        context.call(np.copy, (converted,)) if copy and converted is owner and is_array(owner) else converted
    )


def _item(context: Context, owner: Any, index: Any = None) -> Any:
    if not is_number(owner):
        if index is None:
            context.require(
                context.call(np.equal, (length_of(context, owner), 1)), "item() needs one element"
            )
        owner = context.call(np.take, (owner, 0 if index is None else index))
    number = context.call({"b": bool, "f": float}.get(dtype_of(owner).kind, int), (owner,))
    return bools.with_forms(context, number, bools.in_python(owner))


def _reshape(context: Context, owner: Any, *shape: Any) -> Any:
    lengths = members(shape[0]) if len(shape) == 1 and isinstance(shape[0], tuple | List) else shape
    if len(lengths or ()) != 1:
        raise Misuse(ONE_DIMENSION)
    (wanted,), row = lengths or (), context.call(np.ravel, (owner,))
    if not (isinstance(wanted, int) and wanted == -1):
        context.require(
            context.call(np.equal, (length_of(context, row), wanted)), "reshape changes the length"
        )
    return row


_METHODS: dict[str, Any] = {
    "astype": _astype,
    "flatten": lambda context, owner: context.call(np.array, (context.call(np.ravel, (owner,)),)),
    "item": _item,
    "reshape": _reshape,
    "tolist": lambda context, owner: (
        _item(context, owner)
        if is_number(owner)
        else bools.with_forms(context, context.call(list, (owner,)), bools.in_python(owner))
    ),
}
