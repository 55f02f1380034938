"""What the examples ask of their arguments."""

import ml_dtypes
import numpy as np


def require_rows(x: np.ndarray, *per_column: np.ndarray) -> None:
    if x.ndim != 2 or x.size == 0 or x.dtype not in (np.float32, ml_dtypes.bfloat16):
        raise ValueError(f"expected rows of float32 or bfloat16, not {x.dtype} of shape {x.shape}")
    for vector in per_column:
        if vector.shape != x.shape[1:]:
            raise ValueError(f"rows of {x.shape[1]} need one number for each column, not {vector.shape}")


def require_same_shape(a: np.ndarray, b: np.ndarray) -> None:
    if a.shape != b.shape:
        raise ValueError(f"expected arrays of one shape, not {a.shape} and {b.shape}")
