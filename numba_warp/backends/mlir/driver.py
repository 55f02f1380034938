"""Sends numba-cuda-mlir's launches to a stand-in for the GPU. Its own launcher calls the driver from C++."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from numba_cuda_mlir.descriptor import MLIRDispatcher

from .. import PACKAGES
from ..driver import Gpu, as_core_error, replace_driver


def connect(gpu: Gpu) -> None:
    def configure(
        kernel: Any, griddim: Any, blockdim: Any, stream: Any = None, sharedmem: Any = 0, cluster: Any = None
    ) -> Callable[..., None]:
        config = griddim, blockdim, 0, sharedmem or 0
        return lambda *args: as_core_error(gpu.launch_on_views, kernel, config, cluster, args)

    replace_driver(PACKAGES["mlir"], gpu)
    MLIRDispatcher.configure = configure
