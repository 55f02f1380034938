"""Ten everyday functions of a row, as NumPy users write them. `peer_rows.py` has them in torch and JAX."""

import numpy as np


def softmax(v: np.ndarray) -> np.ndarray:
    e = np.exp(v - v.max())
    return e / e.sum()


def rms_norm(v: np.ndarray, weight: np.ndarray, eps: float = 1e-6) -> np.ndarray:
    return v / np.sqrt(np.mean(v**2) + eps) * weight


def zscore(v: np.ndarray) -> np.ndarray:
    return (v - v.mean()) / v.std()


def nan_anomaly(v: np.ndarray) -> np.ndarray:
    return (v - np.nanmean(v)) / np.nanstd(v, ddof=1)


def pearson_r(a: np.ndarray, b: np.ndarray) -> np.floating:
    da, db = a - a.mean(), b - b.mean()
    return (da * db).sum() / np.sqrt((da**2).sum() * (db**2).sum())


def ffill(v: np.ndarray) -> np.ndarray:
    latest = np.where(np.isnan(v), 0, np.arange(len(v)))
    return v[np.maximum.accumulate(latest)]


def mad(v: np.ndarray) -> np.floating:
    return np.median(np.abs(v - np.median(v)))


def winsorize(v: np.ndarray, percent: float = 5) -> np.ndarray:
    low, high = np.percentile(v, [percent, 100 - percent])
    return np.clip(v, low, high)


def sparsemax(v: np.ndarray) -> np.ndarray:
    falling = np.sort(v)[::-1]
    excess = np.cumsum(falling) - 1
    counts = np.arange(1, len(v) + 1)
    support = counts[falling * counts > excess][-1]
    return np.maximum(v - excess[support - 1] / support, 0)


def rank(v: np.ndarray) -> np.ndarray:
    ranks = np.empty(len(v))
    ranks[np.argsort(v, kind="stable")] = np.arange(1, len(v) + 1)
    return ranks


FUNCTIONS = (softmax, rms_norm, zscore, nan_anomaly, pearson_r, ffill, mad, winsorize, sparsemax, rank)
