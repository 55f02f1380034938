"""Reductions by key: values are combined in a warp or in shared memory, and then added atomically."""
