"""`atomic_reduce` against NumPy's `ufunc.at`. Floats are small integers, so every order gives one sum."""

import ml_dtypes
import numpy as np
import pytest

import numba_warp as nw

from ...harness.compiler import cuda, float16, mlir_limit
from ...harness.kernels import define
from ...harness.samples import random_bits, seeded
from .harness import LAYOUTS, kernel_for, keys_for, launch_shape, mixed_keys, run

UFUNCS = {"sum": np.add, "min": np.fmin, "max": np.fmax}
UFUNCS |= {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
TARGETS = ("sm_75", "sm_90", "sm_80", "sm_100a", "sm_120")
CASES = [(op, dtype) for dtype in ("i4", "u8") for op in UFUNCS] + [("min", "u4"), ("max", "i8")]
CASES += [(op, dtype) for dtype in ("f4", "f8") for op in ("sum", "min", "max")]
BOTH = pytest.mark.parametrize("form", ["scalars", "block"])
BINS = 3000
STEPPED = pytest.param(
    "out[::-1, 1::2]", marks=mlir_limit("gets a stepped slice of several dimensions wrong")
)


def values_for(op, dtype, count, seed=0):
    rng, dtype = seeded(op, dtype, count, seed), np.dtype(dtype)
    if dtype.kind == "f" and op == "sum":
        return rng.integers(-50, 50, count).astype(dtype)
    values = random_bits(rng, dtype, count)
    if op in ("and", "or"):  # One bit each, since many random words would give all zeros or all ones.
        values = dtype.type(1) << (values % (8 * dtype.itemsize))
    if dtype.kind == "f":
        specials = np.array([np.nan, -np.nan, np.inf, -np.inf, 0, 1e-44], dtype)
        values = np.where(rng.random(count) < 0.3, rng.choice(specials, count), values)
        values[np.isnan(values) & (values.view(f"u{dtype.itemsize}") % 2 == 1)] = (
            np.nan
        )  # NumPy's own are quiet.
        values = np.where(np.isnan(values), np.copysign(dtype.type(np.nan), values), values)
    return ~values if op == "and" else values


def expected_for(op, start, index, values):
    expected = start.copy()
    with np.errstate(invalid="ignore"):
        UFUNCS[op].at(expected, index, values)
    return expected


@BOTH
@pytest.mark.parametrize(("op", "dtype"), CASES)
def test_every_operator_and_type(op, dtype, form, device):
    target = TARGETS[(CASES.index((op, dtype)) + (form == "block")) % len(TARGETS)]
    k = mixed_keys(1024, BINS)[:-37]
    v, out = values_for(op, dtype, len(k)), values_for(op, dtype, BINS, seed=1)
    expected = expected_for(op, out, k, v)
    run(device, f"nw.atomic_reduce(out, k, v, {op!r})", LAYOUTS[form], out, target, k=k, v=v)
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("form", LAYOUTS)
def test_every_layout_with_ragged_tiles_and_invalid_indices(form, device):
    k = mixed_keys(1024, BINS)[:-29]
    v, ok = values_for("sum", "f4", len(k)), seeded(form).random(len(k)) < 0.7
    ok[2048:3072] = False
    k = np.where(ok, np.where(v > 0, k, k - BINS), 2**31 - 1 - k)
    out = run(
        device, "nw.atomic_reduce(out, k, v, valid=ok)", LAYOUTS[form], np.ones(BINS, "f4"), k=k, v=v, ok=ok
    )
    np.testing.assert_array_equal(out, expected_for("sum", np.ones(BINS, "f4"), k[ok], v[ok]))


@pytest.mark.parametrize("bins", [1, 2, 16, 17, 255, 511, 512, 513])
def test_ranges_of_keys_around_the_size_of_the_table(bins, device):
    k = keys_for("random", 2500, bins) + 7
    k[::100], k[1::100] = 7, bins + 6
    out = run(device, "nw.atomic_reduce(out, k, 1)", LAYOUTS["block"], np.zeros(600, "i4"), k=k)
    np.testing.assert_array_equal(out, np.bincount(k, minlength=600))


@BOTH
@pytest.mark.parametrize(("value", "dtype"), [("-3", "i8"), ("v > 0", "u4"), ("2", "f4"), ("True", "f8")])
def test_counting(value, dtype, form, device):
    k = mixed_keys(1024, BINS, np.int64)
    v = values_for("sum", "f4", len(k))
    out = run(device, f"nw.atomic_reduce(out, k, {value})", LAYOUTS[form], np.ones(BINS, dtype), k=k, v=v)
    np.testing.assert_array_equal(out, expected_for("sum", np.ones(BINS, dtype), k, eval(value, {"v": v})))


@BOTH
@pytest.mark.parametrize(("dtype", "target"), [("c8", "sm_90"), ("c8", "sm_75"), ("c16", "sm_90")])
@pytest.mark.slow
def test_complex_sums(dtype, target, form, device):
    k = mixed_keys(1024, BINS)
    v = values_for("sum", "f4", len(k))
    if form == "scalars":
        value, expected = "complex(v, v % 3)", v + 1j * (v % 3)
    else:  # A fragment is real, but the scalar beside a fragment of indices need not be.
        value, expected = "v); nw.atomic_reduce(out, k, 1 - 2j", v + (1 - 2j)
    out = run(
        device, f"nw.atomic_reduce(out, k, {value})", LAYOUTS[form], np.ones(BINS, dtype), target, k=k, v=v
    )
    np.testing.assert_array_equal(out, expected_for("sum", np.ones(BINS, dtype), k, expected))


@BOTH
@pytest.mark.parametrize(
    ("dtype", "target"), [(ml_dtypes.bfloat16, "sm_75"), (ml_dtypes.bfloat16, "sm_90"), (np.float16, "sm_75")]
)
def test_sums_of_16_bit_floats(dtype, target, form, device):
    k = mixed_keys(1024, BINS)
    v = np.where(np.arange(len(k)) % 13, 0, values_for("sum", "f4", len(k)) % 3 - 1)
    start = np.ones(BINS, dtype)
    out = run(device, "nw.atomic_reduce(out, k, v)", LAYOUTS[form], start.copy(), target, k=k, v=v)
    np.testing.assert_array_equal(out.astype("f4"), expected_for("sum", start.astype("f4"), k, v))


@BOTH
@pytest.mark.parametrize("dtype", ["f4", "c8"])
@pytest.mark.slow
def test_float32_denormals_are_kept(dtype, form, device):
    k = mixed_keys(1024, BINS)
    v, start = values_for("sum", "f4", len(k)) * np.float32(2.0**-149), np.full(BINS, 2.0**-140, dtype)
    out = run(
        device,
        "nw.atomic_reduce(out, k, v)",
        LAYOUTS[form],
        start.copy(),
        "sm_90",
        {"fastmath": True},
        k=k,
        v=v,
    )
    np.testing.assert_array_equal(out, expected_for("sum", start, k, v))


def test_a_denormal_element_is_kept_beside_a_value_of_any_size(device):
    v = (2.0 ** np.arange(-130, -90)).astype("f4")
    k, start = np.arange(len(v)), np.full(len(v), 2.0**-149 - 2.0**-126, "f4")
    out = run(device, "nw.atomic_reduce(out, k, v)", LAYOUTS["scalars"], start.copy(), k=k, v=v)
    np.testing.assert_array_equal(out, start + v)


@BOTH
@pytest.mark.slow
def test_the_value_is_converted_before_it_is_combined(form, device):
    k, v = np.arange(64) // 32, np.repeat([1.75, -0.5], 32)
    out = run(device, "nw.atomic_reduce(out, k, v)", LAYOUTS[form], np.zeros(2, "i4"), k=k, v=v)
    assert out.tolist() == [32, 0]


@BOTH
@pytest.mark.parametrize("dtype", ["i1", "u1", "u8"])
@pytest.mark.slow
def test_every_type_of_index(dtype, form, device):
    k = (
        seeded(dtype)
        .integers(max(np.iinfo(dtype).min, -300), min(np.iinfo(dtype).max, 299), 1500)
        .astype(dtype)
    )
    out = run(device, "nw.atomic_reduce(out, k, 1)", LAYOUTS[form], np.zeros(300, "i4"), k=k)
    np.testing.assert_array_equal(out, np.bincount(k.astype(int) % 300, minlength=300))


@BOTH
@pytest.mark.parametrize("view", ["out", "out.T", "out[1:, :, :40]", STEPPED])
@pytest.mark.slow
def test_tuples_index_any_view(view, form, device):
    shape = eval(view, {"out": np.zeros((6, 14, 50))}).shape
    rng = seeded(view)
    a, c = (rng.integers(-n, n, 2500).astype(dtype) for n, dtype in ((shape[0], "i8"), (shape[2], "i4")))
    a[:1024] = 1
    v, out, expected = values_for("sum", "f8", 2500), *np.zeros((2, 6, 14, 50))
    np.add.at(eval(view, {"out": expected}), (a, -2, c), v)
    run(device, f"nw.atomic_reduce({view}, (a, -2, c), v)", LAYOUTS[form], out, a=a, c=c, v=v)
    np.testing.assert_array_equal(out, expected)


@pytest.mark.slow
def test_an_array_with_no_dimensions_and_a_call_that_is_never_valid(device):
    statement, v = (
        "nw.atomic_reduce(out, (), v); nw.atomic_reduce(out, (), v, valid=False)",
        values_for("sum", "f4", 99),
    )
    for rows in (None, LAYOUTS["thread"]):
        assert run(device, statement, rows, np.zeros((), "f4"), v=v) == v.sum()


@pytest.mark.slow
def test_a_scalar_index_beside_a_fragment_may_differ_between_threads(device):
    rows, v = LAYOUTS["warp"], values_for("sum", "f4", 256)
    statement = "nw.atomic_reduce(out, 0, v); nw.atomic_reduce(out, 1 + rows.rank(), 1, valid=v == v)"
    assert run(device, statement, rows, np.zeros(33), v=v).tolist() == [v.sum(), *[8] * 32]


@pytest.mark.parametrize("form", ["scalars", "block"])
@pytest.mark.parametrize(("op", "dtype"), [("sum", "f4"), ("max", "f8"), ("xor", "i8"), ("sum", "f2")])
@pytest.mark.slow
def test_a_shared_array(op, dtype, form, device):
    rows, is_half = LAYOUTS["block"], dtype == "f2"
    call = "for j in range(t, len(k), 128): nw.atomic_reduce(bins, k[j], v[j], op)"
    source = f"""def kernel(out, k, v):
    bins, t = cuda.shared.array(700, element), cuda.threadIdx.x
    for j in range(t, 700, 128): bins[j] = element(out[j])
    {"cuda.syncthreads()" if form == "scalars" else ""}
    {call if form == "scalars" else "nw.atomic_reduce(bins, rows.load(k), rows.load(v), op)"}
    {"cuda.syncthreads()" if form == "scalars" else ""}
    for j in range(t, 700, 128): out[j] = bins[j]"""
    element, dtype = (float16, "f4") if is_half else (np.dtype(dtype).type, dtype)
    kernel = cuda.jit(define(source, rows=rows, op=op, element=element))
    for pattern in ("few", "random"):
        k, v, out = keys_for(pattern, 1000, 700), values_for(op, dtype, 1000), values_for(op, dtype, 700, 1)
        v = v % 3 - 1 if is_half else v
        expected = expected_for(op, out, k, v)
        device(kernel, "sm_80" if is_half else "sm_90")[rows.launch(1)](out, k, v)
        np.testing.assert_array_equal(out, expected)


@cuda.jit
def divergent(first, second, k, v):
    """Threads leave early, loop unevenly, and pass either of two global arrays or a shared one."""
    own, i = cuda.shared.array(8, np.float32), cuda.grid(1)
    if cuda.threadIdx.x < 8:
        own[cuda.threadIdx.x] = 0
    cuda.syncthreads()
    for _ in range(i % 4):
        if v[i] > 0:
            nw.atomic_reduce(first if i % 3 == 0 else second if i % 3 == 1 else own[:], k[i], v[i])
        elif v[i] < -25:
            nw.atomic_reduce(first, k[i], 1)
            break
        else:
            nw.atomic_reduce(first, k[i], 3)
    cuda.syncthreads()
    if cuda.threadIdx.x >= 8:
        return
    nw.atomic_reduce(second, cuda.threadIdx.x, 2 * own[cuda.threadIdx.x])


def check_divergent(launcher):
    k, v, i = keys_for("random", 360, 8), values_for("sum", "f4", 360), np.arange(360)
    # On the emulator, the addresses of two separate arrays differ only in their high words.
    first, second = np.zeros(8, "f4"), np.zeros(8, "f4")
    launcher[3, 120](first, second, k, v)
    added = np.where(v > 0, v * (i % 4), 0)
    counted = np.select([v > 0, v < -25], [0, i % 4 > 0], 3 * (i % 4))
    np.testing.assert_array_equal(first, np.bincount(k, added * (i % 3 == 0) + counted))
    np.testing.assert_array_equal(second, np.bincount(k, added * (i % 3)))


def test_divergent_callers_with_different_arrays(device):
    check_divergent(device(divergent))


@pytest.mark.host
def test_divergent_callers_under_other_schedules():
    for seed in range(4):
        check_divergent(nw.emulate(divergent, strict=True, seed=seed))


@pytest.mark.host
@pytest.mark.parametrize("form", ["scalars", "block", "lanes"])
@pytest.mark.slow
def test_a_maximum_replaces_nan_under_other_schedules(form):
    k, rows = mixed_keys(300, 900), LAYOUTS[form]
    v, kernel = (
        values_for("max", "f4", len(k)),
        kernel_for("nw.atomic_reduce(out, k, v, 'max')", ("k", "v"), rows),
    )
    for seed in range(3):
        out = np.copysign(np.full(900, np.nan, "f4"), seed - 0.5).astype("f4")
        expected = expected_for("max", out, k, v)
        nw.emulate(kernel, strict=True, seed=seed)[launch_shape(rows, len(k))](out, k, v)
        np.testing.assert_array_equal(out, expected)


@pytest.mark.host
def test_counting_under_other_schedules():
    k, rows = keys_for("random", 4096, 300), LAYOUTS["block"]
    kernel = kernel_for("nw.atomic_reduce(out, k, 1)", ("k",), rows)
    for seed in range(12):
        out = np.zeros(300, "i4")
        nw.emulate(kernel, strict=True, seed=seed)[launch_shape(rows, len(k))](out, k)
        np.testing.assert_array_equal(out, np.bincount(k))


@pytest.mark.parametrize("form", ["lanes", "block", "warp", "cluster"])
def test_fragments_take_effect_in_program_order(form, device):
    """Each group stores to its own bins, updates them twice and reads them, with no barrier of its own."""
    rows = LAYOUTS[form]
    statement = """own = out[rows.index()]
    rows.store(own, v, sync=False)
    nw.atomic_reduce(own, k, v)
    nw.atomic_reduce(own, k, 7, "max")
    rows.store(out[rows.index() + 16], rows.load(own))"""
    count = rows.size * rows.per_block
    k, v = keys_for("random", count, rows.size), values_for("sum", "f4", count)
    out = run(device, statement, rows, np.zeros((32, rows.size), "f4"), k=k, v=v)
    index = np.arange(count) // rows.size, k
    expected = expected_for("max", expected_for("sum", v.reshape(-1, rows.size), index, v), index, 7)
    np.testing.assert_array_equal(out[16 : 16 + rows.per_block], expected)


@mlir_limit("has no threadfence")
def test_a_fence_after_the_call_covers_an_update_that_another_lane_made(device):
    @cuda.jit
    def kernel(total, done, seen):
        nw.atomic_reduce(total, 0, 1)
        if cuda.threadIdx.x == 31:
            cuda.threadfence()
            if cuda.atomic.add(done, 0, 1) == cuda.gridDim.x - 1:
                cuda.threadfence()
                seen[0] = total[0]

    total, done, seen = np.zeros((3, 1), "i4")
    device(kernel)[5, 32](total, done, seen)
    assert seen[0] == 160
