"""Makes one call in the source one call in the bytecode that a compiler reads."""

from .patch import merge_copies

__all__ = ["merge_copies"]
