"""Seeded arguments for warp_scan and block_scan."""

import numpy as np

from .. import oracle
from ..oracle.values import each
from .samples import finite, heads, samples, uniform, validity


def initial_for(value, op):
    """A value of the result's type. For absmax it is a magnitude."""

    def one(result):
        shape = result.values.shape
        return uniform(
            np.abs(finite(result.dtype, shape)) if op == "absmax" else samples(result.dtype, shape, 9)
        )

    return each(one, oracle.block_reduce(value, op))


def random_options(rng, shape, initial, has_identity=True):
    options = {flag: True for flag in ("exclusive", "reverse", "total") if rng.random() < 0.5}
    run_time = {"valid": validity(shape), "head": heads(shape), "initial": initial}
    options |= {name: value for name, value in run_time.items() if rng.random() < 0.4}
    if "exclusive" in options and not has_identity:
        options.pop("head", None)
        options["initial"] = initial
    return options
