"""What the emulated GPU says of itself: the target's limits, or the emulator's where those are lower."""

from __future__ import annotations

from typing import NamedTuple

from ...core.groups import MAX_SHARED_BYTES, MAX_THREADS
from ...core.targets import Target
from ...toolchain import CompiledKernel
from ..geometry import MAX_BLOCK, MAX_GRID, MULTIPROCESSORS, WARP, warps_that_fit


class _Multiprocessor(NamedTuple):
    threads: int
    blocks: int
    shared_kilobytes: int


_MULTIPROCESSORS = {
    75: _Multiprocessor(1024, 16, 64),
    80: _Multiprocessor(2048, 32, 164),
    86: _Multiprocessor(1536, 16, 100),
    87: _Multiprocessor(1536, 16, 164),
    89: _Multiprocessor(1536, 24, 100),
    90: _Multiprocessor(2048, 32, 228),
    100: _Multiprocessor(2048, 32, 228),
    110: _Multiprocessor(1536, 24, 228),
    120: _Multiprocessor(1536, 24, 100),
}


def _multiprocessor(target: Target) -> _Multiprocessor:
    """A target that is not listed is like the one before it."""
    return _MULTIPROCESSORS[max(number for number in _MULTIPROCESSORS if number <= target.number)]


def _reserved_shared_bytes(target: Target) -> int:
    return 1024 if target.major >= 8 else 0


def attributes(target: Target) -> dict[str, int]:
    """By their names in `CUdevice_attribute`."""
    limits = _multiprocessor(target)
    return {
        "COMPUTE_CAPABILITY_MAJOR": target.major,
        "COMPUTE_CAPABILITY_MINOR": target.minor,
        "MULTIPROCESSOR_COUNT": MULTIPROCESSORS,
        "WARP_SIZE": WARP,
        "MAX_THREADS_PER_BLOCK": MAX_THREADS,
        **{f"MAX_BLOCK_DIM_{axis}": most for axis, most in zip("XYZ", MAX_BLOCK, strict=True)},
        **{f"MAX_GRID_DIM_{axis}": most for axis, most in zip("XYZ", MAX_GRID, strict=True)},
        "MAX_SHARED_MEMORY_PER_BLOCK": MAX_SHARED_BYTES,
        "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": MAX_SHARED_BYTES,
        "RESERVED_SHARED_MEMORY_PER_BLOCK": _reserved_shared_bytes(target),
        "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR": limits.shared_kilobytes << 10,
        "MAX_THREADS_PER_MULTIPROCESSOR": limits.threads,
        "MAX_BLOCKS_PER_MULTIPROCESSOR": limits.blocks,
        "MAX_REGISTERS_PER_BLOCK": 1 << 16,
        "MAX_REGISTERS_PER_MULTIPROCESSOR": 1 << 16,
        "TOTAL_CONSTANT_MEMORY": 1 << 16,
        "CLUSTER_LAUNCH": int(target.major >= 9),
        # Both take the emulator the same time.
        "SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO": 1,
        **dict.fromkeys(["CAN_MAP_HOST_MEMORY", "MANAGED_MEMORY", "CONCURRENT_MANAGED_ACCESS"], 1),
        **dict.fromkeys(["UNIFIED_ADDRESSING", "COOPERATIVE_LAUNCH"], 1),
        **dict.fromkeys(["CONCURRENT_KERNELS", "ASYNC_ENGINE_COUNT", "KERNEL_EXEC_TIMEOUT"], 0),
        **dict.fromkeys(["INTEGRATED", "TCC_DRIVER", "ECC_ENABLED", "COMPUTE_MODE"], 0),
        **dict.fromkeys(["PCI_DOMAIN_ID", "PCI_BUS_ID", "PCI_DEVICE_ID"], 0),
    }


def resident_blocks(kernel: CompiledKernel, threads: int, dynamic_shared_bytes: int) -> int:
    """How many blocks one multiprocessor holds at once."""
    target = Target.parse(kernel.target)
    limits, shared = _multiprocessor(target), kernel.shared_bytes + dynamic_shared_bytes
    if not 0 < threads <= MAX_THREADS or shared > MAX_SHARED_BYTES:
        return 0
    warps = min(limits.threads // WARP, warps_that_fit(kernel.registers))
    by_memory = (limits.shared_kilobytes << 10) // max(shared + _reserved_shared_bytes(target), 1)
    return min(limits.blocks, warps // -(-threads // WARP), by_memory)
