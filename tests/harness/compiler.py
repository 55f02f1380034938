"""The compiler under test, which `--compiler` chooses. Tests take its names from here."""

import importlib
import os

import pytest

IS_MLIR = os.environ.get("NUMBA_WARP_TEST_COMPILER") == "mlir"

if IS_MLIR:
    from numba_cuda_mlir import cuda
    from numba_cuda_mlir.numba_cuda import types
    from numba_cuda_mlir.numba_cuda.core.errors import TypingError
else:
    from numba import cuda
    from numba.core.errors import TypingError
    from numba.cuda import types

__all__ = ["IS_MLIR", "TypingError", "cuda", "mlir_limit", "module", "types"]


def module(name):
    """One of the modules that both compilers have, such as "cudadrv.devicearray"."""
    return importlib.import_module(f"{'numba_cuda_mlir.numba_cuda' if IS_MLIR else 'numba.cuda'}.{name}")


def mlir_limit(reason):
    """Marks a test of something that numba-cuda-mlir itself lacks. `reason` follows its name."""
    return pytest.mark.skipif(IS_MLIR, reason=f"numba-cuda-mlir {reason}")


bfloat16, float16, float32, float64 = types.bfloat16, types.float16, types.float32, types.float64
int32, int64, uint8, uint32 = types.int32, types.int64, types.uint8, types.uint32
