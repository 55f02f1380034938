"""Computes the linear recurrence `h[t] = a[t] * h[t - 1] + b[t]` along each row.

It looks like a job for a loop, but a scan with an operator of our own can compute all the steps in parallel.
"""

import numpy as np

import numba_warp as nw

LARGEST_TERM = 2.0**64
Step = tuple[float, float]


def then(first: Step, second: Step) -> Step:
    """Returns the one step `h -> a * h + b` that has the effect of `first` followed by `second`."""
    return first[0] * second[0], first[1] * second[0] + second[1]


@nw.rowwise
def recurrence(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Returns `h` for rows of floats, starting from 0. A row with an `a` outside [-1, 1] is much slower."""
    b = b.astype(np.result_type(a, b))
    # A scan multiplies many elements of `a` together. If they exceed 1, those products can overflow or cancel
    # even though `h` does not. If a product underflows, a huge `b` is lost. Such rows use the loop below.
    if ((np.abs(a) <= 1) & (np.abs(b) <= LARGEST_TERM)).all():
        return nw.scan((a, b), then)[1]
    for t in range(1, len(b)):
        b[t] += a[t] * b[t - 1]
    return b


if __name__ == "__main__":
    print(recurrence(np.full((1, 6), 0.5, np.float32), np.ones((1, 6), np.float32)))
