"""Block geometries, and values to reduce or scan across them."""

import numpy as np

from ..oracle.values import DTYPES, REALS
from .kernels import Kernel
from .samples import (
    batch,
    compose,
    indices,
    moments,
    pick,
    recurrence,
    samples,
    softmax_states,
    variants_for,
)

BLOCKS = (1, 31, 32, 33, 48, 256, 1000, 1024, (7, 9), (8, 4, 4))


def looping_kernel(block):
    """Each block loops over several rows, so that every call site reuses its scratch."""
    threads = int(np.prod(block))
    return Kernel((16 if threads <= 256 else 6, threads), block, grid=2)


def random_operands(rng, shape):
    """A value, and the keyword arguments that name an operator for it."""
    kind, dtype = rng.random(), pick(rng, DTYPES)
    if kind < 0.55:
        return samples(dtype, shape), pick(rng, variants_for(dtype))
    if kind < 0.75:
        return batch(dtype, pick(rng, [2, 3, 5]), shape), pick(rng, variants_for(dtype))
    if kind < 0.9:
        pair = samples(pick(rng, REALS), shape), indices(pick(rng, ["i4", "i8"]), shape)
        return pair, {"op": pick(rng, ["argmin", "argmax"])}
    value, op = pick(rng, compound_operands(shape))
    return value, {"op": op}


def compound_operands(shape):
    return [
        (recurrence(shape), compose),
        (moments("f4", shape), "welford"),
        (softmax_states("f4", shape), "online_softmax"),
        ((samples("f2", shape), (samples("i1", shape), samples("f8", shape))), "sum"),
        ((samples("f4", shape), samples("u2", shape), samples("f4", shape)), ("max", "xor", "sum")),
    ]
