"""Computes a z-score of each series that outliers hardly affect. NaN marks a missing value.

It uses the median in place of the mean, and the median absolute deviation in place of the standard deviation.
"""

import numpy as np

import numba_warp as nw

# For normally distributed data, this turns a median absolute deviation into a standard deviation.
NORMAL_SCALE = 1.4826


@nw.rowwise
def robust_zscore(series: np.ndarray) -> np.ndarray:
    deviations = series - np.nanmedian(series)
    return deviations / (NORMAL_SCALE * np.nanmedian(np.abs(deviations)))


if __name__ == "__main__":
    by_time = np.array([[3, 0], [1, np.nan], [2, 1], [100, 3]], np.float32)
    print(robust_zscore(by_time, axis=0))
