"""Lowers a kernel as a launch would, for any target and with no GPU."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from cuda.core import ObjectCode
from numba import cuda

from ..core.targets import Target
from .device import isolated_device, replaced

_RESHAPE_HELPERS = ("nocopy_empty_reshape", "numba_attempt_nocopy_reshape")
# Numba and NVRTC give this module flag different merge rules, which LTO refuses to link.
_DEBUG_FLAG_FIX = ('i32 2, !"Debug Info Version"', 'i32 1, !"Debug Info Version"')
# Lines need no variables, on which NVVM fails in large kernels ("Symbol name with unsupported characters").
_VARIABLE_INFO = re.compile(r'^ *call void @"llvm\.dbg\.(?:value|declare)".*$', re.MULTILINE)

RaisedException = tuple[type[BaseException], tuple[Any, ...], tuple[str, str, int] | None]


@dataclass(frozen=True)
class LoweredKernel:
    entry: str
    llvm_ir: str
    objects: list[ObjectCode]
    max_registers: int | None
    cooperative: bool
    #: Maps the error code that a `debug=True` kernel stores to the class, arguments and place raised.
    exception: Callable[[int], RaisedException]


def as_kernel(kernel: Any, caller: str) -> Any:
    """The dispatcher of a `@cuda.jit` kernel; a plain function gets one with the default options."""
    from numba.cuda.dispatcher import CUDADispatcher

    if inspect.isfunction(kernel):
        return _with_default_options(kernel)
    if not isinstance(kernel, CUDADispatcher):
        raise TypeError(f"{caller}: kernel={kernel!r} must be a @cuda.jit kernel or a plain function")
    if kernel.targetoptions.get("device"):
        raise TypeError(f"{caller}: {kernel.__name__} is a device function; pass a kernel that calls it")
    return kernel


@functools.lru_cache(maxsize=256)
def _with_default_options(function: Callable[..., Any]) -> Any:
    return cuda.jit(function)


def argument_types(signature: Any, caller: str) -> tuple[Any, ...]:
    from numba.cuda.core import sigutils

    if not sigutils.is_signature(signature):
        raise TypeError(
            f"{caller}: signature={signature!r} must be a tuple of Numba types "
            'or a string such as "void(float32[::1])"'
        )
    arguments, result = sigutils.normalize_signature(signature)
    if result not in (None, cuda.types.void):
        raise TypeError(f"{caller}: a kernel returns nothing, but signature={signature!r} returns {result}")
    return tuple(arguments)


def launch_types(kernel: Any, args: Sequence[Any]) -> tuple[Any, ...]:
    """The types that a launch compiles for: those of `args`, unless the kernel declares its own."""
    given = tuple(kernel.typeof_pyval(arg) for arg in args)
    if kernel._can_compile:
        return given
    declared = kernel.typingctx.resolve_overload(kernel, kernel.nopython_signatures, given, {})
    if declared is None:
        raise TypeError(f"{kernel.__name__} declares no signature that takes {given}")
    return tuple(declared.args)


def prepare_argument(kernel: Any, kind: Any, value: Any) -> tuple[Any, Any]:
    """An argument after the kernel's `extensions`, and out of any `cuda.In` or `cuda.Out`."""
    from numba.cuda.args import ArgHint

    for extension in reversed(kernel.extensions):
        kind, value = extension.prepare_args(kind, value, stream=0, retr=[])
    return kind, value.value if isinstance(value, ArgHint) else value


def lower_kernel(kernel: Any, types: tuple[Any, ...], target: Target, lines: bool) -> LoweredKernel:
    from numba.cuda import compiler
    from numba.cuda.cudadrv import nvvm

    options = kernel.targetoptions
    debug, lto = bool(options.get("debug")), bool(options.get("lto"))
    nvvm_options = {"fastmath": options.get("fastmath", False), "opt": 3 if options.get("opt", True) else 0}
    if debug:
        nvvm_options["g"] = None
    with isolated_device(target, lines):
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
        objects += [_object_code(file, target, lto) for file in dict.fromkeys(files)]
    return LoweredKernel(
        entry.name,
        llvm_ir,
        objects,
        options.get("max_registers"),
        library.use_cooperative,
        result.call_helper.get_exception,
    )


def _support_files(library: Any, llvm_ir: str) -> list[Any]:
    """What a launch links without being asked."""
    from numba.cuda import dispatcher
    from numba.cuda.cudadrv.libs import get_cudalib

    files = []
    if any(helper in llvm_ir for helper in _RESHAPE_HELPERS):
        files.append(os.path.join(os.path.dirname(dispatcher.__file__), "reshape_funcs.cu"))
    if dispatcher.cuda_target.target_context.enable_nrt and "NRT_" in llvm_ir:
        files.append(dispatcher.NRT_LIBRARY)
    if library.use_cooperative:
        files.append(get_cudalib("cudadevrt", static=True))
    return files


def _object_code(file: Any, target: Target, lto: bool) -> ObjectCode:
    from numba.cuda.cudadrv.driver import FILE_EXTENSION_MAP

    linkable = cuda.LinkableCode.from_path_or_obj(os.fspath(file) if isinstance(file, os.PathLike) else file)
    if linkable.kind == "cu":
        return _compile_cpp(linkable.data, linkable.name.removesuffix(".cu") + ".cu", target, lto)
    loaders = {
        "ptx": ObjectCode.from_ptx,
        "cubin": ObjectCode.from_cubin,
        "fatbin": ObjectCode.from_fatbin,
        "ltoir": ObjectCode.from_ltoir,
        "o": ObjectCode.from_object,
        "a": ObjectCode.from_library,
    }
    load = {FILE_EXTENSION_MAP[extension]: load for extension, load in loaders.items()}[linkable.kind]
    return load(linkable.data.encode() if isinstance(linkable.data, str) else linkable.data)


@functools.cache
def _compile_cpp(source: str | bytes, name: str, target: Target, lto: bool) -> ObjectCode:
    from numba.cuda.cudadrv import nvrtc

    with contextlib.nullcontext() if lto else replaced(nvrtc, "Program", _DriverlessProgram):
        return nvrtc.compile(source, name, target.cc, ltoir=lto)[0]


class _DriverlessProgram:
    """Stands in for `cuda.core.Program`, which will not write PTX without asking the driver's version."""

    def __init__(self, source: str, language: str, options: Any) -> None:
        self.source, self.options = source, options

    def compile(self, output: str, logs: Any) -> ObjectCode:
        from cuda.bindings import nvrtc

        flags = self.options.as_bytes("nvrtc")
        _, program = nvrtc.nvrtcCreateProgram(self.source.encode(), b"linked.cu", 0, [], [])
        try:
            (status,) = nvrtc.nvrtcCompileProgram(program, len(flags), flags)
            if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
                log = bytes(nvrtc.nvrtcGetProgramLogSize(program)[1])
                nvrtc.nvrtcGetProgramLog(program, log)
                raise RuntimeError(f"{self.options.name} does not compile:\n{log[:-1].decode()}")
            ptx = bytes(nvrtc.nvrtcGetPTXSize(program)[1])
            nvrtc.nvrtcGetPTX(program, ptx)
            return ObjectCode.from_ptx(ptx)
        finally:
            nvrtc.nvrtcDestroyProgram(program)
