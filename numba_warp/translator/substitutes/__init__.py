"""Plain Python versions of more functions, which are translated in place of the real ones."""

from . import arranging, numerical, python

__all__ = ["arranging", "numerical", "python"]
