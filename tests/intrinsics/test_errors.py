"""Bad use is refused while compiling, in one line that names the function, the argument and the value."""

import re
from types import ModuleType

import numpy as np
import pytest

import numba_warp as nw

from ..harness.compiler import TypingError, cuda, types
from ..harness.kernels import define

pytestmark = pytest.mark.host
ARGUMENTS = {
    "x": types.float32,
    "n": types.int32,
    "z": types.complex64,
    "flag": types.boolean,
    "row": types.float32[::1],
    "grid": types.float32[:, ::1],
    "cube": types.float32[:, :, ::1],
    "frozen": types.Array(types.float32, 1, "C", readonly=True),
    "complexes": types.complex64[::1],
    "date": types.NPDatetime("s"),
}
config = ModuleType("config")
config.WIDTH = 16
NAMES = {
    "W": 32,
    "config": config,
    "add": cuda.jit(lambda a, b: a + b),
    "unary": cuda.jit(lambda a: a),
    "ternary": cuda.jit(lambda a, b, c: a),
    "pairs": cuda.jit(lambda a, b: (a, b)),
    "ONES_33": (1.0,) * 33,
    "ONES_256": (1.0,) * 256,
    "ONES_257": (1.0,) * 257,
}


def assert_refused(call, function, *fragments, **names):
    kernel = define(f"def kernel({', '.join(ARGUMENTS)}): {call}", **NAMES, **names)
    with pytest.raises(TypingError) as caught:
        nw.compile_for(kernel, tuple(ARGUMENTS.values()))
    # Numba quotes the call and its types elsewhere in the message, so only our own line counts.
    ours = re.findall(rf"\b{function}: .*", str(caught.value))
    assert any(all(re.search(fragment, line) for fragment in fragments) for line in ours), str(caught.value)


def refusals(*rows):
    return pytest.mark.parametrize(
        ("call", "fragments"), [pytest.param(row[0], row[1:], id=row[0]) for row in rows]
    )


def check(call, fragments):
    assert_refused(f"nw.{call}", call.partition("(")[0], *fragments)


@refusals(
    ("shfl_xor_sync(x, nw.FULL_MASK, 1)", "mask", "float32", r"mask, value"),
    ("shfl_sync(x, n, 1)", "mask", "float32", r"mask, value"),
    ("shfl_sync(0, x, 1)", "mask=0"),
    ("shfl_sync(0x1FFFFFFFF, x, 1)", "mask="),
    ("shfl_up_sync(-1, x, 1, 12)", "width=12"),
    ("shfl_down_sync(-1, x, 1, width=n)", "width", "compile|constant"),
    ("shfl_down_sync(-1, x, x)", "delta", "float32"),
    ("shfl_sync(-1, x, x)", "src_lane", "float32"),
    ("shfl_xor_sync(-1, row, 1)", "value", "array"),
    ("shfl_xor_sync(-1, (x, row), 1)", "value", "array"),
)
def test_shuffles(call, fragments):
    check(call, fragments)


@refusals(
    ("warp_reduce(x, 'mean')", "op=.mean", "sum"),
    ("warp_reduce(x, 16)", "op=16"),
    ("warp_reduce(x, 'xor')", "op=.xor", "float32"),
    ("warp_reduce(x, operator.and_)", "op=", "float32"),
    ("warp_reduce((n, x), 'or')", "op=.or", "float32"),
    ("warp_reduce(n, 'or', dtype=np.float32)", "op=.or", "float32"),
    ("warp_reduce(z, 'max')", "op=.max", "complex64"),
    ("warp_reduce(x, 'min' if flag else 'max')", "op", "compile|constant"),
    ("warp_reduce(x, width=12)", "width=12", "1, 2, 4, 8, 16, 32"),
    ("warp_reduce(x, 'sum', 0)", "width=0"),
    ("warp_reduce(x, 'sum', 64)", "width=64"),
    ("warp_reduce(x, width=n)", "width", "compile|constant"),
    ("warp_reduce(x, width=W // 2)", "width", "compile|constant"),
    ("warp_reduce(x, width=config.WIDTH)", "width", "compile|constant"),
    ("warp_reduce(x, mask=0)", "mask=0"),
    ("warp_reduce(x, mask=x)", "mask", "float32"),
    ("warp_reduce(x, valid=row)", "valid", "array"),
    ("warp_reduce(x, head=row)", "head", "array"),
    ("warp_reduce(x, 'max', propagate_nan=flag)", "propagate_nan", "compile|constant"),
    ("warp_reduce(x, dtype=3)", "dtype=3"),
    ("warp_reduce(z, dtype=np.float32)", "dtype", "complex64"),
    ("warp_reduce(row)", "value", "array"),
    ("warp_reduce((x, row))", "value", "array"),
    ("warp_reduce(())", "value"),
    ("warp_reduce(date)", "value", "datetime"),
    ("warp_reduce(ONES_257)", "257", "256"),
    ("warp_reduce(x, unary)", "op", "two|2"),
    ("warp_reduce(x, ternary)", "op", "two|2"),
    ("warp_reduce(x, lambda a: a)", "op", "two|2"),
    ("warp_reduce(x, pairs)", "op", "float32"),
    ("warp_reduce(x, 'argmax')", "argmax", "key, index"),
    ("warp_reduce((x, x), 'argmax')", "index", "float32"),
    ("warp_reduce((z, n), 'argmin')", "key", "complex64"),
    ("warp_reduce((x, x), 'welford')", "welford", "count, mean, m2"),
    ("warp_reduce((n, n, n), 'welford')", "welford", "int32"),
    ("warp_reduce(x, 'online_softmax')", "online_softmax", "max"),
    ("warp_reduce((x, x, x), ('min', 'max'))", "op", "2", "3"),
    ("warp_reduce(x, ('min', 'max'))", "op", "float32"),
    ("warp_reduce(x, 'sum', 32, 0xFFFF)", "positional", "mask"),
    ("warp_reduce(x, widht=8)", "widht"),
    ("warp_reduce_scatter(x)", "values", "tuple"),
    ("warp_reduce_scatter((x, n))", "values", "int32"),
    ("warp_reduce_scatter((x, x, x), width=2)", "3", "width=2"),
    ("warp_reduce_scatter(ONES_33)", "33", "32"),
    ("block_reduce(x, threads=0)", "threads=0"),
    ("block_reduce(x, threads=2048)", "threads=2048", "1024"),
    ("block_reduce(x, threads=n)", "threads", "compile|constant"),
    ("block_reduce(x, 'xor')", "op=.xor", "float32"),
    ("block_reduce(ONES_257)", "257", "256"),
    ("block_reduce(ONES_256)", "shared memory", "48"),
)
def test_reductions(call, fragments):
    check(call, fragments)


@refusals(
    ("warp_scan(x, add, exclusive=True)", "initial"),
    ("block_scan(x, add, exclusive=True)", "initial"),
    ("warp_scan((x, x), ('sum', add), exclusive=True)", "initial"),
    ("warp_scan(x, add, exclusive=True, initial=0, head=flag)", "head", "exclusive"),
    ("block_scan(x, add, exclusive=True, initial=0, head=flag)", "head", "exclusive"),
    ("warp_scan(x, initial=z)", "initial", "complex64"),
    ("warp_scan(x, initial=row)", "initial", "array"),
    ("block_scan(x, initial=(x, x))", "initial"),
    ("block_scan((x, x), initial=(x, x, x))", "initial"),
    ("warp_scan(x, exclusive=flag)", "exclusive", "compile|constant"),
    ("warp_scan(x, reverse=flag)", "reverse", "compile|constant"),
    ("block_scan(x, total=flag)", "total", "compile|constant"),
    ("warp_scan(x, width=12)", "width=12"),
    ("warp_scan(x, mask=0)", "mask=0"),
    ("block_scan(x, threads=1025)", "threads=1025"),
    ("block_scan(ONES_256)", "shared memory", "48"),
    ("tile_scan(cube, cube)", "src", "3"),
    ("tile_reduce(cube, row)", "src", "3"),
    ("tile_scan(x, row)", "src", "float32"),
    ("tile_scan(grid, row)", "dst"),
    ("tile_reduce(grid, grid)", "dst"),
    ("tile_scan(grid, grid, axis=2)", "axis=2"),
    ("tile_scan(row, row, axis=1)", "axis=1"),
    ("tile_reduce(grid, row, axis=-3)", "axis=-3"),
    ("tile_reduce(grid, row, axis=n)", "axis", "compile|constant"),
    ("tile_scan(row, frozen)", "dst", "read-?only"),
    ("tile_reduce(grid, frozen)", "dst", "read-?only"),
    ("tile_scan(row, row, add, exclusive=True)", "initial"),
    ("tile_scan(row, row, initial=z)", "initial", "complex64"),
    ("tile_scan(row, row, 'argmax')", "argmax"),
    ("tile_reduce(grid, row, 'xor')", "op=.xor", "float32"),
    ("tile_scan(complexes, row)", "complex64", "float32"),
)
def test_scans_and_tiles(call, fragments):
    check(call, fragments)


@refusals(
    ("load(row, 0, 0)", "count=0"),
    ("load(row, 0, -4)", "count=-4"),
    ("load(row, 0, 257)", "count=257", "256"),
    ("load(row, 0, 1000000000)", "count=1000000000", "256"),
    ("load(row, 0, n)", "count", "compile|constant"),
    ("load(grid, 0, 4)", "array", "1-D"),
    ("load(x, 0, 4)", "array", "float32"),
    ("load(row, x, 4)", "start", "float32"),
    ("load(row, 0, 4, z)", "fill", "complex64"),
    ("store(grid, 0, (x, x))", "array", "1-D"),
    ("store(frozen, 0, (x, x))", "array", "read-?only"),
    ("store(row, 0, row)", "values", "array"),
    ("store(row, 0, (x, z))", "values", "complex64"),
    ("store(row, 0, ONES_257)", "257", "256"),
    ("warp_topk(x, 0)", "k=0"),
    ("warp_topk(x, 33)", "k=33", "32"),
    ("warp_topk((x, x), 9, width=8)", "k=9", "8"),
    ("warp_topk(x, n)", "k", "compile|constant"),
    ("warp_topk(x, 2, largest=flag)", "largest", "compile|constant"),
    ("warp_topk(z, 2)", "values", "complex64"),
    ("warp_topk((x, n), 2)", "values", "int32"),
    ("warp_topk(ONES_33, 2)", "33", "32"),
    ("warp_sort((x, x), (n, n, n))", "keys", "values", "2", "3"),
    ("warp_sort((x, x), n)", "keys", "values"),
    ("warp_sort(z)", "keys", "complex64"),
    ("warp_sort(row)", "keys", "array"),
    ("warp_sort(ONES_33)", "33", "32"),
    ("warp_sort(x, descending=flag)", "descending", "compile|constant"),
    ("warp_sort(x, width=12)", "width=12"),
    ("warp_sort((x, x), valid=(flag, flag, flag))", "valid", "tuple of 2"),
    ("warp_sort(x, valid=None)", "valid", "bool"),
    ("warp_topk((x, x), 2, valid=(flag, x))", "valid", "float32"),
)
def test_moving_and_ordering(call, fragments):
    check(call, fragments)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"threads": 0}, "threads=0"),
        ({"threads": -32}, "threads=-32"),
        ({"threads": 12}, "threads=12"),
        ({"threads": 33}, "threads=33"),
        ({"threads": 2048}, "threads=2048"),
        ({"threads": 64.0}, "threads=64.0"),
        ({"stride": 0}, "stride=0"),
        ({"threads": 96, "stride": 3}, "stride=3"),
        ({"threads": 96, "stride": 64}, "stride=64"),
        ({"stride": 128}, "stride=128"),
        ({"barrier": 0}, "barrier=0"),
        ({"barrier": 16}, "barrier=16"),
        ({"offset": 16, "barrier": 1}, "offset=16"),
        ({"offset": -32, "barrier": 1}, "offset=-32"),
        ({"offset": 992, "barrier": 1}, "offset=992"),
        ({"offset": 32}, "offset=32.*barrier"),
        ({"op": "mean"}, "op=.mean"),
        ({"op": ("sum", "mean")}, "mean"),
        ({"op": 3}, "op=3"),
        ({"op": lambda a: a}, "op"),
        ({"dtype": "nonsense"}, "dtype=.nonsense"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.default_compiler
def test_allreduce_checks_its_arguments_on_the_host(arguments, named):
    with pytest.raises((ValueError, TypeError), match=f"^AllReduce: .*{named}") as caught:
        nw.AllReduce(**{"op": "sum", "threads": 64} | arguments)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("call", "op", "stride", "fragments"),
    [
        ("reduce(x)", "xor", 1, ("op=.xor", "float32")),
        ("reduce(row)", "sum", 1, ("value", "array")),
        ("reduce(x, flag)", "sum", 1, ("positional", "valid")),
        ("reduce(ONES_257)", "sum", 1, ("257", "256")),
        ("reduce(ONES_33)", "sum", 32, ("shared memory", "48")),
    ],
)
def test_allreduce_checks_its_value_in_the_kernel(call, op, stride, fragments):
    assert_refused(call, "AllReduce", *fragments, reduce=nw.AllReduce(op, 1024, stride=stride))


@pytest.mark.parametrize("target", ["sm_70", "sm_91", "sm_80a", "hopper", (6, 1)], ids=str)
@pytest.mark.parametrize("entry", ["compile_for", "emulate"])
def test_an_unknown_target(entry, target):
    kernel = cuda.jit(define("def kernel(x): x[0] = nw.warp_reduce(x[0])"))
    with pytest.raises(ValueError, match=re.escape(f"target={target!r}")):
        if entry == "compile_for":
            nw.compile_for(kernel, (types.float32[::1],), target=target)
        else:
            nw.emulate(kernel, target=target)[1, 32](np.zeros(1, "f4"))


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("warp_reduce", lambda: nw.warp_reduce(1.0)),
        ("shfl_sync", lambda: nw.shfl_sync(nw.FULL_MASK, 1.0, 0)),
        ("load", lambda: nw.load(np.zeros(4), 0, 4)),
        ("AllReduce", lambda: nw.AllReduce("sum", 64)(1.0)),
    ],
)
@pytest.mark.default_compiler
def test_a_call_from_host_python_says_to_use_a_kernel(name, call):
    with pytest.raises((TypeError, RuntimeError), match=f"{name}.*kernel") as caught:
        call()
    assert "\n" not in str(caught.value)
