"""Rows in registers: the methods of a layout and of a fragment, and NumPy's functions of fragments."""

from . import arithmetic, elements, mapping, ordering, reductions  # noqa: F401 (they define the calls)
from .declarations import OVERLOADS, Fragment
from .layout import Layout

__all__ = ["OVERLOADS", "Fragment", "Layout"]
