"""The benchmark's raking group computes the right thing, and is judged against CUB's fastest variant."""

import pytest

import numba_warp as nw
from benchmarks import __main__ as command
from benchmarks.primitives.raking import RAKING_CASES
from benchmarks.results import CUB, OURS, RAKING, WITHOUT_RAKING, CaseResult, Results, Timing
from benchmarks.tables import manual_page, terminal_report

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


@pytest.mark.host
@pytest.mark.parametrize(("fastest", "verdict"), [(105, "met"), (104, "missed: CUB")])
def test_the_target_is_the_fastest_variant_and_no_mean_counts_it(fastest, verdict):
    times = [(OURS, 100), (WITHOUT_RAKING, 130), (CUB, 200), (CUB, fastest)]
    case = CaseResult("case", RAKING, {CUB: 1.05}, [Timing(side, "", time, 0.01) for side, time in times])
    results = Results({}, [case])
    assert (case.verdict(), results.geometric_mean(fastest=True)) == (verdict, None)
    for text in (terminal_report(results), manual_page(results, "plot.png")):
        assert "130.0 1.30x" in text
