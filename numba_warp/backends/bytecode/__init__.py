"""Makes one call in the source one call in the bytecode that a compiler reads."""

from .patch import merge_copies_in

__all__ = ["merge_copies_in"]
