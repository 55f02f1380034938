"""The oracle agrees with NumPy where grouping cannot matter, and with sums written out where it does."""

from functools import reduce

import numpy as np
import pytest

from .. import oracle
from ..harness.samples import finite, heads, masks, samples, validity
from . import row_trees
from .elementwise import FLOAT8S, to_float8
from .values import BFLOAT16, Expected, convert

pytestmark = [pytest.mark.host, pytest.mark.default_compiler]
UFUNCS = {"sum": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum, "xor": np.bitwise_xor}


@pytest.mark.parametrize("threads", [1, 31, 48, 1000])
@pytest.mark.parametrize("op", UFUNCS)
def test_blocks_and_tiles_of_integers_agree_with_numpy(op, threads):
    x = samples("i8", (13, threads))
    forward = UFUNCS[op].accumulate(x, axis=1)
    backward = UFUNCS[op].accumulate(x[:, ::-1], axis=1)[:, ::-1]
    assert (oracle.block_reduce(x, op).values == forward[:, -1:]).all()
    assert (oracle.block_scan(x, op).values == forward).all()
    assert (oracle.block_scan(x, op, reverse=True, exclusive=True).values[:, :-1] == backward[:, 1:]).all()
    for block in (7, 96, 1024):
        assert (oracle.tile_scan(x, x.dtype, op, threads=block).values == forward).all()
        columns = oracle.tile_scan(x.T.copy(), x.dtype, op, threads=block, axis=0, reverse=True)
        assert (columns.values == backward.T).all()
        assert (oracle.tile_reduce(x, x[:, 0], op, threads=block).values == forward[:, -1]).all()


@pytest.mark.parametrize("reverse", [False, True])
def test_segments_agree_with_a_loop(reverse):
    x, head, valid, mask = samples("u8") % 1000, heads(), validity(), masks()
    options = {"head": head, "valid": valid}
    in_block = oracle.block_scan(x, reverse=reverse, **options).values
    in_warp = oracle.warp_scan(x, mask=mask, reverse=reverse, **options).values
    reduced = oracle.warp_reduce(x, mask=mask, **options).values

    def sums(row, rank, ranks):
        segment = dict(zip(ranks, np.cumsum(head[row, ranks]), strict=True))
        mates = [other for other in ranks if segment[other] == segment[rank] and valid[row, other]]
        before = [other for other in mates if (other >= rank if reverse else other <= rank)]
        return x[row, before].sum(), x[row, mates].sum()

    for row, rank in np.ndindex(x.shape):
        assert in_block[row, rank] == sums(row, rank, list(range(x.shape[1])))[0]
        if mask[row, rank]:
            ranks = [rank // 32 * 32 + lane for lane in range(32) if mask[row, rank] >> lane & 1]
            assert (in_warp[row, rank], reduced[row, rank]) == sums(row, rank, ranks)


def test_float_groupings_are_the_documented_ones():
    x = finite("f4", (500, 6))
    a, b, c, d, e, f = x.T
    assert (oracle.block_reduce(x).values[:, 0] == ((a + b) + (c + d)) + (e + f)).all()
    assert (oracle.block_scan(x).values[:, 5] == (a + b) + ((c + d) + (e + f))).all()
    assert (oracle.block_scan(x, reverse=True).values[:, 1] == ((b + c) + (d + e)) + f).all()
    assert (oracle.warp_reduce(x, mask=0b110101).values[:, 0] == (a + c) + (e + f)).all()
    assert (oracle.warp_scan(x, mask=0b010101).values[:, 4] == a + (c + e)).all()
    assert (oracle.tile_reduce(x, a, threads=8).values == reduce(np.add, x.T)).all()


def test_a_rows_groupings_are_the_documented_ones():
    x, lengths = finite("f4", (500, 8)), np.full(500, 7)
    a, b, c, d, e, f, g, h = x.T
    assert (row_trees.reduce(x, lengths).values[:, 0] == ((a + b) + (c + d)) + ((e + f) + g)).all()
    forward, total = row_trees.scan(x, lengths, initial=h[:, None], total=True)
    assert (forward.values[:, 6] == ((h + ((a + b) + (c + d))) + (e + f)) + g).all()
    assert (total.values[:, 0] == h + (((a + b) + (c + d)) + ((e + f) + g))).all()
    assert (row_trees.scan(x, lengths, reverse=True).values[:, 1] == b + ((c + d) + ((e + f) + g))).all()
    assert (row_trees.scan(x, lengths, head=np.arange(8) == 1).values[:, 4] == (b + (c + d)) + e).all()


@pytest.mark.parametrize("dtype", FLOAT8S, ids=str)
def test_float8_agrees_with_ml_dtypes_within_its_range(dtype):
    x = np.arange(1 << 16, dtype="u2").view(BFLOAT16).astype("f4")
    x = x[np.abs(x) <= 448]
    Expected(x.astype(dtype)).check(to_float8(x, dtype))


def test_conversion_rounds_once():
    just_above_a_tie = 1 + 2.0**-8 + 2.0**-40
    assert convert(just_above_a_tie, BFLOAT16) == 1 + 2.0**-7
    assert convert(2**62 + 2**54 + 1, BFLOAT16) == 2.0**62 + 2.0**55
    assert convert(1 + 2.0**-8, BFLOAT16) == 1


def test_comparison_sees_the_sign_of_zero_and_optionally_nan_payloads():
    want = np.array([0, 0x7FC00000], "u4").view("f4")
    got = np.array([0x80000000, 0x7FC00001], "u4").view("f4")
    assert Expected(want).wrong(got).tolist() == [True, False]
    assert Expected(want, keeps_nan_bits=True).wrong(got).tolist() == [True, True]
