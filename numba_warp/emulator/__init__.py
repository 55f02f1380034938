"""Runs a kernel's real PTX on NumPy arrays, and reports what would hang or give garbage on a GPU."""

from .faults import KernelFault, KernelWarning
from .host.launch import auto, emulate

__all__ = ["KernelFault", "KernelWarning", "auto", "emulate"]
