"""Programs built on numba_warp. Each runs with or without a GPU: `python -m examples.softmax`.

Those that write their own kernels pass `sync=False` to their stores, which saves two barriers, because no
output overlaps an input.
"""
