"""What each step computes, in NumPy. Every function maps one value a thread to one result a thread."""

import numpy as np


def _fan_out(x: np.ndarray, count: int) -> np.ndarray:
    return x[:, None] * (np.arange(count) + 1.5)


def _fold(values: np.ndarray) -> np.ndarray:
    return values @ 0.5 ** np.arange(values.shape[1])[::-1]


def _eight_sums(x: np.ndarray) -> np.ndarray:
    return _fan_out(x, 8).reshape(-1, 32, 8).sum(axis=1)


def reduce(op: str, width: int, x: np.ndarray, extra: np.ndarray) -> np.ndarray:
    groups = (np.abs(x) if op == "absmax" else x).reshape(-1, width)
    return (groups.sum(axis=1, dtype=x.dtype) if op == "sum" else groups.max(axis=1)).repeat(width)


def argmax(threads: int, x: np.ndarray, extra: np.ndarray) -> np.ndarray:
    winners = x.reshape(-1, 32).argmax(axis=1) + np.arange(0, len(x), 32)
    return (x[winners] + winners % threads).repeat(32)


def eight_sums(x: np.ndarray, extra: np.ndarray) -> np.ndarray:
    return _fold(_eight_sums(x)).repeat(32)


def eight_sums_scattered(x: np.ndarray, extra: np.ndarray) -> np.ndarray:
    return np.tile(_eight_sums(x), 4).ravel()


def scan(width: int, x: np.ndarray, extra: np.ndarray) -> np.ndarray:
    return x.reshape(-1, width).cumsum(axis=1, dtype=x.dtype).ravel()


def flag_scan(x: np.ndarray, extra: np.ndarray) -> np.ndarray:
    return scan(32, x & 1, extra)


def in_mask(masks: np.ndarray) -> np.ndarray:
    return (masks >> np.arange(len(masks)) % 32) & 1 == 1


def masked_sum(x: np.ndarray, masks: np.ndarray) -> np.ndarray:
    return reduce("sum", 32, x * in_mask(masks), masks)


def segmented_sum(x: np.ndarray, heads: np.ndarray) -> np.ndarray:
    starts = np.flatnonzero(heads)
    return np.add.reduceat(x, starts, dtype=x.dtype).repeat(np.diff(starts, append=len(x)))


def sort(count: int, x: np.ndarray, extra: np.ndarray) -> np.ndarray:
    return _fold(np.sort(_fan_out(x, count).reshape(-1, 32 * count), axis=1).reshape(-1, count))
