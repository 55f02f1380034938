"""The emulated GPU's properties: the target's limits, or the emulator's where those are lower."""

from __future__ import annotations

from typing import NamedTuple

from ...core.groups import MAX_SHARED_BYTES, MAX_THREADS, warps_that_fit
from ...core.targets import Target
from ...toolchain import CompiledKernel
from ..geometry import MAX_BLOCK, MAX_GRID, MULTIPROCESSORS, WARP


class _Card(NamedTuple):
    megahertz: int
    memory_megahertz: int
    bus_bits: int
    cache_megabytes: int


# A typical card for each target. A target with no entry has the figures of the one before it.
_CARDS = {
    75: _Card(1590, 5001, 256, 4),  # T4
    80: _Card(1410, 1215, 5120, 40),  # A100
    86: _Card(1695, 9751, 384, 6),  # RTX 3090
    87: _Card(1300, 1300, 256, 4),  # Jetson AGX Orin
    89: _Card(2520, 10501, 384, 72),  # RTX 4090
    90: _Card(1980, 2619, 5120, 50),  # H100 SXM
    100: _Card(1965, 3996, 7680, 126),  # B200
    120: _Card(2407, 14001, 512, 96),  # RTX 5090
}


def attributes(target: Target) -> dict[str, int]:
    """Returns the device's attributes, by their names in `CUdevice_attribute`.

    Every other attribute is 0. Those describe what the emulated GPU lacks, such as textures and memory pools.
    """
    limits = target.multiprocessor
    card = _CARDS[max(number for number in _CARDS if number <= target.number)]
    return {
        "CLOCK_RATE": 1000 * card.megahertz,
        "MEMORY_CLOCK_RATE": 1000 * card.memory_megahertz,
        "GLOBAL_MEMORY_BUS_WIDTH": card.bus_bits,
        "L2_CACHE_SIZE": card.cache_megabytes << 20,
        "MAX_PITCH": 2**31 - 1,
        "TEXTURE_ALIGNMENT": 512,
        "TEXTURE_PITCH_ALIGNMENT": 32,
        "SURFACE_ALIGNMENT": 512,
        "MEM_SYNC_DOMAIN_COUNT": 4 if target.major >= 9 else 1,
        "LOCALITY_DOMAIN_COUNT": 1,
        "LOCALITY_DOMAIN_MULTIPROCESSOR_COUNT": MULTIPROCESSORS,
        **dict.fromkeys(["NUMA_ID", "HOST_NUMA_ID"], -1),
        **dict.fromkeys(["GLOBAL_L1_CACHE_SUPPORTED", "LOCAL_L1_CACHE_SUPPORTED"], 1),
        **dict.fromkeys(["HOST_REGISTER_SUPPORTED", "CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM"], 1),
        "COMPUTE_CAPABILITY_MAJOR": target.major,
        "COMPUTE_CAPABILITY_MINOR": target.minor,
        "MULTIPROCESSOR_COUNT": MULTIPROCESSORS,
        "WARP_SIZE": WARP,
        "MAX_THREADS_PER_BLOCK": MAX_THREADS,
        **{f"MAX_BLOCK_DIM_{axis}": most for axis, most in zip("XYZ", MAX_BLOCK, strict=True)},
        **{f"MAX_GRID_DIM_{axis}": most for axis, most in zip("XYZ", MAX_GRID, strict=True)},
        **dict.fromkeys(["MAX_SHARED_MEMORY_PER_BLOCK", "SHARED_MEMORY_PER_BLOCK"], MAX_SHARED_BYTES),
        "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": target.max_shared_bytes,
        "RESERVED_SHARED_MEMORY_PER_BLOCK": target.reserved_shared_bytes,
        "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR": limits.shared_kilobytes << 10,
        "MAX_THREADS_PER_MULTIPROCESSOR": limits.threads,
        "MAX_BLOCKS_PER_MULTIPROCESSOR": limits.blocks,
        **dict.fromkeys(["MAX_REGISTERS_PER_BLOCK", "REGISTERS_PER_BLOCK"], 1 << 16),
        "MAX_REGISTERS_PER_MULTIPROCESSOR": 1 << 16,
        "TOTAL_CONSTANT_MEMORY": 1 << 16,
        "CLUSTER_LAUNCH": int(target.major >= 9),
        # The emulator runs float32 and float64 at the same speed.
        "SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO": 1,
        **dict.fromkeys(["CAN_MAP_HOST_MEMORY", "MANAGED_MEMORY", "CONCURRENT_MANAGED_ACCESS"], 1),
        **dict.fromkeys(["UNIFIED_ADDRESSING", "COOPERATIVE_LAUNCH"], 1),
    }


def resident_blocks(kernel: CompiledKernel, threads: int, dynamic_shared_bytes: int) -> int:
    """Returns how many blocks of the kernel one multiprocessor holds at once."""
    target = Target.parse(kernel.target)
    limits, shared = target.multiprocessor, kernel.shared_bytes + dynamic_shared_bytes
    if not 0 < threads <= MAX_THREADS or shared > target.max_shared_bytes:
        return 0
    warps = min(limits.threads // WARP, warps_that_fit(kernel.registers))
    by_memory = (limits.shared_kilobytes << 10) // max(shared + target.reserved_shared_bytes, 1)
    return min(limits.blocks, warps // -(-threads // WARP), by_memory)
