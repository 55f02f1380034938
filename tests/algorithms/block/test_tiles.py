"""tile_scan and tile_reduce. Shapes, strides and block sizes are run-time data, so a kernel serves many."""

import itertools

import numpy as np
import pytest

import numba_warp as nw

from ... import oracle
from ...harness.compiler import cuda
from ...harness.kernels import define, keywords
from ...harness.samples import compose_packed, finite, pick, samples, seeded
from ...harness.slots import scalar_type
from ...oracle.values import BFLOAT16, HALVES, Expected

SHAPES = [(0, 5), (5, 0), (1, 1), (1, 70), (70, 1), (2, 3), (5, 17), (33, 65), (3, 300), (300, 3), (40, 32)]
BLOCKS = [1, 7, 32, 48, 96, 256, 1000, 1024, (7, 9), (8, 4, 4)]
VIEWS = {
    "rows": lambda box, rows, columns: box[:, 1 : rows + 1, 2 : columns + 2],
    "transposed": lambda box, rows, columns: box[:, 1 : columns + 1, 2 : rows + 2].transpose(0, 2, 1),
    "sliced": lambda box, rows, columns: box[:, 1 : 2 * rows + 1 : 2, 2 : 3 * columns + 2 : 3],
    "reversed": lambda box, rows, columns: box[:, rows:0:-1, columns + 1 : 1 : -1],
}
FENCE = 0x5A


class Tiles:
    """One tile for each of two blocks, as a view with a fence all round it."""

    def __init__(self, shape, dtype, view="rows"):
        rows, columns = (max(1, length) for length in shape)
        extent = (columns, rows) if view == "transposed" else (rows, columns)
        self.box = np.empty((2, 2 * extent[0] + 2, 3 * extent[1] + 4), dtype)
        self.box.view("u1")[...] = FENCE
        self.shape, self.view = shape, view
        # The kernel cuts the tile from this, because NumPy would type an empty view as contiguous.
        self.argument = VIEWS[view](self.box, rows, columns)
        self.tiles = self.argument[:, : shape[0], : shape[1]]

    def fill(self, rows):
        self.tiles[...] = rows.reshape(self.tiles.shape)
        return self

    def assert_fence_intact(self):
        clean = Tiles(self.shape, self.box.dtype, self.view).fill(self.tiles)
        assert clean.box.tobytes() == self.box.tobytes(), f"wrote outside a {self.view} tile of {self.shape}"


def contents(rng, shape, dtype, op):
    """Ordinary numbers for the first block, and any flavour for the second."""
    size = max(1, shape[0] * shape[1])
    rows = samples(dtype, (16, size))[[1 if op == "prod" else 0, rng.integers(16)], : shape[0] * shape[1]]
    return rows | 0x10000 if op is compose_packed else rows


def geometries(rng, count):
    shapes = SHAPES if count >= len(SHAPES) else [pick(rng, SHAPES) for _ in range(count)]
    for shape in itertools.islice(itertools.cycle(shapes), count):
        yield shape, pick(rng, BLOCKS), pick(rng, list(VIEWS))


def run_scans(device, target, source, result, op, count, with_initial=False, **options):
    kernel = define(
        f"""
        def kernel(src, dst, rows, columns, initial):
            b = cuda.blockIdx.x
            nw.tile_scan(src[b, :rows, :columns], dst[b, :rows, :columns], op{keywords(options)}
                         {", initial=initial[b]" if with_initial else ""})
        """,
        op=op,
    )
    kernel, rng = (
        cuda.jit(kernel, launch_bounds=1024),
        seeded(str(source), str(result), options, with_initial),
    )
    initial = np.abs(finite(result, (2,)))
    for shape, block, view in geometries(rng, count):
        src = Tiles(shape, source, view).fill(contents(rng, shape, source, op))
        in_place = source == result and rng.random() < 0.3
        dst = src if in_place else Tiles(shape, result, pick(rng, list(VIEWS)))
        model = {"op": getattr(op, "py_func", op), "threads": int(np.prod(block)), **options}
        expected = [
            oracle.tile_scan(tile, result, initial=start if with_initial else None, **model)
            for tile, start in zip(src.tiles, initial, strict=True)
        ]
        device(kernel, target)[2, block](src.argument, dst.argument, *shape, initial)
        for want, got in zip(expected, dst.tiles, strict=True):
            want.check(got, f"{view} {shape}, block {block}, in place {in_place}")
        dst.assert_fence_intact()


def run_reductions(device, target, source, result, op, count, axis, **options):
    kernel = define(
        f"""
        def kernel(src, dst, rows, columns, lines):
            b = cuda.blockIdx.x
            nw.tile_reduce(src[b, :rows, :columns], dst[b, :lines, 0], op, axis={axis}{keywords(options)})
        """,
        op=op,
    )
    kernel, rng = cuda.jit(kernel, launch_bounds=1024), seeded(str(source), str(result), options, axis)
    for shape, block, view in geometries(rng, count):
        src, lines = Tiles(shape, source, view).fill(contents(rng, shape, source, op)), shape[(axis + 1) % 2]
        dst = Tiles((lines, 1), result, pick(rng, list(VIEWS))).fill(np.abs(finite(result, (2, lines))))
        model = {"op": getattr(op, "py_func", op), "threads": int(np.prod(block)), "axis": axis, **options}
        expected = [
            oracle.tile_reduce(*pair, **model) for pair in zip(src.tiles, dst.tiles[..., 0], strict=True)
        ]
        device(kernel, target)[2, block](src.argument, dst.argument, *shape, lines)
        for want, got in zip(expected, dst.tiles[..., 0], strict=True):
            want.check(got, f"{view} {shape}, block {block}")
        dst.assert_fence_intact()


@pytest.mark.parametrize("axis", [0, -1])
@pytest.mark.parametrize("reverse", [False, True], ids=["forward", "reverse"])
@pytest.mark.parametrize("exclusive", [False, True], ids=["inclusive", "exclusive"])
def test_scan_of_floats_has_the_documented_grouping(device, exclusive, reverse, axis):
    options = {"axis": axis, "exclusive": exclusive, "reverse": reverse}
    run_scans(device, "sm_90", "f4", "f4", "sum", 22, with_initial=reverse == (axis == 0), **options)


@pytest.mark.parametrize("axis", [1, -2])
@pytest.mark.parametrize("reverse", [False, True], ids=["forward", "reverse"])
def test_scan_of_a_linear_recurrence(device, reverse, axis):
    options = {"axis": axis, "reverse": reverse, "exclusive": axis == 1, "with_initial": axis == 1}
    run_scans(device, "sm_90", "u4", "u4", compose_packed, 11, **options)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("accumulate", [False, True], ids=["overwrite", "accumulate"])
@pytest.mark.parametrize(("dtype", "op"), [("f4", "sum"), ("u4", compose_packed)], ids=["sum", "recurrence"])
def test_reduction_has_the_documented_grouping(device, dtype, op, accumulate, axis):
    run_reductions(device, "sm_90", dtype, dtype, op, 22 if op == "sum" else 11, axis, accumulate=accumulate)


TYPED_CASES = [
    ("i1", "i1", "sum", "sm_90", {}),
    ("bool", "i8", "sum", "sm_75", {}),
    ("bool", "bool", "and", "sm_90", {}),
    ("u4", "u4", "min", "sm_90", {}),
    ("i8", "i8", "max", "sm_90", {}),
    ("f4", "f2", "sum", "sm_90", {}),
    (BFLOAT16, BFLOAT16, "sum", "sm_75", {}),
    ("f2", "f2", "absmax", "sm_100a", {}),
    ("f4", "f4", "max", "sm_100a", {}),
    ("f4", "f4", "min", "sm_75", {"propagate_nan": True}),
    ("c8", "c8", "prod", "sm_90", {}),
]


@pytest.mark.parametrize(("source", "result", "op", "target", "options"), TYPED_CASES, ids=str)
def test_they_combine_in_the_type_of_dst(device, source, result, op, target, options):
    rng = seeded(source, result, op)
    axis, exclusive = pick(rng, [0, 1]), pick(rng, [False, True])
    run_scans(device, target, source, result, op, 4, axis=axis, exclusive=exclusive, **options)
    run_reductions(device, target, source, result, op, 4, 1 - axis, accumulate=exclusive, **options)


def test_one_dimension_equals_numpy(device):
    @cuda.jit(launch_bounds=1024)
    def kernel(x, length, forward, backward, total):
        nw.tile_scan(x[:length], forward[:length])
        nw.tile_scan(x[:length], backward[:length], "max", axis=0, reverse=True)
        nw.tile_reduce(x[:length], total, accumulate=True)

    whole = samples("i4", (1, 3000))[0]
    for length, block in [(0, 64), (1, 64), (31, 5), (33, 32), (100, 1024), (1025, 100), (3000, 256)]:
        x, (forward, backward), total = whole[:length], np.zeros((2, 3000), "i8"), np.array([7])
        device(kernel)[1, block](whole, length, forward, backward, total)
        assert (forward[:length] == np.cumsum(x)).all()
        assert (backward[:length] == np.maximum.accumulate(x[::-1])[::-1]).all()
        assert not forward[length:].any()
        assert not backward[length:].any()
        assert total[0] == 7 + x.sum()


def test_100000_elements_carried_from_tile_to_tile(device):
    @cuda.jit(launch_bounds=1024)
    def kernel(x, out):
        carry = 0
        for start in range(0, len(x), 8192):
            tile = out[start : start + 8192]
            nw.tile_scan(x[start : start + 8192], tile, initial=carry)
            carry = tile[len(tile) - 1]

    x, out = samples("i4", (1, 100_000))[0], np.zeros(100_000, "i8")
    device(kernel)[1, 1024](x, out)
    assert (out == np.cumsum(x)).all()


@pytest.mark.parametrize("shape", [(1, 1), (33, 65), (3, 1000), (1000, 3)], ids=str)
@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_16_bit_tiles_in_shared_memory_in_place(device, dtype, shape):
    """The kernel has no barrier of its own: earlier writes are seen, and the tile is complete on return."""
    variants = list(itertools.product([0, 1], [False, True]))
    branches = "".join(
        f"""
                if turn == {turn}:
                    nw.tile_scan(tile, tile, axis={axis}, reverse={reverse})"""
        for turn, (axis, reverse) in enumerate(variants)
    )
    kernel = define(
        f"""
        def kernel(x, out):
            # Numba cannot allocate bfloat16 in shared memory, but it can view it.
            tile = cuda.shared.array({shape}, np.uint16).view(element)
            for turn in range(4):
                for i in range(cuda.threadIdx.x, x.size, cuda.blockDim.x):
                    place = divmod(x.size - 1 - i, {shape[1]})
                    tile[place] = x[place]{branches}
                for i in range(cuda.threadIdx.x, x.size, cuda.blockDim.x):
                    place = divmod(x.size - 1 - i, {shape[1]})
                    out[turn][place] = tile[place]
        """,
        element=scalar_type(dtype),
    )
    x, out = finite(dtype, shape), np.zeros((4, *shape), dtype)
    device(cuda.jit(kernel))[1, 256](x, out)
    for got, (axis, reverse) in zip(out, variants, strict=True):
        oracle.tile_scan(x, dtype, threads=256, axis=axis, reverse=reverse).check(got, (axis, reverse))


@pytest.mark.parametrize("shape", [(2, 200), (70, 6)], ids=str)
def test_a_reduction_in_shared_memory_needs_no_barrier_round_it(device, shape):
    rows, columns = shape

    @cuda.jit
    def kernel(x, out):
        tile, sums = cuda.shared.array((rows, columns), np.float32), cuda.shared.array(rows, np.float32)
        t = cuda.threadIdx.x
        for turn in range(x.shape[0]):
            for i in range(127 - t, tile.size, 128):
                tile[divmod(i, columns)] = x[turn][divmod(i, columns)]
            nw.tile_reduce(tile, sums)
            out[turn, t] = sums[(127 - t) % rows]

    x, out = finite("f4", (3, *shape)), np.zeros((3, 128), "f4")
    device(kernel)[1, 128](x, out)
    sums = np.stack([oracle.tile_reduce(tile, np.zeros(rows, "f4"), threads=128).values for tile in x])
    Expected(sums[:, (127 - np.arange(128)) % rows]).check(out)
