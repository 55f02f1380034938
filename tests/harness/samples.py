"""Seeded inputs of shape (blocks, threads). Each row has a flavour that breaks some implementation."""

import zlib

import ml_dtypes
import numpy as np

from ..oracle.values import BOOL, COMPLEXES, FLOATS, INTEGERS, bits, convert
from .compiler import cuda

WARPS = (32, 64)
ARITHMETIC = ("sum", "prod")
EXTREMES = ("min", "max", "absmax")
BITWISE = ("and", "or", "xor")


def operators_for(dtype):
    if dtype in COMPLEXES:
        return ARITHMETIC
    return ARITHMETIC + EXTREMES + (() if dtype in FLOATS else BITWISE)


def variants_for(dtype):
    """Every scalar operator on `dtype`, as keyword arguments."""
    with_nan = [{"op": op, "propagate_nan": True} for op in EXTREMES if dtype in FLOATS]
    return [{"op": op} for op in operators_for(dtype)] + with_nan


def seeded(*seed):
    return np.random.default_rng(zlib.crc32(repr(seed).encode()))


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def random_bits(rng, dtype, size):
    return rng.integers(0, 256, size * dtype.itemsize, dtype="u1").view(dtype)


def _sprinkled(rng, row, specials, share):
    places = rng.choice(len(row), max(1, int(share * len(row))), replace=False)
    row[places] = rng.choice(specials, len(places))
    return row


def _float_rows(rng, dtype, size):
    info, unsigned = ml_dtypes.finfo(dtype), np.dtype(f"u{dtype.itemsize}")
    sign, infinity = unsigned.type(1 << info.bits - 1), bits(convert([np.inf], dtype))[0]

    def signed(magnitudes):
        return np.concatenate([bits(magnitudes), bits(magnitudes) | sign]).view(dtype)

    def inexact():
        return convert(rng.normal(size=size) * 2.0 ** rng.integers(-6, 7, size), dtype)

    nans = signed(np.array([infinity + 1, infinity | (1 << info.nmant - 1), sign - 1], unsigned).view(dtype))
    limits = [0, 1, np.inf, float(info.max), float(info.smallest_normal), float(info.smallest_subnormal)]
    edges, zeros = signed(convert(limits, dtype)), signed(np.zeros(1, dtype))
    close = bits(convert([1.5], dtype)) + rng.integers(0, 1 << min(info.nmant - 2, 33), size).astype(unsigned)
    yield inexact()
    yield convert(rng.choice([-1, 1], size) * (1 + rng.normal(size=size) / 16), dtype)
    yield _sprinkled(rng, inexact(), nans, 1 / 40)
    yield -np.abs(inexact())
    yield rng.choice(zeros, size)
    yield rng.choice(nans, size)
    yield rng.choice(np.concatenate([edges, nans[:2]]), size)
    yield (bits(random_bits(rng, dtype, size)) & (sign | (1 << info.nmant - 3) - 1)).view(dtype)
    yield convert(rng.integers(-2, 3, size), dtype)
    yield np.full(size, zeros[1])
    yield random_bits(rng, dtype, size)
    yield _sprinkled(rng, rng.choice(nans, size), edges, 1 / 10)
    yield close.view(dtype)
    yield (close | sign).view(dtype)
    yield np.full(size, convert(rng.choice([-np.inf, np.inf]), dtype))
    yield _sprinkled(rng, np.abs(inexact()), edges, 1 / 20)


def _integer_rows(rng, dtype, size):
    info, half = np.iinfo(dtype), 4 * dtype.itemsize
    middle = [(1 << half) - 1, 1 << half, 1 << half - 1, info.max // 2, info.max // 2 + 1]
    edges = np.array([0, 1, info.max, info.min, info.min + 1, *middle], dtype)
    top = np.array(1 << info.bits - 1, f"u{dtype.itemsize}").view(dtype)

    def noise():
        return random_bits(rng, dtype, size)

    yield noise()
    yield noise() | 1
    yield noise() | top
    yield noise() & ~top
    yield rng.choice(edges, size)
    yield noise()[0] ^ (noise() & middle[0])
    yield rng.integers(-2, 3, size).astype(dtype)
    yield _sprinkled(rng, np.zeros(size, dtype), noise(), 1 / 10)
    yield _sprinkled(rng, ~np.zeros(size, dtype), noise(), 1 / 10)
    yield np.full(size, info.min, dtype)
    yield np.full(size, info.max, dtype)
    yield (rng.integers(-1, 2, size) << half).astype(dtype) ^ (noise() & middle[0])
    yield noise() | middle[0]


def _bool_rows(rng, dtype, size):
    for share in (0.5, 0.03, 0.97, 0, 1):
        yield rng.random(size) < share


def samples(dtype, shape=WARPS, seed=0):
    """The first rows are the ones that show most, so a few rows are enough for a large block."""
    dtype = np.dtype(dtype)
    if dtype in COMPLEXES:
        values = np.empty(shape, dtype)
        values.real, values.imag = (samples(values.real.dtype, shape, (seed, part)) for part in "ri")
        values.imag[1::16] /= 16
        return values
    make = _bool_rows if dtype == BOOL else _integer_rows if dtype in INTEGERS else _float_rows
    rng, rows = seeded(dtype.name, shape, seed), []
    with np.errstate(all="ignore"):
        while len(rows) < shape[0]:
            rows.extend(make(rng, dtype, shape[1]))
    return np.stack(rows[: shape[0]])


def batch(dtype, size, shape=WARPS):
    return tuple(samples(dtype, shape, seed) for seed in range(size))


def finite(dtype, shape=WARPS, seed=0):
    """Ordinary numbers whose sums are inexact."""
    return convert(seeded("finite", shape, seed).normal(1, 3, shape), dtype)


def indices(dtype, shape=WARPS):
    """For argmin and argmax: ranks, falling ranks, repeats, and any number of the type."""
    rng, ranks = seeded("indices", shape), np.arange(shape[1])
    anything = samples(dtype, shape, "indices")
    rows = [pick(rng, [ranks, ranks[::-1], rng.integers(0, 4, shape[1]), row, row]) for row in anything]
    return np.stack([row.astype(dtype) for row in rows])


def _flags(rng, shape, shares):
    per_warp = rng.choice(shares, (shape[0], -(-shape[1] // 32)))
    return rng.random(shape) < per_warp.repeat(32, axis=1)[:, : shape[1]]


def validity(shape=WARPS, seed=0):
    """Warps that are full, empty or in between. In the last row nobody is valid."""
    valid = _flags(seeded("valid", shape, seed), shape, [0, 0.05, 0.5, 0.5, 0.9, 0.9, 1])
    valid[-1] = False
    return valid


def heads(shape=WARPS, seed=0):
    """Segments from one thread to several warps long. The second row has no head."""
    head = _flags(seeded("head", shape, seed), shape, [0, 0, 0.04, 0.1, 0.3, 0.9])
    head[1:2] = False
    head[2::3, ::64] = True
    return head


def masks(shape=WARPS, seed=0):
    """A mask for each lane. A warp splits into up to four sets, and a lane in none of them gets 0."""
    rng, lanes = seeded("mask", shape, seed), np.arange(32)

    def one_warp():
        edge, noise = rng.integers(1, 32), rng.random(32)
        team = pick(
            rng,
            [
                lanes * 0 + 1,
                lanes < edge,
                lanes >= edge,
                noise < 0.15,
                noise < 0.5,
                noise < 0.9,
                noise * 4 + 1,
            ],
        ).astype(int)
        return ((team[:, None] == team) << lanes).sum(axis=1) * (team > 0)

    return np.stack([one_warp() for _ in range(shape[0] * shape[1] // 32)]).reshape(shape).astype("u4")


def uniform(value):
    """The same on all the threads of a block, as `initial` must be."""
    return np.broadcast_to(value[:, -1:], value.shape)


def moments(dtype, shape=WARPS, count="i4"):
    """States for "welford". An empty one holds garbage, which must not show."""
    rng = seeded("moments", shape)
    counts = rng.integers(0, 5, shape)
    counts[1::4] = 1
    counts[3::4] *= rng.random(counts[3::4].shape) < 0.1
    mean = np.where(counts == 0, rng.choice([0, np.nan, np.inf, 7], shape), rng.normal(3, 2, shape))
    return counts.astype(count), convert(mean, dtype), convert(rng.random(shape) * (counts > 1), dtype)


def softmax_states(dtype, shape=WARPS):
    """States for "online_softmax", some neutral, and some too large to exponentiate unshifted."""
    rng = seeded("softmax", shape)
    neutral = _flags(rng, shape, [0, 0, 0.75, 1])
    peak = rng.normal(0, 2, shape) + rng.choice([0, -1000, 1000], (shape[0], 1))
    total = np.where(neutral, 0, 1 + rng.random(shape))
    return convert(np.where(neutral, -np.inf, peak), dtype), convert(total, dtype)


def recurrence(shape=WARPS, dtype="u4"):
    """Maps `x -> a * x + b` for `compose`. Each `a` is odd, so no operand is ever forgotten."""
    return samples(dtype, shape, "a") | 1, samples(dtype, shape, "b")


@cuda.jit(device=True)
def compose(f, g):
    return f[0] * g[0], f[1] * g[0] + g[1]


@cuda.jit(device=True)
def compose_packed(f, g):
    """`compose` on the two halves of a uint32."""
    return ((f >> 16) * (g >> 16) << 16) | (((f & 0xFFFF) * (g >> 16) + g) & 0xFFFF)


@cuda.jit(device=True)
def add(a, b):
    return a + b


@cuda.jit(device=True)
def first(a, b):
    return a


@cuda.jit(device=True)
def last(a, b):
    return b
