"""`exact_add` against sums of `Fraction`s. The stored numbers must equal them, before any rounding."""

import numpy as np
import pytest

import numba_warp as nw

from ...harness.compiler import cuda
from ...harness.samples import random_bits, seeded
from ...oracle.exact_sums import assert_same_sums, stored_sums, true_sums, zeros
from .harness import LAYOUTS, kernel_for, keys_for, launch_shape, mixed_keys, run

ADD = "nw.exact_add(out, k, v)"
BOTH = pytest.mark.parametrize("form", ["scalars", "block"])
REALS = pytest.mark.parametrize("dtype", ["f8", "f4"])
BINS = 700


def finite_bits(rng, dtype, count):
    values = random_bits(rng, np.dtype(dtype), count)
    return np.where(np.isfinite(values), values, 0)


def awkward_values(dtype, count):
    """Returns `count` values of each of several kinds."""
    rng, info = seeded(dtype, count), np.finfo(dtype)
    signs, normal = rng.choice([-1, 1], count), rng.normal(size=count)
    kinds = [
        finite_bits(rng, dtype, count),
        normal,
        normal * 2.0 ** rng.integers(-30, 1, count),
        signs * float(info.max) * rng.uniform(0.4, 1, count),
        rng.integers(-(2**info.nmant), 2 ** (info.nmant + 1), count) * float(info.smallest_subnormal),
        rng.choice([0.0, -0.0, 1, -3, 2.0**-19, 2.0**12 - 2.0**-12], count),
    ]
    return np.concatenate(kinds).astype(dtype)


def check(device, form, dtype, k, v, target="sm_90", bins=BINS, copies=2):
    out = run(device, ADD, LAYOUTS.get(form, form), zeros((bins,), dtype, copies), target, k=k, v=v)
    with np.errstate(all="ignore"):
        assert_same_sums(stored_sums(out), true_sums(bins, k, v.astype(dtype)))


@REALS
@pytest.mark.parametrize("form", LAYOUTS)
def test_awkward_values_in_every_layout(form, dtype, device):
    target = "sm_90" if form == "cluster" else ("sm_75", "sm_100a", "sm_80")[len(form) % 3]
    k, v = mixed_keys(1024, BINS), awkward_values(dtype, 1024)
    for shift in (0, 3):
        check(device, form, dtype, np.roll(k, 1024 * shift)[:-45], v[:-45], target)


@BOTH
@REALS
@pytest.mark.slow
def test_every_exponent(dtype, form, device):
    """Each tile has a few neighbouring exponents, so its digits start at every position in a limb."""
    info, rows = np.finfo(dtype), None if form == "scalars" else LAYOUTS["lanes"]
    exponents = np.arange(info.minexp - info.nmant, info.maxexp).repeat(12)
    rng = seeded(dtype)
    v = np.ldexp(rng.uniform(1, 1.999, len(exponents)) * rng.choice([-1, 1], len(exponents)), exponents)
    check(device, rows, dtype, (np.arange(len(v), dtype="i4") // 5) % 3, v.astype(dtype), bins=3)


@BOTH
@REALS
@pytest.mark.slow
def test_infinities_and_nans_are_counted(dtype, form, device):
    k, v = keys_for("random", 1500, 8), seeded(dtype).normal(size=1500).astype(dtype)
    k[:700:100], v[:700:100] = (
        [0, 1, 2, 2, 3, 4, 4],
        [np.inf, -np.inf, np.inf, -np.inf, np.nan, -np.nan, np.inf],
    )
    k[1024:1100], v[1024:1100] = 5, np.inf
    check(device, form, dtype, k, v, bins=8)


@BOTH
@pytest.mark.parametrize("given", ["f8", "i8", "f4", "f2", "u4", "?"])
def test_values_are_converted_to_the_type_of_the_sums(given, form, device):
    v = random_bits(seeded(given), np.dtype(given.replace("?", "u1")), 1500).astype(given)
    if given == "f8":  # These round to float32 denormals, to ordinary values, and to infinities.
        v = seeded(given).normal(size=1500) * 2.0 ** np.linspace(-160, 129, 1500)
        v[:1024] = seeded(given).normal(size=1024) * 2.0**-145
    if given == "i8":  # Rounding to float64 first would make this a tie.
        v[:10] = 2**60 + 2**36 + 1
    for dtype in ("f4", "f8"):
        check(device, form, dtype, keys_for("random", 1500, 300), v, bins=300)


@BOTH
@pytest.mark.parametrize("dtype", ["c16", "c8"])
@pytest.mark.slow
def test_exact_sums_of_complex_numbers(dtype, form, device):
    k, v = mixed_keys(300, BINS), awkward_values("f4", 300)
    if form == "scalars":
        statement, added = "nw.exact_add(out, k, complex(v, 0.1 * k))", [v + 0.1j * k]
    else:
        statement, added = f"{ADD}; nw.exact_add(out, k, 0.3 - 0.7j)", [v, np.full(len(k), 0.3 - 0.7j)]
    out = run(device, statement, LAYOUTS[form], zeros((BINS,), dtype), k=k, v=v)
    assert_same_sums(
        stored_sums(out), true_sums(BINS, np.tile(k, len(added)), np.concatenate(added).astype(dtype))
    )


@BOTH
@REALS
@pytest.mark.parametrize("sign", [1, -1])
def test_a_carry_may_carry_in_turn(sign, dtype, form, device):
    out = zeros((BINS,), dtype)
    out[0, :-5, :3] = np.iinfo(np.int64).max if sign > 0 else np.iinfo(np.int64).min
    before, k = stored_sums(out), keys_for("random", 1100, 3)
    v = sign * np.abs(awkward_values(dtype, 1100)[1100:2200])
    run(device, ADD, LAYOUTS[form], out, k=k, v=v)
    assert out[0, -5:-3].any(), "the carries did not reach the highest limbs"
    assert_same_sums(stored_sums(out), before + true_sums(BINS, k, v))


@pytest.mark.parametrize(("dtype", "size"), [("f8", 2048), ("f4", 8192), ("f4", 32768)])
@pytest.mark.slow
def test_a_slot_holds_a_whole_tile_of_the_largest_digits(dtype, size, device):
    """If the last key differs, all the other values share one slot. Some values tie in their lowest digit."""
    rows, digit_bits = nw.Layout(size, threads=min(size // 8, 1024)), 33 - size.bit_length()
    for last_key in (0, 9000):
        k = np.append(np.zeros(size - 1, "i4"), np.int32(last_key))
        for value in (np.nextafter(np.ones((), dtype), 0), 0.5 + 2.0**-digit_bits):
            out = run(device, ADD, rows, zeros((9001,), dtype), k=k, v=np.full(size, value, dtype))
            counts = [[size - bool(last_key)], [bool(last_key)]]
            assert_same_sums(
                stored_sums(out[..., ::9000]), true_sums(2, [0, 1], np.full(2, value, dtype)) * counts
            )
            assert not out[..., 1:-1].any()


@pytest.mark.slow
def test_more_than_32_items_in_a_thread(device):
    check(device, nw.Layout(256, threads=4), "f4", mixed_keys(200, BINS), awkward_values("f4", 200))


@BOTH
@pytest.mark.slow
def test_tuples_negative_indices_valid_and_views(form, device):
    rng = seeded("views")
    a, b, v = rng.integers(-20, 20, 1500), rng.integers(-30, 45, 1500).astype("i2"), rng.normal(size=1500)
    v[b >= 30] = 1e300
    out = zeros((20, 2, 30), "f8", copies=4)
    run(device, "nw.exact_add(out[:, :, :, 1], (a, b), v, valid=b < 30)", LAYOUTS[form], out, a=a, b=b, v=v)
    assert_same_sums(stored_sums(out), true_sums((20, 2, 30), (a[b < 30], 1, b[b < 30]), v[b < 30]))


@pytest.mark.slow
def test_exact_sums_with_fastmath(device):
    k, v = mixed_keys(1024, BINS), awkward_values("f4", 1024)
    out = run(device, ADD, LAYOUTS["block"], zeros((BINS,), "f4"), "sm_90", {"fastmath": True}, k=k, v=v)
    assert_same_sums(stored_sums(out), true_sums(BINS, k, v))


@pytest.mark.slow
def test_sums_in_shared_memory(device):
    rows = LAYOUTS["block"]

    @cuda.jit
    def kernel(out, k, v):
        own, t = cuda.shared.array((1, 15, 8), np.int64), cuda.threadIdx.x
        if t < 120:
            own[0, t // 8, t % 8] = 0
        nw.exact_add(own, rows.load(k), rows.load(v))
        if t % 2:
            nw.exact_add(own, k[t], -v[t])
        cuda.syncthreads()
        if t < 120:
            out[0, t // 8, t % 8] = own[0, t // 8, t % 8]

    k, v, out = keys_for("random", 960, 8), awkward_values("f4", 160), zeros((8,), "f4")
    device(kernel)[rows.launch(1)](out, k, v)
    v[1:128:2] = 0
    assert_same_sums(stored_sums(out), true_sums(8, k, v))


@pytest.mark.host
@pytest.mark.parametrize("form", ["scalars", "block", "lanes"])
@pytest.mark.slow
def test_sums_build_up_over_launches_under_other_schedules(form):
    k, v, rows = mixed_keys(350, BINS), awkward_values("f4", 350), LAYOUTS[form]
    out, kernel = zeros((BINS,), "f4"), kernel_for(ADD, ("k", "v"), rows)
    for seed in range(3):
        nw.emulate(kernel, strict=True, seed=seed)[launch_shape(rows, len(k))](out, k, v)
    assert_same_sums(stored_sums(out), true_sums(BINS, k, v) * 3)
