"""The package's shape: what it exports, and who may import what."""

import ast
import inspect
from pathlib import Path

import pytest

import numba_warp as nw

pytestmark = pytest.mark.host

PACKAGE = Path(nw.__file__).parent
MODULES = sorted(PACKAGE.rglob("*.py"))

MAY_IMPORT = {
    "errors": set(),
    "geometry": set(),
    "scalars": set(),
    "target": set(),
    "compat": {"target"},
    "emit": {"errors", "geometry", "scalars", "target"},
    "ops": {"emit", "scalars"},
    "strategy": {"geometry", "ops", "scalars", "target"},
    "algorithms": {"emit", "geometry", "ops", "scalars", "strategy", "target"},
    "intrinsics": {"algorithms", "compat", "emit", "errors", "geometry", "ops", "scalars"},
    "explanation": {"errors", "geometry", "intrinsics", "ops", "strategy", "target"},
    "toolchain": {"compat", "target"},
    "emulator": {"compat", "target", "toolchain"},
}
PUBLIC_NUMBA = {
    "numba.cuda.types",
    "numba.cuda",
    "numba.int32",
    "numba.typeof",
    "numba.types",
    "numba.core.errors.TypingError",
}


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


def layers_importing(matches):
    return {layer_of(path) for path in MODULES if any(map(matches, imports_of(path)))}


def test_imports_run_one_way():
    for path in MODULES:
        if (layer := layer_of(path)) not in ("__init__", "__main__"):
            used = {name.split(".")[1] for name in imports_of(path) if name.startswith("numba_warp.")}
            assert used - {layer} <= MAY_IMPORT[layer], path
    order = list(MAY_IMPORT)
    assert all(order.index(used) < order.index(layer) for layer in order for used in MAY_IMPORT[layer])


def test_only_the_emitter_speaks_llvmlite():
    assert layers_importing(lambda name: name.startswith("llvmlite")) == {"emit"}


def test_only_compat_uses_private_numba_names():
    assert layers_importing(lambda name: name.split(".")[0] == "numba" and name not in PUBLIC_NUMBA) == {
        "compat"
    }


def test_algorithms_know_nothing_of_numba():
    assert not layers_importing(lambda name: name.split(".")[0] == "numba") & {
        "algorithms",
        "ops",
        "strategy",
    }


COMMON = "dtype=None, propagate_nan=False"
SCAN = f"valid=True, head=None, exclusive=False, reverse=False, initial=None, total=False, {COMMON}"
SIGNATURES = {
    "AllReduce": f"op, threads, *, stride=1, offset=0, barrier=None, {COMMON}",
    "arch_at_least": "major, minor=0",
    "auto": "kernel",
    "block_reduce": f"value, op='sum', threads=None, *, valid=True, {COMMON}",
    "block_scan": f"value, op='sum', threads=None, *, {SCAN}",
    "compile_for": "kernel, signature, target='sm_90'",
    "emulate": "kernel, target='sm_90', *, max_steps=2000000",
    "explain": "op, dtype, width=32, target='sm_90'",
    "load": "array, start, count, fill=0",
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
    assert set(nw.__all__) == {*SIGNATURES, "FULL_MASK", "KernelFault"}
    for name, expected in SIGNATURES.items():
        parameters = inspect.signature(getattr(nw, name)).parameters.values()
        assert str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters])) == f"({expected})"
        assert getattr(nw, name).__doc__
