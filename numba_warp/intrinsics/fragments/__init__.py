"""Rows in registers: the methods of a layout and of a fragment, and NumPy's functions of fragments.

This declares them. The modules that define them load with a back end, which keeps the import short.
"""

from .declarations import OVERLOADS, Fragment
from .layout import Layout

__all__ = ["OVERLOADS", "Fragment", "Layout"]
