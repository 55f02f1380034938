"""Example programs. Run one with `python -m examples.softmax`, with or without a GPU.

Some examples write their own kernels, and their functions take an argument `run`, which decides where the
kernel runs. The default, `nw.auto`, uses a GPU if there is one, and otherwise the emulator.

Those kernels pass `sync=False` to their stores, which leaves out the barriers before and after a store. That
is safe here because no output overlaps an input.
"""
