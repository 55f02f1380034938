"""The maintainers' checks can fail, and what they rely on is still there."""

import json
import re
import zipfile

import pytest

from tools import ROOT, check_install, mutate

from ..harness.slow import SWEEPS

nbformat, yaml = pytest.importorskip("nbformat"), pytest.importorskip("yaml")
run_notebooks = pytest.importorskip("tools.run_notebooks")

pytestmark = [pytest.mark.host, pytest.mark.default_compiler]


@pytest.mark.parametrize("mutation", mutate.MUTATIONS, ids=lambda mutation: mutation.name)
def test_every_mutation_applies_exactly_once(mutation):
    source = (ROOT / "numba_warp" / mutation.path).read_text()
    assert source.count(mutation.old) == 1
    assert mutation.new != mutation.old
    compile(mutate.mutated_source(mutation, ROOT), mutation.path, "exec")


def test_mutations_are_chosen_by_name_or_path():
    first, last = mutate.MUTATIONS[0], mutate.MUTATIONS[-1]
    assert {first, last} <= set(mutate.matching([first.name, last.path])) < set(mutate.matching([""]))


@pytest.fixture
def toy(tmp_path):
    """A tree with the package's name, so that its test passes only if the copy is what gets imported."""
    files = {
        "pyproject.toml": "",
        "numba_warp/__init__.py": "SPARE = 0\ndef answer(): return 42\n",
        "benchmarks/toy.py": "",
        "examples/toy.py": "",
        "tests/test_toy.py": (
            "import benchmarks.toy, examples.toy, numba_warp\ndef test(): assert numba_warp.answer() == 42\n"
        ),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


def toy_mutation(old, new, test="test_toy.py"):
    return mutate.Mutation("toy", "__init__.py", old, new, test)


def test_a_survivor_is_counted_and_the_tree_is_left_alone(toy, capsys):
    before = (toy / "numba_warp/__init__.py").read_text()
    assert mutate.count_survivors([toy_mutation("42", "43"), toy_mutation("= 0", "= 1")], toy) == 1
    assert re.findall(r"(?m)^(\w+): toy", capsys.readouterr().out) == ["killed", "SURVIVED"]
    assert (toy / "numba_warp/__init__.py").read_text() == before


@pytest.mark.parametrize(
    ("mutation", "reason"),
    [
        (toy_mutation("absent", ""), "occurs 0 times"),
        (toy_mutation("42", "undefined"), "NameError"),
        (toy_mutation("42", "43", "test_renamed.py"), "status 4"),
    ],
    ids=["stale", "crash", "no such test"],
)
def test_only_wrong_behaviour_kills_a_mutant(toy, mutation, reason):
    with pytest.raises(mutate.Inconclusive, match=reason):
        mutate.count_survivors([mutation], toy)


def test_a_test_that_fails_anyway_kills_nothing(toy):
    (toy / "numba_warp/__init__.py").write_text("def answer(): return 41\n")
    with pytest.raises(mutate.Inconclusive, match="without any mutation"):
        mutate.count_survivors([toy_mutation("41", "43")], toy)


def test_a_wheel_must_hold_the_package_and_nothing_else(tmp_path):
    wheel = tmp_path / "toy.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for name in ("numba_warp/__init__.py", "tests/__init__.py", "numba_warp-1.dist-info/RECORD"):
            archive.writestr(name, "")
    tracked = ["README.md", "numba_warp/__init__.py", "numba_warp/ops/__init__.py"]
    assert check_install.wheel_problems(wheel, tracked) == [
        "lacks numba_warp/ops/__init__.py",
        "lacks numba_warp/py.typed",
        "should not hold tests/__init__.py",
    ]


def test_the_default_routes_and_that_an_unknown_one_is_refused(capsys):
    assert check_install.parse_arguments([]).routes == ("wheel", "sdist", "git")
    with pytest.raises(SystemExit):
        check_install.parse_arguments(["egg"])
    assert "unknown route 'egg'" in capsys.readouterr().err


def test_the_install_without_numba_has_our_other_requirements():
    others, ours, *_ = check_install.steps_of("mlir-only", ["file:///toy.whl"], "cu12")
    names = {re.split("[<>]", requirement)[0] for requirement in others[others.index("--no-compile") + 1 :]}
    assert names == {
        "cloudpickle",
        "cuda-core",
        "llvmlite",
        "ml_dtypes",
        "numba-cuda-mlir[cu12]",
        "numpy",
        "tqdm",
    }
    assert "numpy>=2.5" in others and "--no-deps" in ours


def test_each_url_replaces_the_one_before_and_runs_on_each_compiler():
    steps = [" ".join(step[1:]) for step in check_install.steps_of("both", ["wheel", "git"], "cu12")]
    demos = ["numba_warp", "numba_warp --compiler mlir"]
    wheel, git = (f"pip install --no-compile numba_warp[cu12,mlir] @ {url}" for url in ("wheel", "git"))
    assert steps[:-1] == [wheel, *demos, "pip uninstall --yes numba_warp", git, *demos]
    assert steps[-1] == "numba_warp run -m numba_warp --compiler mlir"


def write_notebook(path, code):
    nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)]), path)
    return path.read_text()


def test_outputs_are_stored_only_on_request(tmp_path):
    path = tmp_path / "toy.ipynb"
    before = write_notebook(path, "print(6 * 7)")
    run_notebooks.main([str(path)])
    assert path.read_text() == before
    run_notebooks.main([str(path), "--write"])
    assert nbformat.read(path, 4).cells[0].outputs[0].text == "42\n"


def test_a_failing_cell_fails_the_run_and_stores_nothing(tmp_path):
    path = tmp_path / "toy.ipynb"
    before = write_notebook(path, "1 / 0")
    with pytest.raises(SystemExit, match="ZeroDivisionError"):
        run_notebooks.main([str(path), "--write"])
    assert path.read_text() == before


@pytest.mark.parametrize("path", run_notebooks.NOTEBOOKS, ids=lambda path: path.stem)
def test_notebooks_are_stored_with_clean_outputs_and_working_links(path):
    cells = nbformat.read(path, 4).cells
    code = [cell for cell in cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert not any(cell.metadata for cell in code)
    outputs = [output for cell in code for output in cell.outputs]
    assert outputs
    for output in outputs:
        output.get("data", {}).pop("image/png", None)
        assert not re.search(r"Warning|Traceback|/\w+/\w+", json.dumps(output))
    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    assert all((path.parent / link).exists() for link in re.findall(r"\]\((?!http)(.+?)\)", prose))


def test_no_pull_request_starts_a_self_hosted_job():
    # BaseLoader keeps the key "on", which YAML would read as True.
    workflows = [yaml.load(path.read_text(), yaml.BaseLoader) for path in ROOT.glob(".github/workflows/*")]
    triggers = [
        set(workflow["on"])
        for workflow in workflows
        if any(job["runs-on"] != "ubuntu-latest" for job in workflow["jobs"].values())
    ]
    assert triggers == [{"push", "workflow_dispatch"}]
    assert all(workflow["permissions"] == {"contents": "read"} for workflow in workflows)


def test_no_push_is_cancelled_and_the_gpu_job_needs_a_variable():
    ci, gpu = (yaml.safe_load((ROOT / f".github/workflows/{name}.yml").read_text()) for name in ("ci", "gpu"))
    assert "github.sha" in ci["concurrency"]["group"] and "concurrency" not in gpu
    assert all("vars.GPU_RUNNER" in job["if"] for job in gpu["jobs"].values())


def test_every_sampled_sweep_exists():
    for path, names in SWEEPS.items():
        assert set(names) <= set(re.findall(r"(?m)^def (\w+)", (ROOT / "tests" / path).read_text())), path
