"""The only place that touches private Numba names."""
