"""Checks of the installation, each failing with one sentence that says what to do."""

from __future__ import annotations

import functools

import numpy as np


def check_numpy() -> None:
    """numba-cuda looks up `np.row_stack` on its first compile."""
    if not hasattr(np, "row_stack"):
        raise RuntimeError(
            f'numba-cuda cannot compile with NumPy {np.__version__}: run pip install "numpy<2.5".'
        )


def check_no_simulator(caller: str) -> None:
    from numba import cuda

    if cuda.config.ENABLE_CUDASIM:
        raise RuntimeError(
            f"{caller} needs Numba's real compiler, which its simulator replaces: unset NUMBA_ENABLE_CUDASIM."
        )


@functools.cache
def toolkit_targets() -> tuple[tuple[int, int], ...]:
    """The compute capabilities that the installed CUDA toolkit compiles for."""
    try:
        from cuda.bindings import nvjitlink
        from numba.cuda.cudadrv import nvrtc, nvvm

        nvvm.NVVM()
        nvvm.LibDevice()
        nvjitlink.version()
        return tuple(nvrtc.get_supported_ccs())
    except Exception as error:  # Each library has its own way of being absent.
        raise RuntimeError(
            'No usable CUDA toolkit was found: run pip install "numba_warp[cu13]" (or [cu12]), '
            "which needs no GPU."
        ) from error
