"""numba_warp beside CUB, stock Numba, torch and Triton. Run `python -m benchmarks --help`."""
