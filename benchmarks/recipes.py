"""Ways to build a binary. A recipe is hashable and pickles, so worker processes build them all at once."""

import importlib.util
import re
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Protocol

import numba_warp as nw

OLDEST_CUB = 300500
# The name of this kernel tells which version was really compiled.
VERSION_KERNEL = """
#include <cub/version.cuh>
#define PASTE(prefix, version) prefix##version
#define VERSIONED(prefix, version) PASTE(prefix, version)
extern "C" __global__ void VERSIONED(cub_version_, CUB_VERSION)() {}
"""


@dataclass(frozen=True)
class Toolchain:
    target: str
    cccl: Path | None = None


@dataclass(frozen=True)
class Binary:
    """`image` is a cubin or a shared library."""

    image: bytes
    entry: str = ""
    dynamic_shared_bytes: int = 0
    # The Numba compiler whose form of an array it takes. Without one, it takes a pointer.
    compiler: str | None = None
    hidden_pointers: int = 0


class Recipe(Protocol):
    def build(self, toolchain: Toolchain) -> Binary: ...


@dataclass(frozen=True)
class NumbaKernel:
    """The kernel `factory(*arguments)`."""

    factory: Callable[..., Any]
    arguments: tuple[object, ...]
    signature: str
    compiler: str = "numba_cuda"

    def kernel(self) -> Any:
        return self.factory(*self.arguments)

    def build(self, toolchain: Toolchain) -> Binary:
        compiled = nw.compile_for(self.kernel(), self.signature, target=toolchain.target)
        (entry,) = re.findall(r"\.entry\s+([\w$]+)", compiled.ptx)
        return Binary(bytes(compiled.cubin), entry, compiler=self.compiler)


@dataclass(frozen=True)
class CppUnit:
    """A translation unit that may include CUB and the headers in `folder`."""

    source: str
    folder: Path

    output_options: ClassVar[tuple[str, ...]] = ("-cubin",)

    def build(self, toolchain: Toolchain) -> Binary:
        includes = [f"-I{find_cccl(toolchain.cccl)}", f"-I{self.folder}"]
        with tempfile.TemporaryDirectory() as scratch:
            source, image = Path(scratch, "unit.cu"), Path(scratch, "unit.out")
            source.write_text(self.source + VERSION_KERNEL)
            options = [
                *self.output_options,
                "-O3",
                "-std=c++17",
                "-DNDEBUG",
                f"-arch={toolchain.target}",
                *includes,
            ]
            done = subprocess.run(["nvcc", *options, "-o", image, source], capture_output=True, text=True)
            if done.returncode:
                raise RuntimeError(f"nvcc failed: {done.stderr or done.stdout}")
            return Binary(image.read_bytes())


@dataclass(frozen=True)
class CppLibrary(CppUnit):
    """A C++ translation unit that also has host code, and is built as a shared library."""

    output_options = "-shared", "-Xcompiler=-fPIC"


@dataclass(frozen=True)
class TritonKernel:
    """A function of `module` whose parameters are aligned pointers, then constants."""

    module: str
    function: str
    pointers: tuple[str, ...]
    constants: tuple[object, ...]
    warps: int

    def build(self, toolchain: Toolchain) -> Binary:
        import triton
        from triton.backends.compiler import GPUTarget

        function = getattr(importlib.import_module(self.module), self.function)
        kinds = [f"*{pointer}" for pointer in self.pointers] + ["constexpr"] * len(self.constants)
        source = triton.compiler.ASTSource(
            function,
            signature=dict(zip(function.arg_names, kinds, strict=True)),
            constexprs=dict(zip(function.arg_names[len(self.pointers) :], self.constants, strict=True)),
            # What Triton's launcher would find out from the tensors; its wide loads depend on it.
            attrs={(position,): [["tt.divisibility", 16]] for position in range(len(self.pointers))},
        )
        target = GPUTarget("cuda", int(toolchain.target.removeprefix("sm_")), 32)
        compiled = triton.compile(source, target=target, options={"num_warps": self.warps})
        # Triton appends pointers to scratch buffers, which these kernels never use.
        parameters = len(set(re.findall(rf"{compiled.name}_param_\d+", compiled.asm["ptx"])))
        hidden = parameters - len(self.pointers)
        return Binary(compiled.asm["cubin"], compiled.name, compiled.metadata.shared, hidden_pointers=hidden)


def find_cccl(given: Path | None = None) -> Path:
    """Returns the folder that holds `cub/`: `given`, or else that of the nvidia-cuda-cccl wheel."""
    wheels = importlib.util.find_spec("nvidia")
    roots = (wheels.submodule_search_locations or []) if wheels else []
    folders = [given] if given else [folder for root in roots for folder in Path(root).glob("*/include/cccl")]
    for folder in folders:
        header = folder / "cub" / "version.cuh"
        version = header.is_file() and re.search(r"#define CUB_VERSION (\d+)", header.read_text())
        if version and int(version[1]) >= OLDEST_CUB:
            return folder.resolve()
    raise FileNotFoundError(
        f"no CUB 3.5 or newer in {given or 'the installed wheels'}: install nvidia-cuda-cccl, "
        "or name the folder that holds cub/ with --cccl"
    )


def compiled_cub_version(binary: Binary) -> int | None:
    found = re.search(rb"cub_version_(\d+)", binary.image)
    return int(found[1]) if found else None
