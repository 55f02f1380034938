"""Inputs of 32 lanes that have broken other libraries, each with its answer written out."""

from dataclasses import dataclass, field

import numpy as np

SHAPE = (64, 32)
LANE = np.arange(32)
NAN, INF = np.nan, np.inf


@dataclass
class Case:
    value: object
    op: str
    answer: object
    valid: object = None
    options: dict = field(default_factory=dict)


def _lanes(values, dtype):
    return np.broadcast_to(np.asarray(values).astype(dtype), SHAPE)


def _alternating(a, b, dtype):
    return _lanes(np.where(LANE % 2, a, b), dtype)


def _one_nan(dtype):
    """A NaN in each lane in turn, with each sign. The largest number, 7, is there twice."""
    rows = np.tile(np.where(LANE % 16 == 3, 7.0, -LANE), (64, 1))
    rows[np.arange(64), np.arange(64) % 32] = np.repeat([NAN, -NAN], 32)
    return rows.astype(dtype)


_NOBODY, _SOME, _FIRST_THREE = (_lanes(flags, bool) for flags in (False, LANE % 5 == 2, LANE < 3))
_RANKS, _ZEROS = _lanes(LANE, "i4"), _alternating(-0.0, 0.0, "f4")
CASES = [
    Case(_lanes([-3, -1, -2] + [0] * 29, "i4"), "max", -1, _FIRST_THREE),
    Case(_alternating(200, 50, "u1"), "max", 200),
    Case(_alternating(2**31, 1, "u4"), "min", 1),
    Case(_alternating(-1, 1, "i1"), "min", -1),
    Case(_lanes(255, "u1"), "sum", 8160),
    Case(_lanes(2**40 + LANE, "i8"), "sum", 2**45 + 496),
    Case(_lanes(1 + LANE * 2.0**-40, "f8"), "max", 1 + 31 * 2.0**-40),
    Case(_lanes([2048] + [1] * 31, "f2"), "sum", 2080),
    *[Case(_one_nan(dtype), "max", 7) for dtype in ("f2", "f4", "f8")],
    *[Case(_one_nan(dtype), "max", NAN, options={"propagate_nan": True}) for dtype in ("f2", "f4", "f8")],
    Case(_ZEROS, "max", 0.0),
    Case(_ZEROS, "min", -0.0),
    Case(_lanes(-0.0, "f4"), "sum", -0.0, _SOME),
    Case(_lanes(-1, "f4"), "sum", 0.0, _NOBODY),
    Case((_lanes(1, "f4"), _RANKS), "argmax", (-INF, -1), _NOBODY),
    Case(_lanes(np.where(_SOME, NAN, 1), "f4"), "max", NAN, _SOME),
    Case((_lanes(-INF, "f4"), _RANKS), "argmax", (-INF, 0)),
    Case((_lanes(np.where(LANE < 24, -INF, 2), "f4"), _lanes(LANE >= 24, "f4")), "online_softmax", (2, 8)),
]
