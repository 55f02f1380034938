"""The emulated GPU's properties: the target's limits, or the emulator's where those are lower."""

from __future__ import annotations

from ...core.groups import MAX_SHARED_BYTES, MAX_THREADS
from ...core.targets import Target
from ...toolchain import CompiledKernel
from ..geometry import MAX_BLOCK, MAX_GRID, MULTIPROCESSORS, WARP, max_block_shared_bytes, warps_that_fit


def attributes(target: Target) -> dict[str, int]:
    """Returns the device's attributes, by their names in `CUdevice_attribute`."""
    limits = target.multiprocessor
    return {
        "COMPUTE_CAPABILITY_MAJOR": target.major,
        "COMPUTE_CAPABILITY_MINOR": target.minor,
        "MULTIPROCESSOR_COUNT": MULTIPROCESSORS,
        "WARP_SIZE": WARP,
        "MAX_THREADS_PER_BLOCK": MAX_THREADS,
        **{f"MAX_BLOCK_DIM_{axis}": most for axis, most in zip("XYZ", MAX_BLOCK, strict=True)},
        **{f"MAX_GRID_DIM_{axis}": most for axis, most in zip("XYZ", MAX_GRID, strict=True)},
        "MAX_SHARED_MEMORY_PER_BLOCK": MAX_SHARED_BYTES,
        "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": max_block_shared_bytes(target),
        "RESERVED_SHARED_MEMORY_PER_BLOCK": target.reserved_shared_bytes,
        "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR": limits.shared_kilobytes << 10,
        "MAX_THREADS_PER_MULTIPROCESSOR": limits.threads,
        "MAX_BLOCKS_PER_MULTIPROCESSOR": limits.blocks,
        "MAX_REGISTERS_PER_BLOCK": 1 << 16,
        "MAX_REGISTERS_PER_MULTIPROCESSOR": 1 << 16,
        "TOTAL_CONSTANT_MEMORY": 1 << 16,
        "CLUSTER_LAUNCH": int(target.major >= 9),
        # The emulator runs float32 and float64 at the same speed.
        "SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO": 1,
        **dict.fromkeys(["CAN_MAP_HOST_MEMORY", "MANAGED_MEMORY", "CONCURRENT_MANAGED_ACCESS"], 1),
        **dict.fromkeys(["UNIFIED_ADDRESSING", "COOPERATIVE_LAUNCH"], 1),
        **dict.fromkeys(["CONCURRENT_KERNELS", "ASYNC_ENGINE_COUNT", "KERNEL_EXEC_TIMEOUT"], 0),
        **dict.fromkeys(["INTEGRATED", "TCC_DRIVER", "ECC_ENABLED", "COMPUTE_MODE"], 0),
        **dict.fromkeys(["PCI_DOMAIN_ID", "PCI_BUS_ID", "PCI_DEVICE_ID"], 0),
    }


def resident_blocks(kernel: CompiledKernel, threads: int, dynamic_shared_bytes: int) -> int:
    """Returns how many blocks of the kernel one multiprocessor holds at once."""
    target = Target.parse(kernel.target)
    limits, shared = target.multiprocessor, kernel.shared_bytes + dynamic_shared_bytes
    if not 0 < threads <= MAX_THREADS or shared > max_block_shared_bytes(target):
        return 0
    warps = min(limits.threads // WARP, warps_that_fit(kernel.registers))
    by_memory = (limits.shared_kilobytes << 10) // max(shared + target.reserved_shared_bytes, 1)
    return min(limits.blocks, warps // -(-threads // WARP), by_memory)
