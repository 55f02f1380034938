"""Tells what kind of function the translated code calls, and what its name is."""

from __future__ import annotations

import functools
import inspect
import re
import warnings
from collections.abc import Mapping, Sequence
from types import FunctionType
from typing import Any

import numpy as np

from ..core.errors import Misuse
from .registry import HANDLERS, SUBSTITUTES
from .values import is_constant

_PURE_PACKAGES = {"_operator", "cmath", "math", "ml_dtypes", "numpy", "statistics"}
_IMPURE_IN_NUMPY = re.compile(r"random|load|save|fromfile|genfromtxt|memmap")
_OTHER_PURE_FUNCTIONS = (
    abs, all, any, ascii, bool, callable, dict, divmod, float, format, hasattr, int, isinstance, issubclass,
    len, list, max, min, pow, range, repr, round, slice, sorted, str, sum, tuple, type,
    functools.partial, warnings.catch_warnings,
)  # fmt: skip


def is_device_function(function: Any) -> bool:
    return hasattr(function, "py_func") and "cuda" in type(function).__module__


def _package(function: Any) -> str:
    # A decorator may have copied `__module__` from the function that it wraps, so the globals come first.
    own = function.__globals__.get("__name__") if isinstance(function, FunctionType) else None
    return str(own or getattr(function, "__module__", None)).partition(".")[0]


def is_plain(function: Any) -> bool:
    """Tells whether a call is translated by following the function's own bytecode."""
    return isinstance(function, FunctionType) and not (
        _package(function) in _PURE_PACKAGES or function in HANDLERS or function in SUBSTITUTES
    )


def is_named_tuple(function: Any) -> bool:
    return isinstance(function, type) and issubclass(function, tuple) and hasattr(function, "_fields")


def is_pure(function: Any) -> bool:
    """Tells whether a function depends only on its arguments, so that it can be called while compiling."""
    owner = getattr(function, "__self__", None)
    if isinstance(function, np.ufunc) or isinstance(
        owner, np.ufunc | np.ndarray | np.generic | np.dtype | int | float | str | tuple
    ):
        return is_constant(owner)
    if _package(function) in _PURE_PACKAGES:
        return not _IMPURE_IN_NUMPY.search(name_of(function))
    return any(function is each for each in _OTHER_PURE_FUNCTIONS)


def writes(function: Any, args: Sequence[Any], keywords: Mapping[str, Any]) -> bool:
    """Tells whether a call of NumPy's puts its result into an array that it is given."""
    if isinstance(getattr(function, "__self__", None), np.ufunc) and function.__name__ == "at":
        return True  # It writes even to a read-only array.
    return keywords.get("out") is not None or (isinstance(function, np.ufunc) and len(args) > function.nin)


def check_call(function: Any, args: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the arguments by name. If our version of a function lacks one, the error lists its own."""
    signature = inspect.signature(function)
    try:
        return signature.bind(*args, **keywords).arguments
    except TypeError as error:
        parameters = [own.replace(annotation=own.empty) for own in signature.parameters.values()]
        raise Misuse(f"{error}; in a kernel its parameters are {inspect.Signature(parameters)}") from None


def name_of(function: Any) -> str:
    """Returns a function's name as a user would write it, such as "np.linalg.norm"."""
    if isinstance(owner := getattr(function, "__self__", None), np.ufunc):
        return f"np.{owner.__name__}.{function.__name__}"
    name = getattr(function, "__name__", type(function).__name__)
    module = getattr(function, "__module__", None) or getattr(type(owner), "__module__", "builtins")
    module = re.sub(r"\._.*|\.mtrand|^builtins$|^__main__$|^_", "", module)
    module = re.sub(r"^numba_warp.*", "nw", re.sub(r"^numpy", "np", module))
    return f"{module}.{name}".lstrip(".")
