"""Importing this gives each declared call its definition, and fills `OVERLOADS`."""

from . import arithmetic, elements, grid, mapping, ordering, reductions  # noqa: F401
