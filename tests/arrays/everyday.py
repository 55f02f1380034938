"""Functions of a row as NumPy users write them. Each must run unchanged under `rowwise`.

A parameter called `v`, `a`, `b`, `x`, `y` or `logits` is a row, and the others keep their defaults.
The benchmark has ten more.
"""

import functools
import math
import warnings
from collections import namedtuple

import numpy as np
from numpy import exp, log1p


def logsumexp(v):
    top = np.max(v)
    return top + np.log(np.sum(np.exp(v - top)))


def cross_entropy(logits, label=0):
    shifted = logits - logits.max()
    return np.log(np.exp(shifted).sum()) - shifted[label]


def l2_normalize(v):
    length = np.linalg.norm(v)
    return v / length if length > 0 else v


def minmax_scale(v):
    return (v - v.min()) / (v.max() - v.min())


def skewness(v):
    d = v - v.mean()
    return np.mean(d**3) / np.mean(d**2) ** 1.5


def share_beyond(v, sigmas=2.0):
    far = abs(v - np.mean(v)) > sigmas * np.std(v)
    return far.sum() / v.size


def ewma(v, alpha=0.1):
    out = np.empty_like(v, dtype=float)
    out[0] = v[0]
    for i in range(1, len(v)):
        out[i] = alpha * v[i] + (1 - alpha) * out[i - 1]
    return out


def moving_mean(v, window=5):
    return np.convolve(v, np.ones(window) / window, mode="valid")


def mean_abs_change(v):
    return np.abs(np.diff(v)).mean()


def autocorrelation(v, lag=1):
    d = v - v.mean()
    return np.mean(d[lag:] * d[:-lag]) / v.var()


def trapezoid(y, x):
    return np.sum((x[1:] - x[:-1]) * (y[1:] + y[:-1]) / 2)


def longest_spell(v, threshold=0.0):
    longest = current = 0
    for value in v:
        current = current + 1 if value > threshold else 0
        longest = max(longest, current)
    return longest


def gini(v):
    ordered, n = np.sort(np.abs(v)), len(v)
    return (2 * np.arange(1, n + 1) - n - 1).dot(ordered) / (n * ordered.sum())


def max_drawdown(v):
    wealth = np.cumprod(1 + v / 1000)
    return (1 - wealth / np.maximum.accumulate(wealth)).max()


def detrend(v):
    t = np.linspace(-1, 1, len(v))
    slope = t @ v / (t @ t)
    return v - v.mean() - slope * t


def entropy(v):
    p = np.abs(v) / np.abs(v).sum()
    p = p[p > 0]
    return -np.sum(p * np.log2(p))


def interpolate_gaps(v):
    v = v.astype(float)
    missing = np.isnan(v)
    if missing.all() or not missing.any():
        return v
    index = np.arange(len(v))
    v[missing] = np.interp(index[missing], index[~missing], v[~missing])
    return v


def sigma_clip(v, sigmas=1.5, rounds=5):
    keep = np.ones(len(v), dtype=bool)
    for _ in range(rounds):
        kept = v[keep]
        narrower = np.abs(v - kept.mean()) <= sigmas * kept.std()
        if (narrower == keep).all():
            break
        keep = narrower
    return v[keep].mean(), keep.sum()


def trimmed_mean(v, share=0.1):
    k = int(share * v.size)
    return np.sort(v)[k : v.size - k].mean()


def top_k_softmax(v, k=3):
    best = np.argsort(-v, kind="stable")[:k]
    weights = np.zeros(v.shape, np.float32)
    weights[best] = np.exp(v[best] - v[best[0]])
    weights /= weights.sum()
    return weights


def peaks(v):
    found = np.zeros_like(v, dtype=bool)
    found[1:-1] = (v[1:-1] > v[:-2]) & (v[1:-1] > v[2:])
    return found


def zero_crossings(v):
    return np.count_nonzero(np.diff(np.signbit(v)))


def first_above(v, threshold=5):
    hits = np.where(v > threshold)[0]
    return hits[0] if len(hits) else -1


def first_above_by_loop(v, threshold=5):
    first = None
    for i, value in enumerate(v):
        if value > threshold and first is None:
            first = i
    return -1 if first is None else first


def summary(v):
    return np.array([v.min(), np.median(v), v.max(), len(v)])


Spread = namedtuple("Spread", "iqr span")


def spread(v):
    quartiles = np.quantile(v, [0.25, 0.75])
    return Spread(iqr=np.diff(quartiles)[0], span=max(v) - min(v))


def deciles(v):
    return np.percentile(v, np.arange(0, 101, 10))


def running_mean(v, window=4):
    sums = np.cumsum(np.concatenate(([0.0], v)))
    return (sums[window:] - sums[:-window]) / window


def rolling_max(v, window=3):
    return np.array([v[max(0, i - window + 1) : i + 1].max() for i in range(len(v))])


def correlogram(v):
    d = v - v.mean()
    return np.array([np.dot(d[: len(d) - lag], d[lag:]) for lag in range(6)]) / np.dot(d, d)


def _gaussian(radius, width):
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / width) ** 2)
    taps /= taps.sum()
    return taps


def smooth(v):
    return np.convolve(np.pad(v, 3, mode="reflect"), _gaussian(3, 1.5), "valid")


def full_convolution(v):
    return np.convolve(v, v)


def diffuse(v, steps=3):
    old = v.astype(np.float64)
    new = old.copy()
    for _ in range(steps):
        new[1:-1] = old[1:-1] + 0.25 * (old[2:] - 2 * old[1:-1] + old[:-2])
        old, new = new, old
    return old


def huber_location(v, k=1.345):
    centre, change, rounds = np.median(v), 1.0, 0
    while change > 1e-2 and rounds < 20:
        rounds += 1
        weights = np.minimum(1, k / np.maximum(np.abs(v - centre), 1e-6))
        change = abs((estimate := np.average(v, weights=weights)) - centre)
        centre = estimate
    return centre


def softplus(v):
    return np.maximum(v, 0) + log1p(exp(-abs(v)))


def gelu(v):
    return 0.5 * v * (1 + np.tanh(math.sqrt(2 / math.pi) * (v + 0.044715 * v**3)))


def cosine(a, b):
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(a @ b) / math.hypot(np.linalg.norm(a), 0) / np.linalg.norm(b)


def safe_ratio(a, b):
    return np.divide(a, b, out=np.zeros(len(a)), where=b != 0)


def _ranks(v):
    return v.argsort(kind="stable").argsort(kind="stable")


def spearman(a, b):
    n = a.shape[0]
    return 1 - 6 * sum((_ranks(a) - _ranks(b)) ** 2) / (n * (n**2 - 1))


def kolmogorov_smirnov(a, b):
    pooled = np.concatenate([a, b])
    first, second = (np.searchsorted(np.sort(each), pooled, side="right") / len(each) for each in (a, b))
    return np.abs(first - second).max()


def histogram(v, bins=7):
    counts = np.zeros(bins, int)
    low, high = float(v.min()), float(v.max())
    for value in v.tolist():
        counts[min(int((value - low) / (high - low + 1) * bins), bins - 1)] += 1
    return counts


def discounted_returns(v, gamma=0.9):
    returns, later = np.zeros(len(v)), 0.0
    for t in reversed(range(len(v))):
        returns[t] = later = float(v[t]) + gamma * later
    return returns


def cusum(v, slack=0.5):
    out = []
    total = 0.0
    for value in v:
        total = max(0.0, total + float(value) - slack)
        out.append(total)
    return np.array(out)


def inversions(v):
    v, count = v[:8], 0
    for i in range(len(v)):
        for j in range(i + 1, len(v)):
            if v[i] <= v[j]:
                continue
            count += 1
    return count


def clean_in_place(v):
    v[v < 0] = 0
    v[::2] *= 2
    v -= v.min()
    return v


def skip_warnings(v):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        return np.nanmax(v) - np.nanmin(v), np.nanmedian(v)


def rebase(v):
    return v - v[:1] + np.sum(v, where=v > 0) / v[..., 1:].size


def slope_of(v):
    return np.gradient(v, 0.5)


def classify(v):
    return np.digitize(v, [-5, 0, 5]) + np.select([v > 10, v < -10], [10, -10], 0)


def horner(v):
    return np.polyval([1e-3, -0.5, 2], v)


def moments(v, orders=(1, 2, 3)):
    return tuple(np.mean((v / 10) ** order) for order in orders)


def resample(v, count=150):
    return np.interp(np.linspace(0, len(v) - 1, count), np.arange(len(v)), v)


def weighted_steps(a, b):
    total = 0
    for number, (first, second) in enumerate(zip(a, b, strict=True), 1):
        total += number * float(first - second)
    return total


def standardised(v, method="robust", floor=None):
    def scaled(centre, scale):
        return (v - centre) / (scale if floor is None else max(scale, floor))

    if method == "robust":
        return scaled(np.median(v), np.subtract(*np.percentile(v, [75, 25])).astype(np.float32))
    if method != "plain":
        raise ValueError(f"unknown method {method!r}")
    return scaled(v.mean(), v.std())


def folded(v):
    return functools.reduce(lambda best, value: value if abs(value) > abs(best) else best, v)


def shifted_sum(v):
    total = 0
    for shift in (-1, 0, 1):
        total = total + np.roll(v, shift)
    return total


def upsample(v):
    return np.append(np.repeat(v[:4], 2), np.tile(v[-2:], 3))
