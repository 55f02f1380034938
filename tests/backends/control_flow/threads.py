"""A plain Python model of a block: each thread runs the kernel's own source, and waits in each collective."""

import functools
import operator
import threading
from types import SimpleNamespace

import numpy as np

_COMBINE = {"sum": sum, "max": max, "min": min}
#: Every thread has the whole of a fragment, as an array.
_LAYOUT = SimpleNamespace(
    arange=np.arange, reduce=lambda v, op: functools.reduce({"xor": operator.xor, "max": max}[op], v)
)


class ModelBlock:
    """Has the names that generated kernels use. Every thread of the block must make every call."""

    def __init__(self, size):
        self.size, self.own = size, threading.local()
        self.meeting, self.values = threading.Barrier(size, timeout=60), [0] * size

    def _gather(self, value, width):
        """The values of this thread's aligned run of `width`, and its place among them."""
        rank = self.own.rank
        self.values[rank] = int(value)
        self.meeting.wait()
        run = self.values[rank - rank % width :][:width]
        self.meeting.wait()
        return run, rank % width

    def _reduce(self, width, value, op="sum", valid=True):
        run = [x for x, ok in zip(*(self._gather(y, width)[0] for y in (value, valid)), strict=True) if ok]
        if op in _COMBINE:
            return _COMBINE[op](run)
        while len(run) > 1:
            run = [op(*run[i : i + 2]) for i in range(0, len(run), 2)]
        return run[0]

    def _scan(self, width, value):
        run, place = self._gather(value, width)
        return sum(run[: place + 1])

    def names(self):
        def reducer(width, *op):
            return lambda value, *given, **options: self._reduce(width, value, *op, *given, **options)

        nw = SimpleNamespace(
            warp_reduce=reducer(32),
            block_reduce=reducer(self.size),
            warp_scan=lambda value: self._scan(32, value),
            block_scan=lambda value: self._scan(self.size, value),
            AllReduce=lambda op, threads, barrier=None: reducer(threads, op),
            Layout=lambda size, threads: _LAYOUT,
        )
        return {"nw": nw, "jit": lambda **options: lambda function: function, "rank": lambda: self.own.rank}

    def run(self, kernel):
        out, errors = np.zeros(self.size, np.int64), []

        def thread(rank):
            self.own.rank = rank
            try:
                kernel(out)
            except Exception as error:
                errors.append(error)
                self.meeting.abort()

        threads = [threading.Thread(target=thread, args=(rank,)) for rank in range(self.size)]
        for each in threads:
            each.start()
        for each in threads:
            each.join()
        if errors:
            raise errors[0]
        return out
