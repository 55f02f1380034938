import pytest

from benchmarks import emulator_scale

pytestmark = [pytest.mark.host, pytest.mark.default_compiler]


def test_prints_a_checked_row_for_each_kernel_and_size(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["emulator_scale", "1", "1000"])
    emulator_scale.main()
    rows = [line.split(" | ")[:2] for line in capsys.readouterr().out.splitlines()[4:]]
    assert rows == [[f"| {name}", size] for name in ("warp sum", "block sum") for size in ("256", "1,024")]


def test_compares_with_the_table_of_another_checkout(tmp_path, monkeypatch, capsys):
    (tmp_path / "benchmarks").mkdir()
    (tmp_path / "benchmarks" / "__init__.py").touch()
    table = "| warp sum | 256 | 0.01 | 50 | 1 |\n| block sum | 256 | 0.01 | 200 | 1 |"
    (tmp_path / "benchmarks" / "emulator_scale.py").write_text(f"print({table!r})")
    monkeypatch.setattr("sys.argv", ["emulator_scale", "1", "--against", str(tmp_path)])
    emulator_scale.main()
    rows = [line.strip("| ").split(" | ") for line in capsys.readouterr().out.splitlines()[4:]]
    assert [float(row[3]) / float(row[-1]) for row in rows] == pytest.approx([50, 200], rel=0.01)
