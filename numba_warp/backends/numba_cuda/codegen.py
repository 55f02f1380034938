"""What the function being lowered will be built for, and by which NVVM."""

from __future__ import annotations

import functools

from ...core.targets import Codegen, Target
from ..frames import frames, owner

_MODULE = """
target triple = "nvptx64-nvidia-cuda"
target datalayout = "%s"
%s
!nvvmir.version = !{!0}
!0 = !{i32 2, i32 0}
"""
_REFLECT_FAMILY = """
@name = internal constant [28 x i8] c"__CUDA_ARCH_FAMILY_SPECIFIC\\00"
declare i32 @__nvvm_reflect(i8*)
define i32 @probe() {
  %family = call i32 @__nvvm_reflect(i8* getelementptr ([28 x i8], [28 x i8]* @name, i32 0, i32 0))
  ret i32 %family
}
"""
_FLOAT_REDUX = """
declare float @llvm.nvvm.redux.sync.fmax(float, i32)
define float @probe(float %value) {
  %result = call float @llvm.nvvm.redux.sync.fmax(float %value, i32 -1)
  ret float %result
}
"""


@functools.cache
def probe_nvvm() -> tuple[bool, bool]:
    """Whether it reflects a target's family, and then whether it compiles its float redux intrinsic.

    CUDA 12.9 and 13.0 reflect no family. The first lacks the intrinsic; the second has it on sm_100a alone.
    """
    from numba.cuda.cudadrv import nvrtc, nvvm

    def ptx_of(body: str) -> str:
        return str(nvvm.compile_ir(_MODULE % (nvvm.NVVM().data_layout, body), arch="compute_103f").decode())

    if (10, 3) not in nvrtc.get_supported_ccs() or ", 1030;" not in ptx_of(_REFLECT_FAMILY):
        return False, False
    try:
        return True, "redux.sync.max.f32" in ptx_of(_FLOAT_REDUX)
    except Exception:  # Versions of the bindings raise different classes.
        return True, False


def current_codegen() -> Codegen:
    from numba.cuda.core.targetconfig import ConfigStack

    flags = ConfigStack().top()
    compiling = next((frame for frame in frames() if frame.f_code.co_name == "compile_cuda"), None)
    # Past the wrapper that takes Numba's compiler lock.
    is_launch = owner(compiling and compiling.f_back and compiling.f_back.f_back) == "_Kernel"
    reflects_family, has_float_intrinsic = probe_nvvm()
    return Codegen(
        Target(*flags.compute_capability),
        fastmath=bool(flags.fastmath),
        has_intrinsics=True,
        is_launch=is_launch,
        reflects_family=reflects_family,
        has_float_intrinsic=has_float_intrinsic,
    )
