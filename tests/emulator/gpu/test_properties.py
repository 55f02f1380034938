"""What the emulated GPU says of each target."""

import pytest
from cuda.bindings.driver import CUdevice_attribute

from numba_warp.core.targets import Target
from numba_warp.emulator.gpu.properties import attributes, resident_blocks
from numba_warp.toolchain import CompiledKernel

pytestmark = [pytest.mark.host, pytest.mark.default_compiler]


@pytest.mark.parametrize(
    ("target", "threads", "blocks", "kilobytes"),
    [("sm_88", 1536, 16, 100), ("sm_101", 1536, 24, 228), ("sm_107a", 1024, 16, 228)],
)
def test_a_target_need_not_be_like_the_one_before_it(target, threads, blocks, kilobytes):
    """The figures are from cuda/__device/arch_traits.h, where sm_101 has its later name, sm_110."""
    figures = attributes(Target.parse(target))
    found = [figures[f"MAX_{name}_PER_MULTIPROCESSOR"] for name in ("THREADS", "BLOCKS", "SHARED_MEMORY")]
    assert found == [threads, blocks, kilobytes * 1024]
    kernel = CompiledKernel(target, 0, 0, 16, b"", "")
    assert (resident_blocks(kernel, 32, 0), resident_blocks(kernel, 512, 0)) == (blocks, threads // 512)


@pytest.mark.parametrize("target", ["sm_75", "sm_80", "sm_88", "sm_90a", "sm_103", "sm_121"])
def test_every_attribute_has_the_drivers_name_and_the_rates_are_a_real_cards(target):
    figures = attributes(Target.parse(target))
    unknown = {name for name in figures if not hasattr(CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")}
    # Older releases of cuda-bindings lack the newest attributes.
    assert unknown <= {"LOCALITY_DOMAIN_COUNT", "LOCALITY_DOMAIN_MULTIPROCESSOR_COUNT"}
    assert 1e6 < figures["CLOCK_RATE"] < 3e6 and 4 << 20 <= figures["L2_CACHE_SIZE"] <= 128 << 20
