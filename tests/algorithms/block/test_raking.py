"""Raking changes no bit, so the oracle does not know of it."""

import pickle

import numpy as np
import pytest

import numba_warp as nw

from ... import oracle
from ...harness.blocks import compound_operands, looping_kernel
from ...harness.compiler import TypingError, cuda
from ...harness.kernels import TARGETS, Kernel, define
from ...harness.samples import (
    compose,
    finite,
    indices,
    pick,
    recurrence,
    samples,
    seeded,
    validity,
    variants_for,
)
from ...oracle.values import DTYPES


def rake(kernel, value, op="sum", raking=True, **options):
    """Adds a `block_reduce` that promises the block's size."""
    written = "".join(f", {name}={kernel.text(option)}" for name, option in options.items())
    text = f"nw.block_reduce({kernel.text(value)}, {kernel.text(op)}, {kernel.shape[1]}{written}, {raking=})"
    kernel.expect(text, oracle.block_reduce(value, getattr(op, "py_func", op), **options))


def rake_span(kernel, value, op, threads, **geometry):
    name = f"span_{len(kernel.calls)}"
    kernel.names[name] = nw.AllReduce(op, threads, **geometry, raking=True)
    rank = np.broadcast_to(np.arange(kernel.shape[1]) - geometry.get("offset", 0), kernel.shape)
    only = (rank >= 0) & (rank < threads) if "barrier" in geometry else None
    expected = oracle.all_reduce(value, getattr(op, "py_func", op), threads, **geometry)
    kernel.expect(f"{name}({kernel.text(value)})", expected, only)


@pytest.mark.parametrize("block", [96, (8, 4, 4), 160, 256, 288, 512, 544, 992, 1000, 1024], ids=str)
def test_every_length_of_run_and_ragged_rakers(device, block):
    kernel = looping_kernel(block)
    shape = kernel.shape
    rake(kernel, finite("f4", shape))
    rake(kernel, samples("f4", shape), valid=validity(shape))
    rake(kernel, samples("i8", shape))
    rake(kernel, samples("f4", shape), "max")
    rake(kernel, recurrence(shape), compose)
    rake(kernel, finite("f4", shape), raking=False)
    rake(kernel, samples("f4", shape), "max", raking=False)
    kernel.check(device, pick(seeded("raking", block), ["sm_75", "sm_90", "sm_90"]))


@pytest.mark.parametrize("target", TARGETS)
def test_operators(device, target):
    kernel, rng = Kernel((16, 160), grid=2), seeded("raking", target)
    shape, valid = kernel.shape, validity(kernel.shape)
    for dtype in DTYPES:
        variant = pick(rng, variants_for(dtype))
        rake(kernel, samples(dtype, shape), **variant, **pick(rng, [{}, {"valid": valid}]))
    for value, op in compound_operands(shape)[:3]:
        rake(kernel, value, op, **({"valid": valid} if target == "sm_90" else {}))
    rake(kernel, (samples("f4", shape), indices("i4", shape)), "argmax")
    rake(kernel, samples("f2", shape), "min", propagate_nan=True)
    rake(kernel, samples("f8", shape), "absmax")
    kernel.check(device, target)


@pytest.mark.parametrize(
    ("block", "threads", "geometry"),
    [
        (128, 128, {}),
        (1024, 512, {}),
        (960, 320, {}),
        (384, 288, {"offset": 64, "barrier": 3}),
        (256, 128, {"stride": 4}),
    ],
    ids=str,
)
def test_one_call_alone_in_a_loop_reuses_its_scratch(device, block, threads, geometry):
    kernel = Kernel((4, block), grid=1)
    rake_span(kernel, finite("f8", kernel.shape), "sum", threads, **geometry)
    kernel.check(device)


def test_calls_back_to_back_with_one_warp_far_behind_or_ahead(device):
    total = cuda.jit(lambda v: nw.block_reduce(v, "sum", 256, raking=True))

    @cuda.jit
    def kernel(x, delays, out, spent):
        t = cuda.threadIdx.x
        for turn in range(16):
            for _ in range(delays[turn, t // 32]):
                spent[t] = spent[t] * 3 + 1
            out[turn, 0, t], out[turn, 1, t] = total(x[turn, t]), total(x[15 - turn, t])

    x, out = samples("i4", (16, 256)), np.zeros((16, 2, 256), "i4")
    delays = 40 * np.concatenate([np.eye(8, dtype="i4"), 1 - np.eye(8, dtype="i4")])
    device(kernel)[1, 256](x, delays, out, np.zeros(256, "i4"))
    sums = x.sum(axis=1, dtype="i4")
    assert (out == np.stack([sums, sums[::-1]], axis=1)[..., None]).all()


def compiled(call, dtype="float32", target="sm_90", **names):
    source = f"def kernel(x):\n    i = cuda.threadIdx.x\n    v = x[i]\n    nw.store(x, i, {call})"
    return nw.compile_for(define(source, **names), f"{dtype}[::1],", target)


@pytest.mark.host
class TestOnTheHost:
    @pytest.mark.parametrize(
        ("op", "dtype", "threads", "redux", "shuffles", "quads"),
        [
            ("sum", "float32", 128, 0, 5, 1),
            ("max", "float32", 256, 1, 0, 1),
            ("sum", "uint32", 512, 1, 0, 2),
            ("sum", "float32", 1024, 0, 5, 4),
        ],
    )
    def test_instructions(self, op, dtype, threads, redux, shuffles, quads):
        code = compiled(f"nw.block_reduce(v, {op!r}, {threads})", dtype)
        counts = [code.count(opcode) for opcode in ("redux", "shfl", "bar", "vote", "ld.volatile.shared")]
        assert counts == [redux, shuffles, 2, 1, quads + 1]
        assert 4 * threads < code.shared_bytes <= 4 * (threads + 34)
        assert code.local_bytes == 0

    @pytest.mark.parametrize(
        "arguments",
        [
            "v",
            "v, 'sum', 64",
            "v, 'sum', 1000",
            "(v, v), 'sum', 256",
            "v > 0, 'sum', 256",
            "v, max, 256, valid=i > 2",
        ],
    )
    def test_it_is_not_used_where_it_would_not_win(self, arguments):
        plain, raking = (compiled(f"nw.block_reduce({arguments}, raking={flag})") for flag in (False, True))
        assert (raking.shared_bytes, raking.count("")) == (plain.shared_bytes, plain.count(""))

    @pytest.mark.parametrize("target", TARGETS)
    @pytest.mark.parametrize(
        ("op", "dtype", "threads", "geometry"),
        [("max", "float32", 384, {}), ("sum", "float64", 544, {"barrier": 1})],
    )
    def test_shared_bytes_is_what_the_assembler_reports(self, op, dtype, threads, geometry, target):
        plain, raking = (nw.AllReduce(op, threads, **geometry, raking=flag) for flag in (False, True))
        code = compiled("reduce(v)", dtype, target, reduce=raking)
        assert code.shared_bytes == raking.shared_bytes(dtype) > 10 * plain.shared_bytes(dtype)

    def test_repr_and_pickle_carry_the_option(self):
        lean, default = nw.AllReduce("sum", 256, raking=False), nw.AllReduce("sum", 256)
        loaded = pickle.loads(pickle.dumps(lean))
        assert repr(loaded).endswith(", raking=False)") and "raking" not in repr(default)
        assert (
            loaded.shared_bytes("float32") == lean.shared_bytes("float32") < default.shared_bytes("float32")
        )

    def test_it_must_be_a_constant_flag(self):
        with pytest.raises(ValueError, match=r"^AllReduce: raking='yes' must be True or False"):
            nw.AllReduce("sum", 256, raking="yes")
        with pytest.raises(TypingError, match=r"block_reduce.*raking"):
            compiled("nw.block_reduce(v, 'sum', 256, raking=i > 2)")
