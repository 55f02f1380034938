"""Each family of instructions on edge and random inputs: against a model, and against a GPU."""

import functools

import numpy as np
import pytest
from numba import cuda

import numba_warp as nw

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
    "signs and extremes": float_forms.signs_and_extremes,
    "float comparisons": float_forms.comparisons,
    "floats and integers": float_forms.integer_conversions,
    "between floats": float_forms.float_conversions,
    "approximations": float_forms.approximations,
    "warp": warp_forms.warp,
    "float redux": warp_forms.float_redux,
}


def target_of(family):
    return "sm_100a" if family == "float redux" else "sm_90"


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
    if card < (9, 0) or (family == "float redux" and tuple(card) not in ((10, 0), (10, 3))):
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
