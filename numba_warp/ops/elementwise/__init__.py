"""NumPy's ufuncs as functions of registers. No value makes one trap.

To add a ufunc, write its function of registers and give it a line in `table.py`. NumPy chooses the types, and
the operands arrive converted to them.
"""

from .basic import compare_exactly
from .loops import map_in_loop
from .powers import OVERFLOWING_POWER_OF_TEN, float_powers, power_of_ten
from .shared_divisor import divide_all
from .table import RELATIONS, UFUNCS

__all__ = [
    "OVERFLOWING_POWER_OF_TEN",
    "RELATIONS",
    "UFUNCS",
    "compare_exactly",
    "divide_all",
    "float_powers",
    "map_in_loop",
    "power_of_ten",
]
