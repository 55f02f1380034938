"""Lowers a kernel as a launch would, for any target and with no GPU."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from cuda.core import ObjectCode
from numba import cuda
from numba.cuda import compiler, dispatcher
from numba.cuda.cudadrv import nvvm
from numba.cuda.cudadrv.libs import get_cudalib

from ...core.targets import Target
from ..base import Backend, LoweredKernel
from ..isolation import PrivateCompilations, with_lines
from ..linking import object_code
from ..usage import USAGE
from .patches import without_gpu

_RESHAPE_HELPERS = ("nocopy_empty_reshape", "numba_attempt_nocopy_reshape")
# Numba and NVRTC give this module flag different merge rules, which LTO refuses to link.
_DEBUG_FLAG_FIX = ('i32 2, !"Debug Info Version"', 'i32 1, !"Debug Info Version"')
# Line numbers need no variable records, on which NVVM may fail ("Symbol name with unsupported characters").
_VARIABLE_INFO = re.compile(r'^ *call void @"llvm\.dbg\.(?:value|declare)".*$', re.MULTILINE)


def private_compilations(target: Target, lines: bool) -> AbstractContextManager[None]:
    adapt = functools.partial(with_lines, lines=lines)
    return without_gpu(target, PrivateCompilations((target, lines), adapt))


def lower_kernel(
    backend: Backend, kernel: Any, types: tuple[Any, ...], target: Target, lines: bool
) -> LoweredKernel:
    options = kernel.targetoptions
    debug, lto = bool(options.get("debug")), bool(options.get("lto"))
    nvvm_options = {"fastmath": options.get("fastmath", False), "opt": 3 if options.get("opt", True) else 0}
    if debug:
        nvvm_options["g"] = None
    with private_compilations(target, lines):
        result = compiler.compile_cuda(
            kernel.py_func,
            cuda.types.void,
            types,
            debug=debug,
            lineinfo=options.get("lineinfo", False) or (lines and not debug),
            forceinline=options.get("forceinline", False),
            fastmath=options.get("fastmath", False),
            nvvm_options=nvvm_options,
            cc=target.cc,
            max_registers=options.get("max_registers"),
            lto=lto,
        )
        library = result.library
        entry = library.get_function(result.fndesc.llvm_func_name)
        compiler.kernel_fixup(entry, debug)
        nvvm.set_launch_bounds(entry, options.get("launch_bounds"))
        llvm_ir = library.get_llvm_str()
        if lines and not debug:
            library._llvm_strs = [_VARIABLE_INFO.sub("", text) for text in library.llvm_strs]
        if lto:
            library._llvm_strs = [text.replace(*_DEBUG_FLAG_FIX) for text in library.llvm_strs]
            objects = [ObjectCode.from_ltoir(bytes(library.get_ltoir(cc=target.cc)))]
        else:
            objects = [ObjectCode.from_ptx(ptx.encode()) for ptx in library.get_asm_strs(cc=target.cc)]
        files = [*library._linking_files, *(options.get("link") or ()), *_support_files(library, llvm_ir)]
        objects += [object_code(backend, file, target, lto) for file in dict.fromkeys(files)]
    return LoweredKernel(
        entry.name,
        llvm_ir,
        objects,
        options.get("max_registers"),
        library.use_cooperative,
        functools.partial(_stored_exception, entry.name, result.call_helper),
        backend.notes(result).get(USAGE),
    )


def _stored_exception(entry: str, call_helper: Any, read: Callable[[str], int]) -> BaseException | None:
    """Returns the first exception of a kernel with `debug=True`, which stores it in global variables."""
    if not (code := read(f"{entry}__errcode__")):
        return None
    kind, args, place = call_helper.get_exception(code)
    # The wording, and the order z, y, x, are those of a launch on a GPU.
    tid, ctaid = ([read(f"{entry}__{name}{axis}__") for axis in "zyx"] for name in ("tid", "ctaid"))
    where = f"tid={tid} ctaid={ctaid}"
    if place:
        where = f"In function {place[0]!r}, file {os.path.abspath(place[1])}, line {place[2]}, {where}"
    return kind(f"{where}: {args[0]}", *args[1:]) if args else kind(where)


def _support_files(library: Any, llvm_ir: str) -> list[Any]:
    """Returns the files that a launch links without being asked."""
    files = []
    if any(helper in llvm_ir for helper in _RESHAPE_HELPERS):
        files.append(os.path.join(os.path.dirname(dispatcher.__file__), "reshape_funcs.cu"))
    if dispatcher.cuda_target.target_context.enable_nrt and "NRT_" in llvm_ir:
        files.append(dispatcher.NRT_LIBRARY)
    if library.use_cooperative:
        files.append(get_cudalib("cudadevrt", static=True))
    return files
