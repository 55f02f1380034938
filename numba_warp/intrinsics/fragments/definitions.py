"""Importing this module gives each declared call its definition, and fills `OVERLOADS`."""

from .. import grid_calls, keyed_calls  # noqa: F401
from . import arithmetic, creation, mapping, memory, ordering, position, reductions, subscripts  # noqa: F401
