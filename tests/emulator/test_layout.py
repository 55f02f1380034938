"""The emulator's parts import only those before them."""

import pytest

from ..project.test_design import PACKAGE, imports_of

pytestmark = [pytest.mark.host, pytest.mark.default_compiler]

ORDER = ["ptx", "instructions", "geometry", "acceptance", "faults"]
ORDER += ["memory", "threads", "host", "gpu", "__init__"]


def test_imports_run_one_way():
    for path in (PACKAGE / "emulator").rglob("*.py"):
        part = path.relative_to(PACKAGE / "emulator").parts[0].removesuffix(".py")
        used = {name.split(".")[2] for name in imports_of(path) if name.startswith("numba_warp.emulator.")}
        assert used <= set(ORDER[: ORDER.index(part) + 1]), path
