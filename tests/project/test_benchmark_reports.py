"""The benchmark's results are judged and shown rightly, and its commands refuse bad arguments."""

import re

import pytest

from benchmarks import __main__ as command
from benchmarks import compile_time, report
from benchmarks.page import manual_page
from benchmarks.primitives.cases import EIGHT_SUMS
from benchmarks.results import (
    CORE,
    CUB,
    GRID,
    MLIR,
    ORDER,
    OURS,
    RAKING,
    TORCH,
    TRITON,
    WHOLE,
    CaseResult,
    Results,
    Timing,
)
from benchmarks.targets import summary, verdict
from benchmarks.terminal import terminal_report

pytestmark = [pytest.mark.host, pytest.mark.default_compiler]

CARD = {"card": "A card"}


def result(ours, *cub, name="case", group=CORE, local_bytes=0, mlir=None):
    timings = [Timing(CUB, f"variant {number}", time, 0.01) for number, time in enumerate(cub)]
    timings += [mlir] if mlir else []
    return CaseResult(name, group, {CUB: 2.0}, [Timing(OURS, "", ours, 0.01, 9.5, 16, local_bytes), *timings])


def page_of(*cases):
    return manual_page(Results(CARD, list(cases)), "plot.png")


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (result(100, 200, 300), "met"),
        (result(100, 300, 97), "met"),
        (result(100, 300, 96), "missed: fastest CUB only"),
        (result(100, 199), "missed: CUB 2.00x"),
        (result(100, 300, 200, group=RAKING), "met"),
        (result(100, 300, 199, group=RAKING), "missed: CUB 2.00x"),
        (result(100, 300, 199, group=GRID), "missed: CUB 2.00x"),
        (result(100, 200, local_bytes=8), "missed: local memory"),
        (result(100, 200, mlir=Timing(MLIR, "", 105)), "met"),
        (result(100, 200, mlir=Timing(MLIR, "", 106)), "missed: MLIR"),
        (result(100, 200, mlir=Timing(MLIR, "", 100, local_bytes=8)), "missed: MLIR"),
        (result(100, 200, mlir=Timing(MLIR, error="WrongResult")), "not measured"),
        (result(None, 200), "not measured"),
        (result(100), "not measured"),
    ],
)
def test_verdict(case, expected):
    assert verdict(case) == expected


def test_the_means_are_those_of_the_core_cases_alone():
    cases = [result(100, 800, 200, name="a"), result(100, 200, 50, name="b")]
    page = page_of(*cases, result(25, 200, 50, name="b, raking", group=RAKING))
    assert "these 2 speed-ups is 4.00x over CUB's default, and 1.00x over CUB's fastest" in page


@pytest.mark.parametrize(
    ("count", "times", "outcomes"),
    [
        (20, (171, 141), ["met", "met", "met"]),
        (20, (169, 139), ["missed", "missed", "met"]),
        (20, (171, 97), ["met", "missed", "missed"]),
        (19, (171, 140), ["not measured"] * 3),
    ],
)
def test_the_overall_targets(count, times, outcomes):
    lines = summary(Results(CARD, [result(100, *times)] * count))
    assert re.findall(r"target [\d.]+x: ([\w ]+)\)", "\n".join(lines)) == outcomes


def test_a_kernel_is_shown_beside_the_fastest_setting_of_a_peer():
    timings = [Timing(OURS, "", 50), Timing(TRITON, "a", 90), Timing(TRITON, "b", 60)]
    assert "| job | 50.0 | 1.20x |\n" in page_of(CaseResult("job", WHOLE, {}, timings))


def test_each_contender_says_whether_it_repeats_its_bits():
    found = [(OURS, "default", 5, True), (OURS, "swept", 4, True), (CUB, "a", 6, False), (CUB, "b", 7, True)]
    timings = [Timing(side, variant, time, repeats_bits=same) for side, variant, time, same in found]
    case = CaseResult("scan", GRID, {}, timings)
    rows = "| numba_warp | 5.0, same bits |\n| CUB (a) | 6.0, bits vary |\n| CUB (b) | 7.0, same bits |\n"
    assert rows in page_of(case)
    assert re.search(r"scan +default: 5.0 +\+25.0% +swept: 4.0", terminal_report(Results(CARD, [case])))


def test_the_page_keeps_the_slowest_of_the_hard_rows():
    kinds = {"random": 99, "constant": 30, "all NaN": 20}
    page = page_of(*(result(time, name=f"top 5 of 9, {kind}", group=ORDER) for kind, time in kinds.items()))
    assert re.findall(r"top 5 of 9, ([\w ]+) \|", page) == ["random", "constant"]


def test_json_renders_to_a_page_and_a_plot_and_only_the_terminal_has_targets(tmp_path, capsys):
    ours, broken = Timing(OURS, "", 50, 0.01), Timing(TORCH, error="RuntimeError: out of memory")
    cases = [result(100, 800, 50, mlir=Timing(MLIR, "", 107, 0.01, 9.9)), result(10, 20, group=GRID)]
    results = Results(CARD, [*cases, CaseResult("job", WHOLE, {TORCH: 1}, [ours, broken])])
    results.save(tmp_path / "results.json")
    assert Results.load(tmp_path / "results.json") == results

    report.main([str(tmp_path / "results.json"), "--docs", str(tmp_path)])
    assert (tmp_path / "speedup.png").read_bytes().startswith(b"\x89PNG")
    page, terminal = (tmp_path / "results.md").read_text(encoding="utf-8"), capsys.readouterr().out
    assert "| case | 100.0 | 8.00x | 0.50x | 1.07x |" in page
    assert not re.search("(?i)target|missed", page)
    assert re.search(r"case +100.0 +800.0 8.00x +50.0 0.50x +107.0 1.07x +missed", terminal)
    assert "1.07 to 1.07 of numba-cuda's time (target 1.05 at most: missed)" in terminal
    for text in (page, terminal):
        assert "ERROR in job, torch: RuntimeError: out of memory" in text


@pytest.mark.parametrize(
    ("main", "arguments", "message"),
    [
        (command.main, ["no such case"], "no case matches"),
        (command.main, ["("], "not a regular expression"),
        (report.main, [__file__], "holds no results"),
        (compile_time.main, ["--sites", "0"], "at least 1"),
        (compile_time.main, ["--sizes", "0"], "size=0"),
    ],
)
def test_bad_arguments(main, arguments, message, capsys):
    with pytest.raises(SystemExit):
        main(arguments)
    assert message in capsys.readouterr().err


def test_the_filter_selects_by_group_and_name(capsys):
    assert command.main(["--list", "^core.*every lane"]) == 0
    assert capsys.readouterr().out == f"core: {EIGHT_SUMS.name}\n"
