"""Every patch that the two compilers share, and why it is needed. Each back end's `patches.py` has the rest.

`patching.py` checks what each patch replaces. No patch may change the PTX or the errors of a kernel that
reaches none of our calls.

There is also one walk of the compiler's call stack, in `frontend.py`. A type is not told which line it is
asked about, so our errors take the line from the constraint that `ConstraintNetwork.propagate` is applying.

One temporary patch is in `linking.py`: `nvrtc.Program` would ask the driver for its version before it wrote
the PTX of a linked C++ file.
"""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from . import caching, compilations, launches, versions
from .imports import when_imported
from .patching import replace, require, wrap

if TYPE_CHECKING:
    from .base import Backend
    from .driver import Gpu
    from .fragments import FragmentTypes


class _Compiler(NamedTuple):
    """Where a compiler keeps the things that we patch, as far as the two differ."""

    package: str
    dispatcher_module: str
    dispatcher_class: str
    compiling_method: str
    cache_module: str
    cache_class: str


COMPILERS = {
    "numba_cuda": _Compiler(
        package="numba.cuda",
        dispatcher_module="numba.cuda.dispatcher",
        dispatcher_class="CUDADispatcher",
        compiling_method="compile",
        cache_module="numba.cuda.dispatcher",
        cache_class="CUDACacheImpl",
    ),
    "mlir": _Compiler(
        package="numba_cuda_mlir.numba_cuda",
        dispatcher_module="numba_cuda_mlir.descriptor",
        dispatcher_class="MLIRDispatcher",
        compiling_method="_compile_impl",
        cache_module="numba_cuda_mlir.caching",
        cache_class="MLIRCacheImpl",
    ),
}


def patch_on_import(name: str, backend: Callable[[], Backend]) -> None:
    """Patches each of a compiler's modules as it is imported. `backend` is not called until it compiles."""
    names = COMPILERS[name]

    def on_import(module_name: str) -> Callable[[Callable[[Any], None]], None]:
        def apply(patch: Callable[[Any], None], module: Any) -> None:
            if module.__name__ == module_name:  # Numba's simulator puts its own modules under these names.
                patch(module)

        return lambda patch: when_imported(module_name, functools.partial(apply, patch))

    @on_import(f"{names.package}.core.bytecode")
    def _(bytecode: Any) -> None:
        # Registers our calls before anything is typed, and merges the copies that CPython made of a call.
        wrap(bytecode.ByteCode, "__init__", "self, func_id", compilations.read_bytecode, backend)

    @on_import(f"{names.package}.compiler")
    def _(compiler: Any) -> None:
        # Records what a function uses of ours, and compiles it again if its copies must be merged.
        wrap(compiler, "compile_extra", "typingctx, targetctx, func", compilations.compile_function, backend)

    @on_import(names.dispatcher_module)
    def _(module: Any) -> None:
        dispatcher = require(module, names.dispatcher_class)
        # A device function compiles only once, so its later callers must be told what it uses.
        wrap(dispatcher, "get_call_template", "self, args, kws", compilations.record_callee, backend)
        # This is the last place to see a grid's layout, since the cache behind it mixes up equal integers.
        wrap(dispatcher, "__getitem__", "self, args", launches.configure, backend)
        # A first launch can be checked only when its kernel has been compiled or loaded from disk.
        wrap(dispatcher, names.compiling_method, "self", launches.compile_and_check, backend)

    @on_import(f"{names.package}.core.caching")
    def _(module: Any) -> None:
        # Our files are read at once, because they may be upgraded while this process runs the old code.
        package = caching.package_digest()
        # The key of `cache=True` would miss changes to numba_warp, to global layouts and to operators.
        wrap(module.Cache, "_index_key", "self, sig, codegen", caching.extended_key, backend, package)
        # A kernel that depends on something which its key misses must not be saved.
        wrap(module.Cache, "_save_overload", "self, sig, data", caching.save_if_covered, backend)

    @on_import(names.cache_module)
    def _(module: Any) -> None:
        cache = require(module, names.cache_class)
        # A kernel's layouts are saved with it, so that its launches are checked after it is loaded too.
        wrap(cache, "reduce", "self", caching.save_layouts, backend)
        wrap(cache, "rebuild", "self, target_context, payload", caching.load_layouts, backend)


def patch_typing(fragments: FragmentTypes) -> None:
    """Patches a compiler's type inference, when it first compiles a function."""
    from . import inference, numpy_calls  # These load all our definitions, which is slow.

    frontend, types, context = fragments.frontend, fragments.types, fragments.frontend.typing_context
    typeinfer = frontend.backend.module("core.typeinfer")
    # The compiler would try a template again without its constants, and bury its error among candidates.
    wrap(types.Function, "get_call_type", "self, context, args, kws", numpy_calls.type_call, fragments)
    # The compiler does not know every NumPy function that takes a fragment, nor any method of a ufunc.
    wrap(context, "resolve_value_type", "val", numpy_calls.type_global, fragments)
    wrap(context, "resolve_getattr", "typ, attr", numpy_calls.type_attribute, fragments)
    # Only a plain `int` becomes a constant, but `FULL_MASK` and a layout's grid are of subclasses.
    wrap(context, "resolve_value_type", "val", frontend.type_of_global)
    # A fragment is iterable, so the compiler would try to unpack it, though its length is not known.
    wrap(typeinfer.ExhaustIterConstraint, "__call__", "self, typeinfer", inference.unpack, fragments)
    # A loop's variable looks like the constant that it starts as, which would give a fragment the wrong type.
    resolve = inference.resolve_with_final_types
    wrap(typeinfer.CallConstraint, "resolve", "self, typeinfer, typevars, fnty", resolve, fragments)
    # A tuple of fragments of one dtype must have one type, or it cannot be indexed at run time.
    wrap(typeinfer.BuildTupleConstraint, "__call__", "self, typeinfer", inference.build_tuple, fragments)


def patch_driver(name: str, gpu: Gpu) -> None:
    """Puts the emulated GPU under a compiler's driver layer, so that its device arrays work unchanged."""
    from . import driver as stand_ins  # It imports cuda.core, which is slow.

    driver, devicearray, nvrtc = (
        importlib.import_module(f"{COMPILERS[name].package}.cudadrv.{module}")
        for module in ("driver", "devicearray", "nvrtc")
    )
    # Every function of the driver's API is looked up here.
    replace(driver.Driver, "_cuda_python_wrap_fn", "self, fname", stand_ins.function_finder(driver, gpu))
    stand_ins.forget_real_driver(driver)
    # The size of a huge array wraps round, and the allocation would then not run out of memory.
    wrap(driver, "memory_size_from_info", "shape, strides, itemsize", stand_ins.exact_size)
    # These classes of cuda.core call the real driver from C.
    replace(driver, "ExperimentalDevice", "", lambda number: stand_ins.Device(gpu, number))
    replace(driver, "ExperimentalStream", "", stand_ins.Stream)
    replace(devicearray, "Buffer", "", stand_ins.Buffer)
    replace(devicearray, "StridedMemoryView", "", stand_ins.View)
    replace(nvrtc, "Program", "", stand_ins.program_maker(require(nvrtc, "Program")))


def refuse_mlir_launches() -> None:
    """Makes each launch of an untested numba-cuda-mlir say what to install, and not reach a real GPU."""

    def configure(*args: Any, **options: Any) -> Callable[..., None]:
        return lambda *arguments: versions.require("mlir")

    def patch(descriptor: Any) -> None:
        # The methods are not checked, since the version is known to be one that we cannot serve.
        dispatcher = descriptor.MLIRDispatcher
        dispatcher.__getitem__ = dispatcher.configure = dispatcher.forall = configure

    when_imported("numba_cuda_mlir.descriptor", patch)
