"""Python inside a `rowwise` function: changes to arrays, control flow, numbers, helpers and globals."""

import collections
import functools
import math
import types

import numpy as np
import pytest

import numba_warp as nw

from ..harness.compiler import TypingError, cuda
from .harness import assert_matches, by_numpy, check, random_rows, run


def assigner(source):
    """Returns a function of `v` and `i` with this body. Like one from the REPL, it has no source file."""
    scope = {"np": np, "math": math}
    exec("def f(v, i):\n    " + source.replace("\n", "\n    "), scope)
    return scope["f"]


ASSIGNMENTS = [
    "v[0] = 1; v[-1] += v[2]; v[i[0]] = 5",
    "v[2:7] = 0; v[:3] += v[3:6]; v[-4:] = v[:4]",
    "v[1:] = v[:-1]; v[::-1] += v.copy()",
    "v[i[0] :: 3] = 7; v[: i[1] : -2] *= 2; v[5:2] = 1",
    "v[1::2] = v[: len(v) // 2]; v[2:9] = v[:1]; v[3:5] = v[i[0] : i[0] + 1]",
    "v[v > 0] = 0; v[v < -5] *= 2; v[v == 0] = np.arange((v == 0).sum())",
    "v[i] = v; v[-i - 1] += 1; v[[0, 0, 1]] = (4, 5, 6); v[i[:3]] = 2.7",
    "v.sort(); v[:] = np.add(v, 1, out=v); v //= 2",
    "for k, x in enumerate(v):\n    v[(k + 1) % len(v)] = x // 2",
    "pair = [v.copy(), v * 2]; pair[1][0] = 9; pair[0] += 1; v = pair[0] + pair[1]",
    "w = np.zeros(5); w[1] = 2; w[2] = v[0]; w += v[:5]; v = w",
]


@pytest.mark.parametrize("source", ASSIGNMENTS)
@pytest.mark.parametrize(("length", "dtype"), [(20, "f4"), (150, "i8")])
def test_assignments(device, source, length, dtype):
    indices = np.random.default_rng(0).integers(0, length // 2, (3, length))
    check(device, assigner(source + "\nreturn v"), random_rows((3, length), dtype), indices)


@pytest.mark.parametrize("length", [3000, 16384])
def test_of_repeated_indices_the_last_wins_in_a_long_row(device, length):
    indices = np.random.default_rng(0).integers(-length, length, (1, length))
    check(device, assigner("v[i] = np.arange(len(v)); return v"), random_rows((1, length)), indices)


PROGRAMS = [
    # Branches and loops
    (
        "for k in range(len(v) - 1, 0, -3):\n    if v[k] > 5: return k\n    if v[k] < -15: break\n"
        "else:\n    return -1\nreturn -2"
    ),
    (
        "k = t = 0\nwhile k < len(v) and t < 50:\n    k += 1\n    if v[k - 1] < 0: continue\n"
        "    t += v[k - 1]\nreturn t + 0 * v[0]"
    ),
    "while True:\n    v = v[1:]\n    if len(v) < 3 or v[0] > 8: break\nreturn len(v)",
    "for k in range(i[0] % 3 + 1):\n    last = v * k\nreturn last",
    "t = 0\nfor k in range(7):\n    t = t + v * k\nreturn t",
    "return (v[0] > 0 and v[1] > 0) or not -5 < v[2] <= 5 or bool(i[0] in (1, 2))",
    (
        "parts = []\nfor k in range(1, 7):\n    parts.append(v[:k].sum())\nfirst, *_, last = parts\n"
        "return first + last"
    ),
    # Python's numbers
    (
        "n = len(v)\nreturn n / 7, -n // 7, -n % 7, n ** -1, 2 ** n, (n > 1) + (n > 2), round(n / 8), "
        "int(-n / 7), divmod(n, 3)[1]"
    ),
    (
        "return math.floor(v[0]), math.sqrt(abs(v[1])), math.log(len(v), 2), math.erf(v[2] / 9), "
        "v[3].item() * 0.1"
    ),
    (
        "return np.clip(v[0], -1, 1), np.round(v[1], 1), np.where(v[2] > 0, v[2], 0), "
        "np.float16(v[3]) * v[0], np.max([v[0], v[1]])"
    ),
    (
        "return v > np.float64(v[0]) - 1e-9, abs(v).astype(np.uint8) // len(v), max(v), min(v[0], "
        "0.5 * v[1]), sum(v > 0)"
    ),
    # Functions
    "def scale(x, by=2, **rest):\n    return x * by * k\nk = 3\nreturn scale(*[v], **{'by': 4})",
    (
        "count = 0\ndef note(x):\n    nonlocal count\n    count += x > 0\nfor x in v:\n    note(x)\n"
        "return count + 0 * i[0]"
    ),
    "def power(x, n):\n    return x if n == 1 else x * power(x, n - 1)\nreturn power(v, 3)",
    "import numpy as numbers\nfrom numpy import sqrt\nreturn sqrt(numbers.abs(v))",
    "return sum(x * x for x in v[:5]), any(x > 20 for x in v), sorted(v)[1], list(map(abs, (v[0], v[1])))[1]",
    "return np.quantile(v, np.abs(v[:4]) / 50), np.linspace(v[0], 1, 7), np.arange(0.5, len(v), 0.7)",
    (
        "return np.pad(v, (2, 30), 'symmetric'), np.pad(v, 1, constant_values=3), np.isin(i, [1, 2]), "
        "np.partition(v, 3)[3]"
    ),
    "return np.r_[0, v[1:], [1.5], v[0]], np.r_[v, 1], np.insert(v, i[0] - 4, 1), np.insert(i, 20, v[:2])",
    "return np.delete(v, -i[0]), np.delete(v, [0, 3, 3]), np.delete(v, slice(2, 9)), np.ediff1d(v, to_end=1)",
    "return *np.split(v, 2), *np.split(v, [3, 30]), *np.array_split(v, 3), np.take_along_axis(v, i, 0)",
    "u, n = np.unique(np.where(i > 5, np.nan, i), return_counts=True)\nreturn len(u), np.nansum(u), n[-1]",
    "return np.bincount(i, minlength=40), np.bincount(i)[-1], np.compress(i > 3, i).sum(), np.fix(v)",
    "return np.cov(v), np.cov(v, i, ddof=0)[1], np.corrcoef(v, i)[0, 1], np.corrcoef(i, v)[1][0]",
    "return np.sinc(v.round() / 4), np.hanning(len(v)), np.hamming(len(v) // 3), np.hanning(len(v) // 20)",
    # Less usual forms of arguments
    "return np.ones(len(v), None), np.zeros_like(v[0]), np.full_like(i[0], 3), np.squeeze(v[:1])",
    "return np.repeat(v, [2]), np.repeat(v[:2], [1, 3]), np.tile(v, (2,)), np.ediff1d(v, None, 0)",
    "return np.diff(v, prepend=v[:1]), np.diff(i, 2, prepend=1, append=[0, 1]), np.pad(i, ((1, 2),))",
    (
        "w = [v[0], v[1], v[2]]\nreturn np.pad(w, 1), np.gradient(w), np.delete(w, 0), np.insert(w, 1, 3), "
        "np.sinc(w), np.isin(w, v[:1]), np.polyval([1, 2], w), np.cov(w), np.ediff1d(w)"
    ),
    "return np.percentile(i, range(0, 101, 50)), np.percentile(i, range(len(i)))",
    (
        "return v.shape == i.shape, v.shape != (3,), (i[0], 1) == (i[1], 1), [i[0]] == (i[0],), "
        "np.array_equal(i[0], i[1]), i[0] in {1, 2, 7}, (3, 4)[bool(v[0] > 0)]"
    ),
    "a = [1]; b = a; a *= 2\nreturn len(b), min([x for x in v if x > 15], default=None) is None",
]


@pytest.mark.parametrize("source", PROGRAMS)
def test_programs(device, source):
    indices = np.random.default_rng(0).integers(0, 9, (6, 20))
    check(device, assigner(source), random_rows((6, 20)), indices)


def test_a_number_keeps_its_sign_where_branches_meet(device):
    def f(v):
        zero = 0.0 if v[0] > 3 else -0.0
        first = v[0] if v[0] > 3 else -len(v)
        return np.copysign(1.0, zero), int(first)

    check(device, f, np.array([[200, 1], [2, 1]], "u1"))


def test_scipys_special_functions(device):
    special = pytest.importorskip("scipy.special")
    check(
        device,
        lambda v: special.erf(v / 9) + special.expit(v) + special.gammaln(abs(v)),
        random_rows((2, 40)),
    )


def test_a_long_constant_array(device):
    table = random_rows(500, seed=1)
    check(device, lambda v: table[v] + table[: len(v)], random_rows((2, 40), "i4"))


@pytest.mark.parametrize("dtype", ["i8", "u8", "i4", "i1", "?"])
def test_a_constant_array_of_integers_can_be_returned_or_chosen(device, dtype):
    table = np.array([1, 0, 3, 2**40 + 1, 2, 1]).astype(dtype)
    x = np.array([[1.0] * 7, [-1.0] * 7])
    check(device, lambda v: table, x)
    check(device, lambda v: (table if v[0] > 0 else table[::-1]).copy(), x)


@cuda.jit(device=True)
def halved(x, times=1):
    return x * np.float32(0.5) ** times


@cuda.jit(device=True)
def centred(v):
    return v - v.max(), v.min()


def test_device_functions_take_numbers_and_rows(device):
    def f(v):
        shifted, lowest = centred(v)
        return shifted + halved(lowest) + halved(v[0], times=2)

    x = random_rows((3, 40))
    wanted = x - x.max(1, keepdims=True) + x.min(1, keepdims=True) / 2 + x[:, :1] / 4
    assert_matches(run(device, f)(x), wanted)


def test_other_callables(device):
    class Scaler:
        factor = 3

        def __call__(self, v):
            return self.apply(v)

        def apply(self, v):
            return v * self.factor

    scale, clip, inner = (
        Scaler(),
        functools.partial(np.clip, min=0),
        nw.rowwise(lambda v, axis: v - v.max(axis)),
    )
    x = random_rows((2, 9))
    assert_matches(
        run(device, lambda v: inner(clip(scale(v))))(x), (y := (3 * x).clip(0)) - y.max(1, keepdims=True)
    )


def test_a_changed_global_closure_attribute_or_helper_is_noticed(device):
    scope = {
        "GAIN": 1,
        "helper": lambda v: v,
        "settings": types.SimpleNamespace(offset=0),
        "TAPS": np.ones(2, int),
    }
    exec(
        "def make(extra):\n    return lambda v: helper(v) * GAIN + settings.offset + TAPS[1] + extra[0]",
        scope,
    )
    extra = [0]
    plain = scope["make"](extra)
    compiled, x = run(device, plain), np.ones((1, 2), int)
    changes = [
        lambda: None,
        lambda: scope.update(GAIN=2),
        lambda: scope.update(helper=lambda v: -v),
        lambda: setattr(scope["settings"], "offset", 10),
        lambda: scope["TAPS"].fill(100),
        lambda: extra.insert(0, 1000),
    ]
    for change in changes:
        change()
        assert_matches(compiled(x), by_numpy(plain, x))


class Table:
    """Like a pandas series or a CPU tensor, it lends its memory to NumPy."""

    def __init__(self):
        self.values = np.ones(2, int)

    def __array__(self, dtype=None, copy=None):
        return self.values


def test_a_change_inside_any_collection_or_default_is_noticed(device):
    table, chosen, queue, default = Table(), {1}, collections.deque([1]), [0]

    def plain(v, extra=default):
        return v * np.asarray(table)[0] + 10 * (2 in chosen) + 100 * len(queue) + extra[0]

    compiled, x = run(device, plain), np.ones((1, 2), int)
    changes = [
        lambda: None,
        lambda: table.values.fill(2),
        lambda: chosen.add(2),
        lambda: queue.append(1),
        lambda: default.insert(0, 1000),
    ]
    for change in changes:
        change()
        assert_matches(compiled(x), by_numpy(plain, x))


def test_a_decorators_wrapper_of_a_numpy_function_is_the_users_own(device):
    check(device, functools.wraps(np.sum)(lambda v: np.sum(v) + 1), random_rows((2, 9)))


@pytest.mark.host
def test_counts_that_do_not_fit_np_repeat_are_refused():
    with pytest.raises(ValueError, match="one for each element"):
        nw.emulate(nw.rowwise(lambda v: np.repeat(v, [1, 2])))(np.ones((2, 8)))


REFUSALS = {
    "w = v.copy(); u = w; w[0] = 1; return u": r"\.copy\(\)",
    "u = v[1:]; v[1] = 1; return u": r"\.copy\(\)",
    "u = v[::-1]; u += 1; return v": r"\.copy\(\)",
    "u = np.asarray(v); v *= 2; return u": r"\.copy\(\)",
    "v[1:][0] = 5; return v": r"\.copy\(\)",
    "v[:2], v[2:4] = v[2:4], v[:2]; return v": r"\.copy\(\)",
    "u = v if v[0] > 0 else v * 2; v[0] = 1; return u": r"\.copy\(\)",
    "kept = [v]; v[0] = 1; return kept[0]": r"\.copy\(\)",
    "def bump(w): w[0] = 1\nbump(v); return v": r"\.copy\(\)",
    "u = (lambda w: w)(v); v[0] = 1; return u": r"\.copy\(\)",
    "w = np.zeros(3); u = w[1:]; w[1] = v[0]; return u": r"\.copy\(\)",
    "u = v.copy()\nfor k in range(len(v)):\n    v[k] = u[0]; u = v\nreturn u": r"\.copy\(\)",
    "i += 0.5; return i": "cannot write a result of float64 into an array of int64",
    "return np.fft.fft(v)": "np.fft.fft: it cannot run in a kernel",
    "return v + np.random.rand()": "np.random.rand: it cannot run",
    "print(v); return v": "print: it cannot run",
    "return {1: 2.0}.get(int(i[0]), 0.0)": "the key of a dictionary must be known",
    "return (v[0] > 0, v[1] > 0).count(True)": "count: it cannot run",
    "w = np.zeros(3); np.add.at(w, [0], 1); return w": "np.add.at: it cannot run",
    "w = np.zeros(3); np.copyto(w, 1); return w": "cannot change an array in this way",
    "return sorted(v, key=abs)": r"sorted: .*'key'; in a kernel its parameters are \(iterable, \*, reverse",
    "return math.hypot(v[0], v[1], v[2])": "given 3 numbers, and in a kernel it takes 2",
    "return np.quantile(v, [])": "q must be a number or a sequence of one or more",
    "def g(): yield from v\nreturn sum(g())": "no `yield from`",
    "return v[:, None]": "one dimension",
    "return np.zeros((len(v), 2))": "one dimension",
    "return v.view(np.int32)": "the attribute view of an array",
    "return np.sum(v, axis=1)": "np.sum: axis=1 must be None, 0 or -1",
    "return np.mean(v, out=v)": "np.mean: .*'out'",
    "return math.exp(v)": "math.exp: it takes one number",
    "return v[1.5]": "an index must be an integer",
    "return (np.cov(v, v) * 2)[0, 1]": "a matrix",
    "return v * 1j": "no complex numbers",
    "return v & 1": "does not define np.bitwise_and for float32",
    "return 1 if v > 0 else 0": "many truth values",
    "return v if v[0] > 0 else 0.0": "is an array on one path and a number on another",
    "t = 0\nfor k in range(len(v)): t = t + v\nreturn t": (
        "the variable t is a number on one path and an array"
    ),
    "return missing(v)": "the name missing is not defined",
    "v.sum()": "must return a number, an array or a tuple of those, and returns None",
    "raise NotImplementedError('later')": "always raises NotImplementedError: later",
    "try: return 1 / len(v)\nexcept ZeroDivisionError: return 0": "cannot catch exceptions",
    "def down(n): return down(n - 1) if n else 0\nreturn down(len(v))": "nested too deeply",
}


@pytest.mark.host
@pytest.mark.parametrize("source", REFUSALS)
def test_a_mistake_gets_one_sentence_and_its_line(source):
    with pytest.raises(TypingError, match=REFUSALS[source]) as caught:
        nw.emulate(nw.rowwise(assigner(source)))(np.ones((2, 8), "f4"), np.ones((2, 8), int))
    _, place = str(caught.value).splitlines()
    assert place.startswith('  File "<string>", line ')


TABLE = np.zeros(3)


def spoil_table(v):
    TABLE[0] = v[0]
    return v


@pytest.mark.host
def test_an_error_in_a_helper_quotes_the_helpers_line():
    with pytest.raises(TypingError, match="cannot change a global array") as caught:
        nw.emulate(nw.rowwise(lambda v: spoil_table(v)))(np.ones((2, 8)))
    line = spoil_table.__code__.co_firstlineno + 1
    assert str(caught.value).splitlines()[1:] == [
        f'  File "{__file__}", line {line}, in spoil_table',
        "    TABLE[0] = v[0]",
    ]


@pytest.mark.host
def test_an_error_inside_a_library_names_the_function_that_the_user_called():
    stats = pytest.importorskip("scipy.stats")
    with pytest.raises(TypingError, match=r"(?s)^scipy.stats.rankdata: .*stats.rankdata\(v\)"):
        nw.emulate(nw.rowwise(lambda v: stats.rankdata(v)))(np.ones((2, 8)))


@pytest.mark.host
def test_the_host_raises_what_it_can_foresee():
    f = nw.emulate(nw.rowwise(assigner("if len(v) < i or i < 0: raise KeyError('too short')\nreturn v[:i]")))
    assert f(np.ones((2, 8)), 8).shape == (2, 8)
    with pytest.raises(KeyError, match="too short"):
        f(np.ones((2, 8)), 9)


STOPS = {
    "assert v[0] < 0, 'must be $negative'; return v": "raised AssertionError: must be",
    "return v[i[0] + 7]": "out of range",
    "v[i + 7] = 0; return v": "index of an assignment is out of range",
    "v[v > 0] = v[:3]; return v": "more or fewer values than places",
    "return v[: i[1]]": "different lengths for two rows",
    "return np.zeros(i[0] * 100).sum()": "longer than the rows",
    "return len(v) // int(i[0] - 1)": "ZeroDivisionError",
    "return len(v) ** int(i[0] * 30)": "more than 64 bits",
    "return int(v[0] * np.nan)": "cannot become a Python integer",
    "return v.astype(np.uint8) + int(i[0] * 300)": "out of bounds for uint8",
    "if v[0] < 0: return v[0]": "returned None",
    "if v[0] < 0: t = 1\nreturn t": "the variable t has no value",
}


@pytest.mark.host
@pytest.mark.parametrize("source", STOPS)
def test_what_only_the_data_shows_stops_the_kernel(source):
    with pytest.raises(nw.KernelFault, match=STOPS[source]):
        nw.emulate(nw.rowwise(assigner(source)))(np.ones((2, 8), "f4"), np.array([[1] * 8, [2] * 8]))


@pytest.mark.host
def test_a_stop_names_the_users_line():
    def f(v, at):
        return v[at]

    with pytest.raises(nw.KernelFault, match=r"out of range\.\n.*\n    return v\[at\]") as caught:
        nw.emulate(nw.rowwise(f))(np.ones((2, 8)), 8)
    assert (caught.value.filename, caught.value.line) == (__file__, f.__code__.co_firstlineno + 1)
