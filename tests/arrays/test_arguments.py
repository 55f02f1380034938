"""How a `rowwise` function takes its arguments and gives its results."""

import ml_dtypes
import numpy as np
import pytest

import numba_warp as nw
from benchmarks.whole.numpy_rows import rms_norm, softmax
from numba_warp.arrays import programs

from .everyday import cross_entropy
from .harness import assert_matches, by_numpy, random_rows, run, same_bits


def centred_sums(v):
    return np.cumsum(v - v.mean())


@pytest.fixture
def compilations(monkeypatch):
    """Lists the kernels that are compiled."""
    made, compile_kernel = [], programs.compile_kernel
    monkeypatch.setattr(programs, "compile_kernel", lambda *args: made.append(args) or compile_kernel(*args))
    return made


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((5, 3, 20), 1),
        ((300, 37), 0),
        ((2, 1000, 3), -2),
        ((130, 2, 70), 0),
        ((4, 40_000), 0),
        ((128, 300), 0),
        ((200, 150), 0),
        ((8192, 5), 0),
        ((5000, 11), 0),
        ((40_000, 9), 0),
        ((32768, 2), 0),
    ],
)
def test_the_axis_changes_no_bit(device, shape, axis):
    f, x = run(device, centred_sums), random_rows(shape)
    along_rows = f(np.ascontiguousarray(np.moveaxis(x, axis, -1)))
    assert same_bits(f(x, axis=axis), np.moveaxis(along_rows, -1, axis))
    assert_matches(along_rows[:2], np.apply_along_axis(centred_sums, -1, np.moveaxis(x, axis, -1)[:2]), 1e-3)


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_short_columns_of_a_function_that_needs_many_registers(device, dtype):
    def f(a, b, c):
        return (a * 1.5 + b).cumsum(dtype=np.float32) + np.sort(c)

    a, b, c = np.abs(random_rows((3, 100, 8500))).astype(dtype)
    wanted = (a * 1.5 + b).cumsum(0, np.float32) + np.sort(c, 0)
    assert_matches(run(device, f)(a, b, c, axis=0), wanted)


@pytest.mark.parametrize("target", ["sm_75", "sm_86", "sm_100a"])
def test_long_columns_of_several_types_fit_every_target(device, target):
    def f(a, b):
        return (a * b).astype(np.float64), a[0] > b, b.max()

    a, b = random_rows((3000, 9), "f2"), random_rows((3000, 9), "f4", 1)
    got = run(device, f, target)(a, b, axis=0)
    assert_matches(got, ((a * b).astype("f8"), a[0] > b, b.max(0)))


def unaligned(x):
    records = np.zeros(x.shape, "u1,f4")
    records["f1"] = x
    return records["f1"]


def read_only(x):
    x.flags.writeable = False
    return x


@pytest.mark.parametrize(
    "view",
    [
        lambda x: np.repeat(x, 2, 1)[:, ::2],
        lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
        lambda x: x.astype(">f4"),
        np.asfortranarray,
        unaligned,
        read_only,
    ],
)
def test_the_form_of_an_array_changes_no_bit(device, view):
    f, x = run(device, centred_sums), random_rows((5, 37))
    given = view(x.copy())
    assert same_bits(f(given), f(x)) and np.array_equal(given, x)


def test_the_number_of_rows_changes_no_bit(device):
    f, x = run(device, softmax, fastmath=True), random_rows((9000, 60))
    assert same_bits(f(x)[-2:], f(x[-2:]))


def test_other_axes_broadcast_and_one_row_is_shared(device):
    a, b, weight = random_rows((4, 1, 10)), random_rows((3, 10), seed=1), random_rows(10, seed=2)
    f = run(device, lambda a, b, weight: (a + b) * weight)
    assert_matches(f(a, b, weight), (a + b) * weight)
    assert_matches(f(a.transpose(0, 2, 1), b.T, weight, axis=1), ((a + b) * weight).transpose(0, 2, 1))
    assert_matches(f(a, b[:, :1], weight), (a + b[:, :1]) * weight)


def test_one_row_gives_a_row_or_a_numpy_scalar(device):
    assert_matches(run(device, lambda v: (v * 2, v.sum()))([1, 2, 3]), (np.array([2, 4, 6]), np.int64(6)))


def test_scalars_get_one_number_for_each_row(device):
    logits, labels = random_rows((2, 3, 10)), np.array([1, -1, 4], "i1")
    f = run(device, cross_entropy, scalars=("label",))
    assert_matches(f(logits, labels), np.array([[*map(cross_entropy, own, labels)] for own in logits]))
    assert_matches(
        f(logits[0, 0], label=labels), np.array([cross_entropy(logits[0, 0], at) for at in labels])
    )
    assert_matches(f(logits[0], 3), by_numpy(cross_entropy, logits[0], label=3))


def test_other_values_and_lengths_compile_nothing(device, compilations):
    def f(v, weight, eps=1e-6, *, shift=2):
        return rms_norm(v, weight, eps)[shift:] + 7

    compiled = run(device, f)
    for length, keywords in [(100, {}), (128, {"eps": 3.0}), (65, {"shift": 9, "eps": 0.5})]:
        x, weight = random_rows((3, length)), random_rows(length)
        wanted = np.array([f(row, weight, **keywords) for row in x])
        assert_matches(compiled(x, weight, **keywords), wanted)
    assert len(compilations) == 1


def test_constants_select_code(device):
    def f(v, *more, how="sum", negated=False, other=None, axis=7, reducer=np.sum, **named):
        total = (v.sum(axis) if how == "sum" else reducer(v)) + sum(more) + sum(named.values())
        return -total if negated else total if other is None else total + other.sum()

    x, compiled = np.arange(6).reshape(2, 3), run(device, f)
    assert compiled(x, 10, 20, extra=np.array(100)).tolist() == [133, 142]
    assert compiled(x, how="other", negated=np.True_, reducer=np.max, axis=0).tolist() == [-3, -4, -5]
    assert compiled(x, other=[1, 1]).tolist() == [5, 14]


def test_numpy_scalars_keep_their_types(device):
    f, x = run(device, lambda v, k: (v + k, v[0] + k)), np.ones((2, 3), "i1")
    for k in (2, 2.5, np.int32(2), np.float32(2), np.uint8(200)):
        assert_matches(f(x, k), (x + k, x[:, 0] + k))
    assert run(device, lambda v, k: k - np.uint64(1))(x, np.uint64(2**64 - 1)).tolist() == [2**64 - 2] * 2


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_16_bit_rows_go_out_in_their_own_type(device, dtype):
    x, f = random_rows((3, 20), dtype), run(device, lambda a, b: (a * b, a.sum(), a > 0))
    product, total, signs = f(x, np.arange(20, dtype="i1"))
    assert same_bits(product, (x.astype("f4") * np.arange(20, dtype="f4")).astype(dtype))
    assert (total.dtype, signs.dtype, f(x, x.astype("f4"))[0].dtype) == ("f4", bool, "f4")


def test_8_bit_floats_go_in_and_out(device):
    codes = np.array([[0.5, 1.5, -448]]).astype(ml_dtypes.float8_e4m3fn)
    out = run(device, lambda v: v * v[1])(codes, out=np.empty_like(codes))
    assert out.astype("f4").tolist() == [[0.75, 2.25, -448]]


def test_empty_arrays(device):
    f = run(device, lambda v: (np.diff(v), v.sum()))
    assert_matches(f(np.zeros((2, 0), "f4")), (np.zeros((2, 0), "f4"), np.zeros(2, "f4")))
    assert_matches(f(np.zeros((0, 5), "f4")), (np.zeros((0, 5), "f4"), np.zeros(0, "f4")))


def test_a_length_that_depends_on_the_data_is_measured_in_each_call(device):
    f = run(device, lambda v: (v[v > 0], v[1:]))
    assert f(np.array([[1, -1, 2], [-1, 3, 4]]))[0].tolist() == [[1, 2], [3, 4]]
    assert f(np.array([[0, 5, 0], [6, 0, 0]]))[0].tolist() == [[5], [6]]


def test_a_length_may_depend_on_any_number(device):
    f = run(device, lambda v, share: v[: int(share * len(v))] if share < 1 else np.append(v, v))
    assert [f(np.ones((2, 10)), share).shape for share in (0.3, 0.7, 2.0)] == [(2, 3), (2, 7), (2, 20)]


def test_out_may_have_another_type_and_any_strides(device):
    x, wide, tops = random_rows((3, 10)), np.zeros((3, 20), ">f8"), np.zeros(3, "i2")
    out = wide[:, ::2], tops[::-1]
    got = run(device, lambda v: (v * 2, v.max()))(x, out=out)
    assert got[0] is out[0] and got[1] is out[1] and not wide[:, 1::2].any()
    assert np.array_equal(out[0], x * 2) and np.array_equal(out[1], x.max(1).astype("i2"))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("place", [lambda x: x[:-1], lambda x: x[1:], lambda x: x[:-1, ::-1]])
def test_out_may_overlap_an_argument(device, place, axis):
    memory = random_rows((301, 300))
    x, f = memory[:-1], run(device, lambda v: v[::-1] - v[0])
    wanted = np.flip(x, axis) - np.take(x, [0], axis)
    assert same_bits(f(x, axis=axis, out=place(memory)), wanted)


def test_out_may_start_beyond_an_argument_and_run_backwards_into_it(device):
    memory = random_rows((201, 8))
    wanted = memory[:-1] * 2
    assert same_bits(run(device, lambda v: v * 2)(memory[:-1], out=memory[:0:-1]), wanted)


def test_out_may_be_the_row_that_all_share(device):
    x = random_rows((200, 8))
    wanted = x - x[0]
    assert same_bits(run(device, lambda v, first: v - first)(x, x[0], out=x), wanted)


X = np.ones((2, 3))


@pytest.mark.host
@pytest.mark.parametrize(
    ("arguments", "keywords", "error", "message"),
    [
        ((np.ma.array(X), X), {}, TypeError, "masked"),
        ((X + 1j, X), {}, TypeError, "complex"),
        ((X, 1j), {}, TypeError, "complex"),
        ((X.astype("M8[s]"), X), {}, TypeError, "datetime64"),
        ((X, {"a": 1}), {}, TypeError, "an argument of type dict is not an array or a number"),
        ((X, [object()]), {}, TypeError, "holds object"),
        ((X, 2**64), {}, ValueError, "64 bits"),
        ((X,), {}, TypeError, "missing a required argument: 'b'"),
        ((1.0, 2.0), {}, ValueError, "at least one array"),
        ((X, np.ones((3, 3))), {}, ValueError, "do not broadcast"),
        ((X, np.ones(4)), {}, ValueError, "arrays of 3 and 4 elements"),
        ((X[None], X), {"axis": 0}, ValueError, "has no axis -3"),
        ((X, X), {"axis": 2}, np.exceptions.AxisError, "out of bounds"),
        ((X, X), {"axis": None}, TypeError, "must be an integer"),
        ((X, X), {"out": np.ones(3)}, ValueError, r"out has the shape \(3,\)"),
        ((X, X), {"out": (X.copy(), X.copy())}, ValueError, "out has 2 arrays"),
        ((X, X), {"out": read_only(X.copy())}, ValueError, "read-only"),
        ((X, X), {"out": np.lib.stride_tricks.as_strided(X.copy(), (2, 3), (0, 8))}, ValueError, "broadcast"),
        ((X, X), {"out": [1]}, TypeError, "must be an array"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_compiled(
    arguments, keywords, error, message, compilations
):
    with pytest.raises(error, match=message):
        nw.emulate(nw.rowwise(lambda a, b: a + b))(*arguments, **keywords)
    assert not compilations


@pytest.mark.host
def test_bad_options_are_refused():
    with pytest.raises(ValueError, match="'labels', which is no parameter"):
        nw.rowwise(cross_entropy, scalars=("labels",))
    with pytest.raises(TypeError, match="must be a plain Python function"):
        nw.rowwise(np.sort)
    with pytest.raises(TypeError, match="True or False"):
        nw.rowwise(fastmath="yes")


@pytest.mark.host
@pytest.mark.parametrize(
    ("function", "target", "limit"),
    [
        (softmax, "sm_90", 262144),
        (softmax, "sm_80", 131072),
        (lambda v: np.median(v), "sm_90", 16384),
        (lambda v: np.median(v[::-1]), "sm_80", 16384),
        (lambda v: v[::-1], "sm_90", 65536),
    ],
)
def test_rows_past_a_limit_are_refused(function, target, limit, compilations):
    for length in (limit + 1, 2**40):
        with pytest.raises(
            ValueError, match=f"rows of {length} elements, and the limit .* is {limit}: nw.reduce"
        ):
            nw.emulate(nw.rowwise(function), target)(np.broadcast_to(np.float32(1), (2, length)))
    assert not compilations


@pytest.mark.parametrize(
    ("function", "target", "length"),
    [
        (softmax, "sm_90", 262144),
        (softmax, "sm_80", 40000),
        (lambda v: np.sort(v), "sm_90", 16384),
        (lambda v: np.diff(v, prepend=v[5], append=v[9]), "sm_90", 32768),
    ],
)
def test_the_longest_rows(device, function, target, length):
    x = random_rows((1, length))
    assert_matches(run(device, function, target)(x), by_numpy(function, x))


@pytest.mark.host
def test_the_layout_suits_the_target_the_function_and_the_rows():
    def compiled(function, shape, target="sm_90", dtype="f4"):
        return nw.compile_for(nw.rowwise(function), (np.empty(shape, dtype),), target)

    assert compiled(softmax, (64, 32768)).count("mapa") and not compiled(softmax, (64, 32768), "sm_80").count(
        "mapa"
    )
    assert compiled(softmax, (4, 1024)).count("bar.sync") and not compiled(softmax, (4096, 1024)).count(
        "bar.sync"
    )

    def crowded(v):
        powers = [np.cumsum(v * k) for k in range(8)]
        return sum(each * each.max() for each in reversed(powers))

    assert compiled(crowded, (4096, 1024), dtype="f8").local_bytes == 0


@pytest.mark.host
def test_a_kernel_takes_example_arguments_too():
    def double(x, factor):
        x[0] *= factor

    by_example = nw.compile_for(double, (np.ones(3, "f4"), 2.0))
    assert by_example.count("mul.f64") + by_example.count("mul.rn.f64") == 1
