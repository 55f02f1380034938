"""Gives a child process its parent's emulated GPU once it imports a compiler, and loads nothing before."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys


class _InstallOnImport:
    def __init__(self, setting: str) -> None:
        self.setting = setting

    def find_spec(
        self, name: str, path: object = None, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name not in ("numba", "numba_cuda_mlir") or not self.setting:
            return None
        setting, self.setting = self.setting, ""
        # A child may belong to another environment.
        if importlib.util.find_spec("numba_warp"):
            importlib.import_module("numba_warp.emulator.gpu.install").install_as_parent_did(setting)
        # Again from the first finder, since that has added some.
        return importlib.util.find_spec(name)


def _run_the_file_that_this_hides() -> None:
    others = [path for path in sys.path if path != os.path.dirname(__file__)]
    if (spec := importlib.machinery.PathFinder.find_spec(__name__, others)) and spec.loader:
        sys.modules[__name__] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[__name__])


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, _InstallOnImport(os.environ.get("NUMBA_WARP_EMULATED_GPU", "")))
    _run_the_file_that_this_hides()
