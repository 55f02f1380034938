"""`exact_sums`, its stored format, and the rounding of `exact_result` both with NumPy and in a kernel."""

import math
from fractions import Fraction

import numpy as np
import pytest

import numba_warp as nw
from numba_warp.arrays.keyed.results import round_on_device

from ...algorithms.keyed.harness import LAYOUTS, keys_for, run
from ...harness.compiler import types
from ...harness.samples import seeded
from ...oracle.exact_sums import FORMATS, rounded, rounded_sums, stored_sums, true_sum, zeros

ADD = "nw.exact_add(out, k, v)"
REALS = pytest.mark.parametrize("dtype", ["f4", "f8"])


@pytest.fixture(params=["numpy", "kernel"])
def result(request, place):
    """`exact_result` as it runs for arrays on the host, or as it does for arrays on a GPU."""

    def in_kernel(*arrays):
        with place(*arrays) as device:
            out = device.empty(arrays[0].shape[2:], np.dtype(FORMATS[arrays[0].shape[1]][0]))
            round_on_device(device, [device.view(array) for array in arrays], out)
            return device.read(out)

    return nw.exact_result if request.param == "numpy" else in_kernel


def assert_same_bits(found, expected):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    found, expected = (array.reshape(-1).view(np.finfo(array.dtype).dtype) for array in (found, expected))
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(np.signbit(found[found == found]), np.signbit(expected[found == found]))


def stored(totals, dtype):
    """Returns an array that holds these `Fraction`s, in limbs of mixed signs and sizes."""
    sums, rng = zeros((len(totals),), dtype), seeded("stored", len(totals))
    _, limbs, origin = FORMATS[sums.shape[1]]
    for key, total in enumerate(totals):
        number = int(total * 2**-origin)
        for limb in range(limbs - 1):
            own = number % 2**32 + (int(rng.integers(-(2**30), 2**30)) << 32) * (limb < limbs - 3 and key % 2)
            sums[0, limb, key], number = own, (number - own) >> 32
        sums[0, limbs - 1, key] = number
    return sums


@pytest.mark.host
@REALS
def test_the_oracle_rounds_as_the_processor_does(dtype):
    a, b = (seeded(dtype, n).normal(size=500) * 2.0 ** seeded(n).integers(-40, 40, 500) for n in range(2))
    a, b = a.astype(dtype), b.astype(dtype)
    assert [rounded(true_sum(pair), dtype) for pair in zip(a.tolist(), b.tolist(), strict=True)] == (
        a + b
    ).tolist()


@REALS
def test_ties_and_their_neighbours_at_every_position(dtype, result):
    info, totals = np.finfo(dtype), [Fraction(0)]
    tiny = Fraction(float(info.smallest_subnormal))
    lowest, highest = info.minexp - info.nmant, info.maxexp - info.nmant
    for exponent in [
        *range(lowest, lowest + 3),
        *range(-70, -36),
        highest - 2,
        highest - 1,
        highest,
        highest + 40,
    ]:
        for mantissa in (2**info.nmant, 2**info.nmant + 1, 2 ** (info.nmant + 1) - 1):
            tie = (mantissa + Fraction(1, 2)) * Fraction(2) ** exponent // tiny * tiny
            nudges = 0, tiny, -tiny, *(max(Fraction(2) ** (exponent - below), tiny) for below in (12, 41))
            totals += [sign * (tie + nudge) for nudge in nudges for sign in (1, -1)]
    totals += [sign * tiny * count for count in (1, 2, 3, 2**info.nmant - 1) for sign in (1, -1)]
    sums = stored(totals, dtype)
    assert stored_sums(sums)[:, 0].tolist() == totals
    assert_same_bits(result(sums), np.array([rounded(total, dtype) for total in totals], dtype))


@pytest.mark.parametrize("dtype", ["f4", "c16", "f8", "c8"])
def test_any_limbs_in_any_number_of_copies_and_arrays(dtype, result):
    """Limbs are often near their limits, where adding two arrays as integers would overflow."""
    rng, arrays = seeded(dtype), [zeros((5, 8), dtype, copies) for copies in (4, 1, 3)]
    limbs = FORMATS[arrays[0].shape[1]][1]
    first = rng.integers(1, limbs - 4, (5, 8))
    for array in arrays:
        plane = (np.arange(array.shape[1]) % (limbs + 3))[:, None, None]
        choices = rng.choice([2**63 - 1, -(2**63), 0, -1, *rng.integers(-(2**63), 2**63 - 1, 4)], array.shape)
        array[:] = choices * ((plane >= first) & (plane < first + 3))
    before = [array.copy() for array in arrays]
    assert_same_bits(result(*arrays), rounded_sums(sum(map(stored_sums, arrays)), dtype))
    assert_same_bits(result(arrays[1]), rounded_sums(stored_sums(arrays[1]), dtype))
    assert all(map(np.array_equal, arrays, before))


@REALS
def test_special_sums(dtype, result, device):
    big, tiny, inf, nan = (
        float(np.finfo(dtype).max),
        float(np.finfo(dtype).smallest_subnormal),
        math.inf,
        math.nan,
    )
    cases = [
        ([big, big, -big], big),
        ([big, big], inf),
        ([-big, -big, -big, big], -inf),
        ([big, 1, -big], 1),
        ([big, tiny, -big], tiny),
        ([-0.0, -0.0], 0.0),
        ([-1, 1], 0.0),
        ([], 0.0),
        ([inf, -big, -big, inf], inf),
        ([-inf, big, big], -inf),
        ([inf, -inf], nan),
        ([nan, 1], nan),
        ([nan, inf], nan),
    ]
    k = np.concatenate([np.full(len(values), key, "i4") for key, (values, _) in enumerate(cases)])
    v = np.array([value for values, _ in cases for value in values], dtype)
    halves = (
        run(device, ADD, None, zeros((len(cases),), dtype, 2), k=k[i::2].copy(), v=v[i::2].copy())
        for i in (0, 1)
    )
    assert_same_bits(result(*halves), np.array([total for _, total in cases], dtype))


def test_float64_sums_are_those_of_fsum(device):
    k, v = (
        keys_for("skewed", 3000, 40),
        seeded("fsum").normal(size=3000) * 10.0 ** seeded("tens").integers(-9, 9, 3000),
    )
    sums = run(device, ADD, None, nw.exact_sums(40, np.float64), k=k, v=v)
    assert nw.exact_result(sums).tolist() == [math.fsum(v[k == key]) for key in range(40)]
    sums[...] = 0
    assert not nw.exact_result(sums).any()


@pytest.mark.slow
def test_sums_with_no_dimensions(device):
    v = seeded("scalar").normal(size=300).astype("f4")
    for rows in (None, LAYOUTS["thread"]):
        sums = run(device, "nw.exact_add(out, (), v)", rows, nw.exact_sums((), "f4"), v=v)
        assert_same_bits(nw.exact_result(sums), np.array(rounded(true_sum(v.tolist()), "f4"), "f4"))


def test_arrays_as_they_come_from_files(result):
    sums = zeros((3, 4), "f4", copies=2)
    sums[:, 3:6] = seeded("files").integers(-(2**62), 2**62, (2, 3, 3, 4))
    expected, frozen = rounded_sums(stored_sums(sums), "f4"), sums.copy()
    frozen.flags.writeable = False
    for same in (frozen, sums.astype(">i8"), np.asfortranarray(sums), sums[::-1]):
        assert_same_bits(result(same), expected)
    assert_same_bits(result(sums[:1, :, ::-1, 2], sums[1:, :, ::-1, 2]), expected[::-1, 2].copy())
    assert_same_bits(result(sums[:, :, :0]), np.zeros((0, 4), "f4"))


#: A value, and the planes that it changes in a zeroed array. Saved arrays depend on these numbers.
STORED = [
    ("f4", 1.0, {4: 2**43}),
    ("f4", -1.5 * 2**12, {5: -3 * 2**22}),
    ("f4", 2.0**-149, {0: 2**22}),
    ("f4", 2.0**127, {8: 2**42}),
    ("f4", math.nan, {12: 1}),
    ("f4", math.inf, {13: 1}),
    ("f4", -math.inf, {14: 1}),
    ("f8", 1.0, {33: 2**43}),
    ("f8", 1 + 2.0**-52, {32: 2**23, 33: 2**43}),
    ("f8", 2.0**-1074, {0: 2**25}),
    ("f8", -(2.0**1023), {65: -(2**42)}),
    ("f8", math.nan, {68: 1}),
    ("f8", math.inf, {69: 1}),
    ("f8", -math.inf, {70: 1}),
    ("c8", complex(1, -math.inf), {4: 2**43, 29: 1}),
    ("c8", complex(0, -1), {19: -(2**43)}),
    ("c16", 1 + 2j, {33: 2**43, 104: 2**44}),
]


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16"])
def test_the_stored_format(dtype, device):
    cases = [(value, planes) for own, value, planes in STORED if own == dtype]
    values = np.array([value for value, _ in cases], dtype)
    saved = np.zeros((1, {"f4": 15, "f8": 71, "c8": 30, "c16": 142}[dtype], len(cases)), np.int64)
    for key, (_, planes) in enumerate(cases):
        saved[0, list(planes), key] = list(planes.values())
    assert_same_bits(nw.exact_result(saved), values)
    sums = run(device, ADD, None, nw.exact_sums(len(cases), dtype), k=np.arange(len(cases)), v=values)
    assert sums.dtype == np.int64
    np.testing.assert_array_equal(sums.sum(axis=0, keepdims=True), saved)


@pytest.mark.host
def test_the_shapes_and_types_that_exact_sums_takes():
    assert nw.exact_sums(1, np.float32).shape == (128, 15, 1)
    assert nw.exact_sums([10, np.int8(100)], float).shape == (16, 71, 10, 100)
    assert nw.exact_sums(np.int64(20000), "complex64", like=np.ones(3)).shape == (1, 30, 20000)
    assert nw.exact_sums((0, 3), types.complex128).shape[1:] == (142, 0, 3)


@pytest.mark.host
@pytest.mark.slow
def test_cpu_tensors_give_cpu_tensors():
    torch = pytest.importorskip("torch")
    sums = nw.exact_sums(torch.Size([2]), torch.float32, like=torch.ones(1, requires_grad=True))
    sums[0, 4, 1] = 3 * 2**43
    assert nw.exact_result(sums, sums.numpy()).equal(torch.tensor([0, 6.0]))
    assert isinstance(nw.exact_result(sums.numpy(), sums), np.ndarray)


@pytest.mark.host
@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nw.exact_sums(3, np.int64), TypeError, "dtype=int64 must be float32.*atomic_reduce"),
        (lambda: nw.exact_sums(3, np.float16), TypeError, "dtype=float16 must be float32"),
        (lambda: nw.exact_sums(3, None), TypeError, "dtype=None must be float32"),
        (lambda: nw.exact_sums(2.5, "f4"), TypeError, "shape=2.5 must be an integer"),
        (lambda: nw.exact_sums((2, -1), "f4"), ValueError, "no negative length"),
        (lambda: nw.exact_sums(2, "f4", like="cuda"), TypeError, "like must be an array"),
        (lambda: nw.exact_result(np.zeros((1, 15, 2))), TypeError, "float64 .* is not from exact_sums"),
        (lambda: nw.exact_result(np.zeros(15, "i8")), TypeError, "not from exact_sums"),
        (lambda: nw.exact_result(np.zeros((1, 16, 2), "i8")), TypeError, "not from exact_sums"),
        (lambda: nw.exact_result(np.ma.zeros((1, 15), "i8")), TypeError, "masked"),
        (lambda: nw.exact_result(zeros((2,), "f4"), zeros((2,), "f8")), ValueError, "float32.*float64"),
        (
            lambda: nw.exact_result(zeros((2, 3), "f4"), zeros((3, 2), "f4")),
            ValueError,
            r"\(2, 3\).*\(3, 2\)",
        ),
    ],
)
def test_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()
