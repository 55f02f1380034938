"""Iterators, strings and bools in a `rowwise` function give Python's answer, or are refused."""

import numpy as np
import pytest

import numba_warp as nw

from ..harness.compiler import TypingError
from .harness import by_numpy, run
from .test_language import assigner

V = np.array([[3, -1, 4, -1, 5, 9, -2], [-2, 7, 1, -8, 2, 8, 1]], "f4")
INDICES = np.array([[1, 0, 2, 99, 3, 1, 0], [0, 3, 1, 99, 2, 2, 5]])


def check_values(device, source):
    """Compares with the plain function. The dtypes may differ, since paths that meet are promoted."""
    function = assigner(source)
    got, wanted = run(device, function)(V, INDICES), by_numpy(function, V, INDICES)
    for pair in zip(got, wanted, strict=True) if isinstance(wanted, tuple) else [(got, wanted)]:
        np.testing.assert_allclose(*pair, rtol=1e-6)


def refusal(source):
    """Returns the one sentence with which a function is refused."""
    with pytest.raises(TypingError) as caught:
        nw.emulate(nw.rowwise(assigner(source)))(V, INDICES)
    sentence, place = str(caught.value).splitlines()
    assert place.startswith('  File "<string>", line ')
    return sentence


ITERATORS = [
    # Single uses
    "a, b = (v * k for k in (1, 2))\nreturn a + b, max(x for x in v), [*map(abs, v)][1], sum(reversed(v))",
    "return (v, -v)[sum(k for k in range(9)) - 35], len('-'.join(str(k) for k in range(3)))",
    "return sum(filter(None, i)), sum(filter(lambda x: x > 0, v)), next(iter(v)), sorted(-x for x in v)[0]",
    "t = 0\nfor k in range(len(v)):\n    if v[k] > 0: t += sum(x * k for x in v)\nreturn t",
    "t = 0\nfor k in range(len(v)):\n    for a, b in zip(v, reversed(i)): t += a * b\nreturn t",
    "z = zip(v, i) if v[0] > 0 else zip(-v, i)\nreturn sum(a * b for a, b in z)",
    "g = (x for x in v)\nif v[0] > 0: return sum(g)\nreturn max(g)",
    "if v[0] > 0: g = (k for k in range(3))\nreturn sum(g) if v[0] > 0 else 0",
    "for k, x in enumerate((x for x in v if x > 0), 2):\n    last = k * x\nreturn last",
    "return sum(a * b * c for a, b, c in zip(v[1:], (2 * x for x in v), map(abs, i)))",
    "return sum(a * b for a, b in zip(v, (x for x in i), strict=True))",
    "def g(n):\n    yield v\n    for k in range(n): yield v * k\nfor w in g(len(v)): i = i + w\nreturn i",
    "return sum(x * y for x in v for y in i), dict(zip('ab', (v, i)))['b']",
    # A generator runs when it is asked for an item.
    "k = 1; g = (x * k for x in v); k = 2\nreturn sum(g)",
    "g = (x for x in v); m = map(abs, v); v[0] = 100\nreturn sum(g), sum(m)",
    "gs = [(x * k for x in v) for k in (1, 2)]\nreturn sum(gs[0])",
    "k = 5; gs = [(x * k for x in v) for k in (1, 2)]\nreturn sum(gs[0]), sum(x * k for x in v)",
    "t = 1\nfor y in (x + t for x in v): t = y\nreturn t",
    "for k, x in enumerate(v[k - 1] for k in range(1, len(v))): v[k + 1] += x\nreturn v",
    "seen = [0]; seen.extend(k for k in i if k not in seen)\nreturn len(seen)",
    "a = [1, 2, 3]\nfor x in reversed(a): a.append(x)\nreturn tuple(a)",
    "g = (v[99] for _ in v)\nreturn v",
    # Nothing is computed after the item that decides.
    "return any(v[k] > 3 for k in i), all(v[k] < 3 for k in i), v[1] in (v[k] for k in i)",
    "return next(v[k] for k in i if v[k] > 0), next((x for x in v if x > 8), -1)",
    "return any(1 // k for k in (1, 0)), all(map(lambda k: v[k] < 3, i))",
    "any((hit := x) > 3 for x in v)\nreturn hit",
    "for x in (v[k] for k in i):\n    if x > 3: break\nelse:\n    x = 0\nreturn x",
    "return sum(a * b for a, b in zip(v[:3], (v[k] for k in i)))",
    "def g(k):\n    while True:\n        yield k\n        k *= 2\nreturn next(k for k in g(1) if k > v[1])",
]


@pytest.mark.parametrize("source", ITERATORS)
def test_iterators(device, source):
    check_values(device, source)


@pytest.mark.host
@pytest.mark.parametrize(
    "made",
    [
        "(x for x in v)",
        "zip(v, i)",
        "map(abs, v)",
        "enumerate(v)",
        "reversed(v)",
        "filter(None, v)",
        "iter(v)",
    ],
)
@pytest.mark.parametrize(
    "used",
    [
        "return count(g) + count(g)",
        "h = [g]; count(g); return count(h[0])",
        "return count(zip(g, g))",
        "if v[0] > 0: next(g)\nreturn count(g)",
        "t = 0\nfor k in range(len(v)): t += count(g)\nreturn t",
    ],
)
def test_a_second_use_of_an_iterator_is_refused(made, used):
    assert "only once" in refusal(f"count = lambda g: sum(1 for _ in g)\ng = {made}\n{used}")


REFUSALS = {
    "a = iter(v); b = a if v[0] > 0 else iter(-v)\nreturn sum(b) + sum(a)": "only once",
    "return len(x for x in v)": "an iterator has no length",
    "return sum(reversed(map(abs, v)))": "cannot be reversed",
    "return np.array(x for x in v)": "this is an iterator",
    "return (x for x in v)": "returns an iterator",
    "t = 0\nfor a, b in zip(map(abs, v), (x + t for x in v)): t += b\nreturn t": "several generators",
}


@pytest.mark.host
@pytest.mark.parametrize("source", REFUSALS)
def test_what_would_differ_from_python_is_refused(source):
    assert REFUSALS[source] in refusal(source)


STRINGS = [
    "f'{i[0]}'",
    "f'a{1:{i[0]}}'",
    "str(i[0])",
    "format(v[0], '.1f')",
    "'%d' % i[0]",
    "'{}'.format(i[0])",
]


@pytest.mark.host
@pytest.mark.parametrize("made", STRINGS)
@pytest.mark.parametrize(
    "used",
    ["s == '1'", "len(s + 'a')", "{'1': 2}[s]", "len({s: 1})", "1 if s else 0", "s in ('1',)", "float(s)"],
)
def test_a_string_with_a_run_time_value_is_refused(made, used):
    assert "can only be the message of an exception" in refusal(f"s = {made}\nreturn {used}")


@pytest.mark.host
@pytest.mark.parametrize("made", STRINGS)
def test_a_string_with_a_run_time_value_can_be_a_message(made):
    function = assigner(f"if v[0] > 0: raise ValueError('bad ' + {made})\nreturn v")
    with pytest.raises(nw.KernelFault, match="raised ValueError: bad "):
        nw.emulate(nw.rowwise(function))(V, INDICES)


def test_a_constant_string_is_pythons(device):
    check_values(device, "s = 'é'\nreturn len(f'{s!r}{s!a:>9}{1.5:.3f}'), f'{v.dtype}' == 'float32'")


NUMBER = "x = v[1] < 0 if v[0] > 0 else i[1]\n"
ARRAY = "x = v > 0 if v[0] > 0 else i % 3\n"
EITHER_BOOL = "x = True if v[0] > 0 else v[1] > 0\n"


@pytest.mark.host
@pytest.mark.parametrize(
    "source",
    [
        *(
            made + "return " + used
            for made in (NUMBER, ARRAY, EITHER_BOOL)
            for used in ("x + x", "~x, i[0]", "~(x & x)")
        ),
        *(
            NUMBER + "return " + used
            for used in ("v[x]", "np.add(x, True)", "x + (v > 0)", "~np.array([x, x])")
        ),
        NUMBER + "return isinstance(x, np.bool_)",
        NUMBER + "return v[[x, x]]",
        ARRAY + "return v[x].sum()",
        ARRAY + "return ~x[1:][0]",
        ARRAY + "return ~np.sort(x).max()",
        ARRAY + "return np.diff(x)",
        ARRAY + "return x @ x",
        ARRAY + "return v.astype(x.dtype)",
        ARRAY + "x[0] = 5; return x",
        "t = v[0] > 0\nfor k in range(len(v)): t = t + (t if v[k] < 0 else 1)\nreturn t",
        "return ~(v[0] > 0, 2)[i[0]]",
        "flags = [bool(x) for x in v]\nreturn flags[0] + flags[1]",
        "flags = [bool(x) for x in v]\nboth = flags[0] * flags[1]\nreturn both + both",
        "flags = (v > 0).tolist()\nreturn ~flags[0]",
    ],
)
def test_a_promoted_bool_is_refused_where_its_type_matters(source):
    assert "is a bool on one path" in refusal(source)


@pytest.mark.parametrize(
    "source",
    [
        "t = 0\nfor k in range(len(v)): t += v[k] > 0\nreturn t, ~t, v[t]",
        "found = False\nfor x in v: found = found or x > 8\nreturn found, not found, found + 1, v * found",
        "found = False\nfor x in v: found |= x > 8\nreturn np.where(found, v, 0), ~np.bool_(found)",
        "return sum([bool(x > 0) for x in v]), sum((v > 0).tolist()), v[[bool(x > 0) for x in v]].sum()",
        "x = True if v[0] > 0 else 2\nreturn x + x, ~x, (4, 5, 6)[x]",
        NUMBER + "return x + 1, x * x, x == 1, v[int(x)], int(x) + int(x), v + x, max(x, 0), v[x + 0]",
        ARRAY + "return x.sum() + x.any(), v[x.argmax()], x @ v, ~x.astype(int), v[x > 0].sum(), sum(x)",
        ARRAY + "return np.where(x, i, 0) + (v > 0), ~np.array(x, int), len(x), np.cumsum(x)",
    ],
)
def test_a_promoted_bool_works_elsewhere(device, source):
    check_values(device, source)


@pytest.mark.host
@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        ("np.sum(v, axis=i)", "axis must be known while compiling"),
        ("np.sum(v, keepdims=v[0] > 0)", "keepdims must be known while compiling"),
        ("np.convolve(v, v, i[0])", "mode must be known while compiling"),
        ("np.std(v, ddof=v)", "an array of float32"),
        ("np.nan_to_num(v, copy=False)", "copy=False is not supported"),
    ],
)
def test_an_error_speaks_of_arrays(source, wanted):
    sentence = refusal(f"return {source}")
    assert wanted in sentence
    assert not any(word in sentence for word in ("fragment", "Layout", "Numba"))
