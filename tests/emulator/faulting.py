"""Runs a kernel that must fault, and checks what every fault promises."""

import linecache

import numpy as np
import pytest

import numba_warp as nw


def fault_of(kernel, config, *args, match, **options):
    """The fault must blame the line that ends in `# fault`, and leave the arrays as they were."""
    arrays = [arg for arg in args if isinstance(arg, np.ndarray)]
    before = [array.tobytes() for array in arrays]
    with pytest.raises(nw.KernelFault, match=match) as caught:
        nw.emulate(kernel, **options)[config](*args)
    fault = caught.value
    assert [array.tobytes() for array in arrays] == before
    assert linecache.getline(fault.filename, fault.line).rstrip().endswith("# fault"), str(fault)
    assert f"block {fault.block}, thread {fault.thread}" in str(fault)
    return fault
