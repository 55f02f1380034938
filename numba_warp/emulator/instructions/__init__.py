"""The instructions that only compute: each maps its sources to its results, for all threads at once."""

from . import compare, convert, floating, integer, moves  # noqa: F401 (they fill the table)
from .table import only_computes, operation_for

__all__ = ["only_computes", "operation_for"]
