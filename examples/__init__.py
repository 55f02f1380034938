"""Whole kernels built on numba_warp. Each runs with or without a GPU: `python -m examples.softmax`."""
