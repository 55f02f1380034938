"""The dependent chain that every Numba contender runs. It mirrors cpp/chain.cuh line by line."""

from collections.abc import Callable
from typing import Any

from numba import cuda
from numba.cuda import types
from numba.cuda.types import float32, int32, uint32

# step(x, extra) is one collective on x. `extra` is the thread's mask or head flag, read before the loop.
Step = Callable[[Any, Any], Any]

UNROLL = 8
inlined = cuda.jit(device=True, forceinline=True)


@inlined
def fan_out4(x: Any) -> Any:
    return x * float32(1.5), x * float32(2.5), x * float32(3.5), x * float32(4.5)


@inlined
def fan_out8(x: Any) -> Any:
    a, b, c, d = fan_out4(x)
    return a, b, c, d, x * float32(5.5), x * float32(6.5), x * float32(7.5), x * float32(8.5)


@inlined
def fold(values: Any) -> Any:
    folded = values[0]
    for i in range(1, len(values)):
        folded = cuda.fma(folded, float32(0.5), values[i])
    return folded


def chain_signature(dtype: str) -> str:
    return f"void({dtype}[::1], uint32[::1], {dtype}[::1], int32, float32)"


def chain_kernel(dtype: str, masked: bool, make_step: Callable[..., Step], *arguments: object) -> Any:
    """A kernel that repeats `make_step(*arguments)`. If `masked`, only the lanes that `extra` names do."""
    cast = getattr(types, dtype)
    step = inlined(make_step(*arguments))

    def xor_link(x: Any, fixed: Any) -> Any:
        extra, own, _ = fixed
        return cast(cast(step(x, extra)) ^ own)

    def scaled_link(x: Any, fixed: Any) -> Any:
        extra, own, gain = fixed
        return cast(step(x, extra)) * gain + own

    link = inlined(xor_link if "int" in dtype else scaled_link)

    @cuda.jit
    def chain(inputs: Any, extras: Any, outputs: Any, steps: Any, wide_gain: Any) -> None:
        thread = uint32(cuda.grid(1))
        own, extra, gain = inputs[thread], extras[thread], cast(wide_gain)
        if masked and not (extra >> cuda.laneid) & 1:
            return
        x, fixed = own, (extra, own, gain)
        # blockDim.y is 1, but no compiler knows it, so none can count the trips and unroll further.
        while steps >= UNROLL:
            # Written out, because Numba has no way to ask for unrolling.
            x = link(link(link(link(x, fixed), fixed), fixed), fixed)
            x = link(link(link(link(x, fixed), fixed), fixed), fixed)
            steps = int32((steps - UNROLL) * cuda.blockDim.y)
        while steps > 0:
            x = link(x, fixed)
            steps = int32(steps - 1)
        outputs[thread] = x

    return chain
