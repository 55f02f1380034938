"""Keeps compiled row kernels in this process, and with `cache=True` also on disk.

A kernel's key is a hash of its translated code, so it covers every helper, global and closure that it uses.
"""

from __future__ import annotations

import collections
import contextlib
import hashlib
import os
import pickle
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import cuda.bindings

from ..backends.caching import package_digest
from .kernels import Kernel

_MOST_KEPT = 1024
_kept: collections.OrderedDict[str, Kernel] = collections.OrderedDict()
_compiling = threading.RLock()


def cached(key: str, source_file: str | None, compile_kernel: Callable[[], Kernel]) -> Kernel:
    """Returns the kernel for `key`. Given the function's `source_file`, it also looks and saves on disk."""
    with _compiling:
        paths = [] if source_file is None else [*_paths(key, source_file)]
        on_disk = next(filter(None, map(_load, paths)), None)
        kernel = _kept[key] = _kept.pop(key) if key in _kept else on_disk or compile_kernel()
        if len(_kept) > _MOST_KEPT:
            _kept.popitem(last=False)
        if on_disk is None:
            any(_save(path, kernel) for path in paths)
        return kernel


def _paths(key: str, source_file: str) -> Iterator[Path]:
    """Yields the files to try. The folders are those that Numba uses for its own cache."""
    digest = hashlib.sha256(f"{key} {package_digest()} {cuda.bindings.__version__}".encode()).hexdigest()
    name = f"numba_warp-{digest[:32]}.kernel"
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen, name)
        return
    if os.path.isfile(source_file):
        yield Path(source_file).parent / "__pycache__" / name
    yield Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "numba", name)


def _load(path: Path) -> Kernel | None:
    """Returns the kernel that a file holds, or None if the file is missing or damaged."""
    with contextlib.suppress(OSError):
        contents = path.read_bytes()
        checksum, payload = contents[:32], contents[32:]
        if hashlib.sha256(payload).digest() == checksum:
            return Kernel(*pickle.loads(payload))
    return None


def _save(path: Path, kernel: Kernel) -> bool:
    """Writes a kernel to a file, and returns whether that was possible."""
    payload = pickle.dumps((kernel.name, kernel.entry, kernel.compiled, kernel.modules))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Another process sees either the whole file or none of it.
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(hashlib.sha256(payload).digest() + payload)
        os.replace(file.name, path)
    except OSError:
        return False
    return True
