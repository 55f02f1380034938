import pytest

from benchmarks import emulator_scale

from ...harness.processes import output_of

pytestmark = [pytest.mark.host, pytest.mark.default_compiler]


def test_prints_a_checked_row_for_each_kernel_and_size(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["emulator_scale", "1", "1000"])
    emulator_scale.main()
    rows = [line.split(" | ")[:2] for line in capsys.readouterr().out.splitlines()[4:]]
    assert rows == [[f"| {name}", size] for name in ("warp sum", "block sum") for size in ("256", "1,024")]


def test_the_workloads_run_and_agree_with_numpy():
    report = output_of("-m", "benchmarks.emulator_workloads", "--side=4", "--steps=2", "--tests=2")
    rows = [line.split(" | ")[:2] for line in report.splitlines()[2:]]
    assert rows == [["| 2 steps of 64 particles", "5"], ["| 2 tiny tests", "6"]]
