"""The package's shape: what it exports, and who may import what."""

import ast
import graphlib
import inspect
from pathlib import Path

import pytest

import numba_warp as nw

pytestmark = [pytest.mark.host, pytest.mark.default_compiler]

PACKAGE = Path(nw.__file__).parent
ROOT, SOURCE_FOLDERS = PACKAGE.parent, ("numba_warp", "benchmarks", "examples", "tools")
MODULES = sorted(PACKAGE.rglob("*.py"))

MAY_IMPORT = {
    "core": set(),
    "emit": {"core"},
    "ops": {"core", "emit"},
    "algorithms": {"core", "emit", "ops"},
    "intrinsics": {"algorithms", "core", "emit", "ops"},
    "explanation": {"algorithms", "core", "intrinsics", "ops"},
    "functions": {"core", "emit", "intrinsics"},
    "translator": {"core", "emit", "functions", "intrinsics", "ops"},
    "backends": {"core", "emit", "functions", "intrinsics"},
    "linker": {"core"},
    "toolchain": {"backends", "core", "linker"},
    "emulator": {"backends", "core", "linker", "toolchain"},
    "arrays": {
        "algorithms",
        "backends",
        "core",
        "emit",
        "emulator",
        "functions",
        "intrinsics",
        "ops",
        "toolchain",
        "translator",
    },
    "demo": set(),
}
SCOPES = ["thread", "warp", "block", "cluster", "fragments", "grid", "keyed"]


def imports_of(path):
    package = path.relative_to(PACKAGE.parent).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            yield from (".".join(filter(None, (*base, node.module, alias.name))) for alias in node.names)


def layer_of(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def test_imports_run_one_way():
    for path in MODULES:
        if (layer := layer_of(path)) not in ("__init__", "__main__"):
            used = {name.split(".")[1] for name in imports_of(path) if name.startswith("numba_warp.")}
            assert used - {layer} <= MAY_IMPORT[layer], path
    order = list(MAY_IMPORT)
    assert all(order.index(used) < order.index(layer) for layer in order for used in MAY_IMPORT[layer])


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions and under `TYPE_CHECKING` count too."""
    paths = [path for folder in SOURCE_FOLDERS for path in (ROOT / folder).rglob("*.py")]
    names = {
        path: ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        for path in paths
    }
    modules = set(names.values())

    def module_of(name):
        return name if name in modules or not name else module_of(name.rpartition(".")[0])

    graph = {name: {*map(module_of, imports_of(path))} - {name, ""} for path, name in names.items()}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == modules


def test_functions_leave_the_emitter_to_the_primitives():
    functions = (PACKAGE / "functions").glob("*.py")
    users = {path.name for path in functions if any(".emit" in name for name in imports_of(path))}
    assert users == {"registry.py"}


def test_each_scope_is_built_from_those_before_it():
    for position, scope in enumerate(SCOPES):
        names = (name for path in (PACKAGE / "algorithms" / scope).glob("*.py") for name in imports_of(path))
        assert not {part for name in names for part in name.split(".")[2:3]} & {*SCOPES[position + 1 :]}


def folders_importing(*packages):
    users = (path for path in MODULES if any(name.split(".")[0] in packages for name in imports_of(path)))
    return {path.parent.relative_to(PACKAGE).as_posix() for path in users}


def test_each_compiler_is_named_only_in_its_back_end():
    assert folders_importing("numba", "numba_cuda") == {"backends/numba_cuda"}
    assert folders_importing("numba_cuda_mlir") == {"backends/mlir"}


def test_only_the_emitter_and_the_back_ends_speak_llvmlite():
    assert folders_importing("llvmlite") == {"emit", "backends", "backends/numba_cuda", "backends/mlir"}


COMMON = "dtype=None, propagate_nan=False"
SCAN = f"valid=True, head=None, exclusive=False, reverse=False, initial=None, total=False, {COMMON}"
SIGNATURES = {
    "AllReduce": f"op, threads, *, stride=1, offset=0, barrier=None, {COMMON}, raking=True",
    "Layout": "size, *, threads=None, blocks=None, dtype=None",
    "arch_at_least": "major, minor=0",
    "atomic_reduce": "array, index, value, op='sum', *, valid=True",
    "auto": "kernel",
    "bincount": "keys, weights=None, minlength=0",
    "block_reduce": f"value, op='sum', threads=None, *, valid=True, {COMMON}, raking=True",
    "block_scan": f"value, op='sum', threads=None, *, {SCAN}",
    "compile_for": "kernel, signature, target='sm_90'",
    "emulate": "kernel, target='sm_90', *, max_steps=2000000, strict=False, seed=None",
    "exact_add": "sums, index, value, *, valid=True",
    "exact_result": "sums, *more",
    "exact_sums": "shape, dtype, *, like=None",
    "explain": "op, dtype, width=32, target='sm_90'",
    "grid_reduce": f"value, work, op='sum', *, valid=True, {COMMON}",
    "grid_scan": f"value, work, op='sum', *, valid=True, head=None, exclusive=False, initial=None, {COMMON}",
    "grid_workspace": "blocks, words=4",
    "install_emulator": "target='sm_90', *, strict=False",
    "load": "array, start, count, fill=0",
    "reduce": "x, op='sum', axis=None, *, skip_nan=False, dtype=None, keepdims=False, out=None",
    "rowwise": "function=None, *, scalars=(), fastmath=False, cache=False",
    "scan": "x, op='sum', axis=-1, *, head=None, exclusive=False, reverse=False, initial=None, "
    "skip_nan=False, dtype=None, out=None",
    "shfl_down_sync": "mask, value, delta, width=32",
    "shfl_sync": "mask, value, src_lane, width=32",
    "shfl_up_sync": "mask, value, delta, width=32",
    "shfl_xor_sync": "mask, value, lane_mask, width=32",
    "store": "array, start, values",
    "tile_reduce": "src, dst, op='sum', *, axis=-1, accumulate=False, propagate_nan=False",
    "tile_scan": "src, dst, op='sum', *, axis=-1, exclusive=False, reverse=False, initial=None, "
    "propagate_nan=False",
    "warp_reduce": f"value, op='sum', width=32, *, mask=FULL_MASK, valid=True, head=None, {COMMON}",
    "warp_reduce_scatter": f"values, op='sum', width=32, *, {COMMON}",
    "warp_scan": f"value, op='sum', width=32, *, mask=FULL_MASK, {SCAN}",
    "warp_sort": "keys, values=None, *, descending=False, width=32, valid=True",
    "warp_topk": "values, k, *, largest=True, width=32, valid=True",
}


def test_the_public_names_and_their_parameters():
    assert set(nw.__all__) == {*SIGNATURES, "FULL_MASK", "KernelFault", "KernelWarning"}
    for name, expected in SIGNATURES.items():
        parameters = inspect.signature(getattr(nw, name)).parameters.values()
        assert str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters])) == f"({expected})"
        assert getattr(nw, name).__doc__
