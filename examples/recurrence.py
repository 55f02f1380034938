"""The linear recurrence `h[t] = a[t] * h[t - 1] + b[t]` along rows, as a scan with an operator of our own."""

import numpy as np

import numba_warp as nw

LARGEST_TERM = 2.0**64
Step = tuple[float, float]


def then(first: Step, second: Step) -> Step:
    """Two steps `h -> a * h + b`, one after the other, are again such a step."""
    return first[0] * second[0], first[1] * second[0] + second[1]


@nw.rowwise
def recurrence(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Takes floats. Each row's state starts at 0. A factor outside [-1, 1] makes a row much slower."""
    b = b.astype(np.result_type(a, b))
    # A scan multiplies long runs of factors together. If they grow, the products overflow or cancel where a
    # loop's states do not. If they underflow, huge terms are lost. Such rows get the loop.
    if ((np.abs(a) <= 1) & (np.abs(b) <= LARGEST_TERM)).all():
        return nw.scan((a, b), then)[1]
    for t in range(1, len(b)):
        b[t] += a[t] * b[t - 1]
    return b


if __name__ == "__main__":
    print(recurrence(np.full((1, 6), 0.5, np.float32), np.ones((1, 6), np.float32)))
