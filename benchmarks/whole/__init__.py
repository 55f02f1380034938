"""The kernels of examples/ on inputs larger than the L2 cache, beside a copy, torch and Triton."""
