"""The instructions that each target gets, as the manual's table states them."""

import pytest

import numba_warp as nw

from ...harness.compiler import types
from .harness import LAYOUTS, kernel_for

pytestmark = pytest.mark.host

#: The array's type, the operator, an instruction, and the last target without it and the first with it.
CHOICES = [
    (types.int32, "sum", "redux.sync.add", "sm_75", "sm_80"),
    (types.float32, "max", "redux.sync.max.s32", "sm_75", "sm_80"),
    (types.complex64, "sum", "red.global.add.v2.f32", "sm_89", "sm_90"),
    (types.bfloat16, "sum", "red.global.add.noftz.bf16", "sm_89", "sm_90"),
]


def compiled(statement, out, target, rows=None):
    kernel = kernel_for(statement, ("k", "v"), rows)
    return nw.compile_for(kernel, (out, types.int32[::1], types.float32[::1]), target)


@pytest.mark.parametrize(("dtype", "op", "instruction", "older", "newer"), CHOICES)
def test_newer_targets_get_their_own_instructions(dtype, op, instruction, older, newer):
    old, new = (compiled(f"nw.atomic_reduce(out, k, v, {op!r})", dtype[::1], each) for each in (older, newer))
    assert old.count("match.any") and new.count("match.any")
    assert not old.count(instruction) and new.count(instruction)


@pytest.mark.slow
def test_an_exact_sum_of_float32_uses_only_integer_atomics_and_no_float64():
    kernel = compiled("nw.exact_add(out, k, v)", types.int64[:, :, ::1], "sm_90", LAYOUTS["block"])
    assert kernel.count("red.shared.add.u32") and kernel.count("atom.global.add.u64")
    assert ".f64" not in kernel.ptx and not kernel.count("red.shared.add.f32") and not kernel.local_bytes


@pytest.mark.slow
def test_calls_with_one_layout_share_their_table():
    statement, rows = "nw.atomic_reduce(out[0, 0], k, 1)", LAYOUTS["block"]
    one, two = (
        compiled(each, types.int64[:, :, ::1], "sm_90", rows).shared_bytes
        for each in (statement, f"{statement}; nw.exact_add(out, k, v)")
    )
    assert 2 * rows.size <= one <= two < 2 * rows.size + 1024
