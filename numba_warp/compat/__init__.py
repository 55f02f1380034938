"""The only place that touches private Numba names."""

from .device import pretend_device

__all__ = ["pretend_device"]
