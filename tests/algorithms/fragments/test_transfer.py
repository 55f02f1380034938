"""Loads and stores move just the view's elements, wherever it lies, and convert them with one rounding."""

import ml_dtypes
import numpy as np
import pytest

import numba_warp as nw

from ...harness.compiler import IS_MLIR, cuda
from ...harness.rows import RowKernel, lengths_for, untouched
from ...harness.samples import samples, seeded
from ...oracle.elementwise import FLOAT8S, loaded, stored
from ...oracle.values import BFLOAT16, HALVES, Expected

#: Element, size, threads and hint.
CASES = [
    ("u1", 70, 2, "u1"),
    ("i1", 37, 4, "f8"),
    ("?", 40, 1, "?"),
    ("i2", 300, 32, "i2"),
    ("f2", 45, 4, None),
    (BFLOAT16, 600, 64, BFLOAT16),
    ("f4", 21, 2, None),
    ("u4", 1100, 128, "f2"),
    ("f8", 19, 4, "f8"),
    ("i8", 50, 8, "u1"),
    ("f4", 63, 4, None),
    ("u1", 500, 16, "u1"),
    ("u1", 70, 8, "f4"),
    ("f2", 760, 96, "f2"),
]
#: The same, and the blocks. In a cluster, a misaligned warp without padding has its own code.
CLUSTERS = [(BFLOAT16, 1530, 96, "f2", 2), ("u1", 4000, 64, "u1", 2), ("f4", 1000, 64, None, 2)]
CLUSTERS += [("i2", 8192, 64, "i2", 2), ("f8", 500, 64, "f8", 2)]


def elements(dtype, count):
    values = samples(dtype, (1, count))[0]
    return values if values.dtype != bool else seeded(count).random(count) < 0.5


@pytest.mark.parametrize(
    ("dtype", "size", "threads", "hint", "blocks"), [*((*case, 1) for case in CASES), *CLUSTERS], ids=str
)
def test_every_alignment(device, dtype, size, threads, hint, blocks):
    rows = nw.Layout(size, threads=threads, blocks=blocks, dtype=hint)

    @cuda.jit
    def kernel(source, target, columns, table):
        r = rows.index()
        if r < table.shape[0]:
            start, n = table[r, 0], table[r, 2]
            v = rows.load(source[start : start + n])
            rows.store(target[r, table[r, 1] : table[r, 1] + n], v)
            # A mistake that load and store share would cancel.
            rows.store(columns[:n, r], v)

    rng, skews = seeded(size), 16 // np.dtype(dtype).itemsize
    lengths = [*lengths_for(size, 10), size // 16 * 16]
    table = np.array([(a, b, n) for n in lengths for a, b in enumerate([0, *rng.permutation(skews)])])
    source = elements(dtype, size + skews)
    target, columns = (
        untouched((len(table), size // 16 * 16 + 32), dtype),
        untouched((size, len(table)), dtype),
    )
    want_target, want_columns = target.copy(), columns.copy()
    for r, (start, skew, n) in enumerate(table):
        want_target[r, skew : skew + n] = want_columns[:n, r] = source[start : start + n]
    architecture = "sm_75" if size % 2 else "sm_100a" if IS_MLIR and blocks > 1 else "sm_90"
    device(kernel, architecture)[rows.launch(len(table))](source, target, columns, table)
    Expected(want_target).check(target)
    Expected(want_columns).check(columns)


@pytest.mark.parametrize(("dtype", "threads"), [("u1", 4), (BFLOAT16, 1), ("f4", 64)], ids=str)
def test_strides_and_the_edges_of_an_allocation(device, dtype, threads):
    """The views are the kernel's arguments, so the emulator also stops any read outside them."""
    rows = nw.Layout(21 if threads < 32 else 300, threads=threads, dtype=dtype)

    @cuda.jit
    def kernel(source, target):
        if rows.index() == 0:
            rows.store(target, rows.load(source))

    buffer, size = elements(dtype, 4 * rows.size), rows.size
    strided = [np.s_[::3], np.s_[::-1], np.s_[-2::-2], np.s_[1::2]]
    pairs = [(a, b, n) for a, b in zip(strided, strided[1:] + strided[:1], strict=True) for n in (size, 5)]
    pairs += [(np.s_[a:], np.s_[a // 2 :], n) for a in (0, 1, 6) for n in (size, size - 4, 1, 0)]
    for read, written, n in pairs:
        target = untouched(buffer.shape, dtype)
        want = target.copy()
        want[written][:n] = buffer[read][:n]
        device(kernel)[rows.launch(1)](buffer[read][:n], target[written][:n])
        Expected(want).check(target, f"{n} from {read} to {written}")


@pytest.mark.parametrize("record", ["u1,f4", "u1,i2,i2,u1", "u2,f8"])
def test_a_field_of_a_packed_record(device, record):
    rows = nw.Layout(12, threads=4)

    @cuda.jit
    def kernel(source, target, best):
        if rows.index() == 0:
            i = rows.arange(5)
            rows.store(target, rows.load(source))
            rows.scatter(target, i, rows.gather(source, i + 5))
            rows.store(best, rows.topk(source, 2)[0])
            if rows.rank() == 0:
                nw.store(target, 9, nw.load(source, 0, 2))

    source, target = np.zeros(11, record), untouched((11,), record)
    source["f1"], best, want = np.arange(300, 311), np.zeros(2), target.copy()
    want["f1"] = np.r_[305:310, 305:309, 300:302]
    device(kernel)[rows.launch(1)](source["f1"], target["f1"], best)
    assert (target.tobytes(), best.tolist()) == (want.tobytes(), [310, 309])


@pytest.mark.parametrize("threads", [4, 32, 64])
def test_shared_memory_and_sync(device, threads):
    """Groups go round a different number of times, so `sync` must wait for no other group."""
    rows = nw.Layout(threads * 4 + 3, threads=threads)
    shape = rows.per_block, rows.size + 1

    @cuda.jit
    def kernel(x, lengths):
        tile = cuda.shared.array(shape, np.int32)
        r = rows.index()
        if r >= x.shape[0]:
            return
        mine = tile[r % rows.per_block, r % 2 : r % 2 + lengths[r]]
        v = rows.load(x[r, : lengths[r]])
        for _ in range(r % 3):
            rows.store(mine, v)
            rows.store(mine, rows.load(mine) + 1)
            v = rows.load(mine[::-1])
            rows.sync()
        rows.store(x[r, : lengths[r]], v)

    x, lengths = samples("i4", (13, rows.size)), lengths_for(rows.size, 13)
    want = x.copy()
    for r, n in enumerate(lengths):
        want[r, :n] = x[r, :n][:: (-1) ** (r % 3)] + r % 3
    device(kernel)[rows.launch(13)](x, lengths)
    Expected(want).check(x)


def hard_to_round(dtype, source):
    """The type's numbers, the ties between them, the neighbours of both, and what is out of range."""
    codes = np.arange(256, dtype="u1") if dtype.itemsize == 1 else seeded(0).integers(0, 1 << 16, 200, "u2")
    with np.errstate(all="ignore"):
        low, high = (x.view(dtype).astype("f8") for x in (codes, codes + 1))
        info = ml_dtypes.finfo(dtype)
        edges = np.outer(
            [float(info.max), float(info.smallest_subnormal)], [0.5, 1, 1 + info.eps / 4, 1.5, 2]
        )
        values = np.concatenate([low, (low + high) / 2, edges.ravel(), -edges.ravel(), [np.inf, -np.inf]])
        values = values.astype(source)
        return np.concatenate([values, np.nextafter(values, np.inf), np.nextafter(values, -np.inf)])


@pytest.mark.parametrize("target", ["sm_75", "sm_90"])
@pytest.mark.parametrize("narrow", HALVES + FLOAT8S, ids=str)
def test_narrow_floats(device, narrow, target):
    rows = nw.Layout(4, threads=1, dtype=narrow)
    option, kind = narrow.type if narrow in FLOAT8S else None, narrow.type

    @cuda.jit
    def kernel(codes, singles, doubles, wide, packed):
        r = rows.index()
        if r < codes.shape[0]:
            rows.store(wide[0, r], rows.load(codes[r], dtype=option))
            rows.store(wide[1, r], rows.load(doubles[r]).astype(kind))
            rows.store(packed[0, r], rows.load(singles[r]), dtype=option)
            rows.store(packed[1, r], rows.load(doubles[r]), dtype=option)

    singles, doubles = (np.resize(hard_to_round(narrow, source), (410, 4)) for source in ("f4", "f8"))
    codes = np.resize(np.arange(256, dtype="u1"), (410, 4)) if option else stored(singles, narrow)
    wide, packed = np.zeros((2, 410, 4), "f4"), np.zeros((2, 410, 4), codes.dtype)
    device(kernel, target)[rows.launch(410)](codes, singles, doubles, wide, packed)
    Expected(loaded(codes.view(narrow))).check(wide[0], "load")
    Expected(loaded(stored(doubles, narrow))).check(wide[1], "astype")
    Expected(stored(singles, narrow)).check(packed[0].view(narrow), "store of float32")
    Expected(stored(doubles, narrow)).check(packed[1].view(narrow), "store of float64")


@pytest.mark.parametrize("source", ["f4", "f8", "i8", "u4", "?"])
def test_astype(device, source):
    kernel = RowKernel(nw.Layout(32, threads=32), count=35)
    x = kernel.samples(source)
    if x.dtype.kind == "f":
        limits = np.array([sign * 2.0**bits for bits in (7, 8, 15, 16, 31, 32, 63, 64) for sign in (1, -1)])
        x[0] = np.concatenate([limits, np.nextafter(limits.astype(source), 0)])
    kernel.given(x=x)
    names = ["bool_", "int8", "uint8", "int16", "uint32", "int32", "int64", "uint64", "float16", "float32"]
    kernel.add(*(f"x.astype(np.{name})" for name in names), "x.astype(ml_dtypes.bfloat16)")
    kernel.add("x.astype(ml_dtypes.float8_e5m2)")
    kernel.check(device, "sm_75" if source == "i8" else "sm_90")


def test_load_and_store_convert(device):
    rows = nw.Layout(40, threads=8)

    @cuda.jit
    def kernel(x, bytes_, doubles):
        r = rows.index()
        rows.store(bytes_[r], rows.load(x[r]))
        rows.store(doubles[0, r], rows.load(x[r], np.int16))
        rows.store(doubles[1, r], rows.load(x[r], dtype=np.float16))
        rows.store(doubles[2, r], rows.load(x[r]), dtype=np.uint8)

    x, bytes_, doubles = samples("f4", (16, 40)), np.zeros((16, 40), "i1"), np.zeros((3, 16, 40))
    device(kernel)[rows.launch(16)](x, bytes_, doubles)
    Expected(stored(x, "i1")).check(bytes_)
    Expected(np.stack([stored(x, kind).astype("f8") for kind in ("i2", "f2", "u1")])).check(doubles)
