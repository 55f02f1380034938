"""Each family of instructions on edge and random inputs: against a model, and against a GPU."""

import functools

import numpy as np
import pytest

import numba_warp as nw
from numba_warp.emulator.instructions import operation_for

from ...harness.compiler import cuda
from . import float_forms, harness, integer_forms, warp_forms
from .exact import FORMATS

FAMILIES = {
    "integer arithmetic": integer_forms.arithmetic,
    "bits": integer_forms.bits,
    "integer comparisons": integer_forms.comparisons,
    "between integers": integer_forms.conversions,
    "float32": functools.partial(float_forms.rounded, "f32"),
    "float64": functools.partial(float_forms.rounded, "f64"),
    "16-bit floats": float_forms.halves,
    "mixed precision": float_forms.mixed_precision,
    "signs and extremes": float_forms.signs_and_extremes,
    "float comparisons": float_forms.comparisons,
    "floats and integers": float_forms.integer_conversions,
    "between floats": float_forms.float_conversions,
    "approximations": float_forms.approximations,
    "warp": warp_forms.warp,
    "float redux": warp_forms.float_redux,
}


def target_of(family):
    return "sm_100a" if family in ("float redux", "mixed precision") else "sm_90"


def emulated(family, forms, sources):
    return harness.run(functools.partial(nw.emulate, target=target_of(family)), forms, sources)


@pytest.mark.host
@pytest.mark.parametrize("family", FAMILIES)
def test_emulator_follows_the_model(family):
    forms = list(FAMILIES[family]())
    sources = harness.inputs(forms, threads=1024)
    model, emulator = harness.modelled(forms, sources), emulated(family, forms, sources)
    if report := harness.differences(forms, sources, model=model, emulator=emulator):
        pytest.fail(report, pytrace=False)


@pytest.mark.gpu
@pytest.mark.parametrize("family", FAMILIES)
def test_emulator_agrees_with_the_gpu(family, device):
    card = cuda.get_current_device().compute_capability
    if card < (9, 0) or (target_of(family) == "sm_100a" and tuple(card) not in ((10, 0), (10, 3))):
        pytest.skip(f"this GPU cannot run all {target_of(family)} instructions")
    forms = list(FAMILIES[family]())
    sources = harness.inputs(forms, threads=4096)
    gpu = harness.run(functools.partial(device, target=tuple(card)), forms, sources)
    if report := harness.differences(forms, sources, emulator=emulated(family, forms, sources), gpu=gpu):
        pytest.fail(report, pytrace=False)


def test_fma_rounds_once_next_to_a_tie(device):
    """(1 + e)(1 - e)e/2 falls just short of half a unit of 1 + e, so rounding twice would go up."""
    forms = [
        form
        for form in [*float_forms.rounded("f32"), *float_forms.rounded("f64")]
        if "fma.rn." in form.opcode
    ]
    sources = np.zeros((64, len(forms), harness.SLOTS), np.uint64)
    for row, form in enumerate(forms):
        layout = FORMATS[form.results]
        e = 2.0**-layout.fraction_bits
        sources[:, row, :3] = [layout.encode(value) for value in (1 + e, (1 - e) * e / 2, 1 + e)]
    np.testing.assert_array_equal(harness.run(device, forms, sources)[..., 0], sources[..., 2])


@pytest.mark.host
def test_comparison_notices_one_wrong_bit_and_an_error_past_the_bound():
    exact_form, approximate_form = next(float_forms.rounded("f32")), next(float_forms.approximations())
    forms = [exact_form, approximate_form]
    sources = harness.inputs(forms, threads=1024)
    sources[:] = 0x40400000
    right = harness.modelled(forms, sources)

    def report(ulps):
        return harness.differences(forms, sources, model=right, other=right + ulps)

    assert exact_form.opcode in report(1)
    assert approximate_form.opcode not in report(1)
    assert approximate_form.opcode in report(4)


@pytest.mark.parametrize("target", ["sm_100a", "sm_120"])
def test_extremes_clamped_at_zero(device, target):
    @cuda.jit
    def kernel(a, b, out):
        t, zero = cuda.threadIdx.x, np.int32(0)
        out[0, t], out[1, t] = max(a[t], b[t], zero), max(min(a[t], b[t]), zero)

    a, b = np.random.default_rng(0).integers(-9, 9, (2, 32), np.int32)
    out = np.zeros((2, 32), np.int32)
    device(kernel, target)[1, 32](a, b, out)
    np.testing.assert_array_equal(out, np.clip([np.maximum(a, b), np.minimum(a, b)], 0, None))


@pytest.mark.host
@pytest.mark.parametrize(
    ("opcode", "results", "sources"),
    [
        ("mul.rn.f32.f16", 1, 2),
        ("add.rn.f64.f32", 1, 2),
        ("add.rn.ftz.f32.f16", 1, 2),
        ("add.s64.s32", 1, 2),
        ("add.sat.u32", 1, 2),
        ("add.rn.rz.f32", 1, 2),
        ("add.s32", 1, 3),
        ("add.s32", 2, 2),
        ("max.s32", 1, 3),
        ("max.relu.u32", 1, 2),
        ("max.f32.f16", 1, 2),
        ("and.b32", 1, 3),
        ("lop3.b32", 2, 4),
        ("sin.f32", 1, 1),
        ("fma.rn.oob.f16", 1, 3),
        ("setp.lt.s32", 1, 3),
        ("cvt.rn.f32.f64", 1, 2),
        ("cvt.rni.relu.s32.f32", 1, 1),
        ("cvt.u8.s32.b32", 1, 1),
        ("cvt.pack.sat.u8.s32", 1, 2),
        ("cvt.rna.satfinite.tf32.f32", 1, 1),
        ("sub.s16x2", 1, 2),
        ("max.relu.u16x2", 1, 2),
        ("div.rn.f32x2", 1, 2),
    ],
)
def test_a_form_that_is_not_known_exactly_is_refused(opcode, results, sources):
    with pytest.raises(NotImplementedError, match=opcode):
        operation_for(opcode, results, sources)
