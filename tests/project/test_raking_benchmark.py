"""The benchmark's raking group computes the right thing."""

import pytest

import numba_warp as nw
from benchmarks import __main__ as command
from benchmarks.primitives.raking import RAKING_CASES
from benchmarks.results import OURS, WITHOUT_RAKING

pytestmark = pytest.mark.default_compiler


@pytest.mark.parametrize(("side", "rakes"), [(OURS, True), (WITHOUT_RAKING, False)])
def test_both_of_our_contenders_match_the_reference(device, side, rakes):
    case = RAKING_CASES[0]
    recipe = case.numba_kernels()[side]
    kernel = recipe.kernel()
    case.check(device(kernel)[2, case.block_size], threads=2 * case.block_size)
    assert (nw.compile_for(kernel, recipe.signature).shared_bytes > 4 * case.block_size) == rakes


@pytest.mark.host
def test_the_command_lists_twelve_cases(capsys):
    assert command.main(["--list", "^raking"]) == 0
    assert len(set(capsys.readouterr().out.splitlines())) == 12
