"""`fetch` and `keep` of slots.py, in MLIR."""

import itertools

from numba_cuda_mlir import types
from numba_cuda_mlir._mlir import ir
from numba_cuda_mlir._mlir.dialects import arith, llvm
from numba_cuda_mlir._mlir.dialects import complex as complex_dialect
from numba_cuda_mlir.lowering_utilities import convert, llvm_ptr_add_bytes, memref_data_pointer


def _slots(lowerer, args):
    """For each slot in turn, a function from an offset in it to a pointer."""
    int64 = ir.IntegerType.get_signless(64)
    slots, base, offset = map(lowerer.load_var, args[:3])
    position = arith.addi(convert(base, int64), convert(offset, int64))
    first = llvm_ptr_add_bytes(memref_data_pointer(slots), arith.muli(position, arith.constant(int64, 16)))
    for start in itertools.count(0, 16):
        yield lambda byte=0, start=start: llvm_ptr_add_bytes(first, arith.constant(int64, start + byte))


def fetch(lowerer, target, args, keywords):
    slots = _slots(lowerer, args)

    def read(kind):
        if isinstance(kind, types.BaseTuple):
            return tuple(map(read, kind))
        at = next(slots)
        if isinstance(kind, types.Complex):
            whole = lowerer.get_mlir_type(kind)
            parts = (llvm.load(whole.element_type, at(byte)) for byte in (0, kind.bitwidth // 16))
            return complex_dialect.create_(whole, *parts)
        stored, held = llvm.load(lowerer.get_storage_type(kind), at()), lowerer.get_mlir_type(kind)
        return lowerer.from_storage(kind, stored) if kind == types.boolean else arith.bitcast(held, stored)

    lowerer.store_var(target, read(lowerer.get_numba_type(target)))


def keep(lowerer, target, args, keywords):
    slots = _slots(lowerer, args)

    def write(kind, value):
        if isinstance(kind, types.BaseTuple):
            for pair in zip(kind, value, strict=True):
                write(*pair)
            return
        at = next(slots)
        if isinstance(kind, types.Complex):
            llvm.store(complex_dialect.re(value), at())
            llvm.store(complex_dialect.im(value), at(kind.bitwidth // 16))
        elif kind == types.boolean:
            llvm.store(lowerer.as_storage(kind, value), at())
        else:  # The compiler's own conversion would change an fp8's bits.
            llvm.store(arith.bitcast(lowerer.get_storage_type(kind), value), at())

    write(lowerer.get_numba_type(args[4]), lowerer.load_var(args[4]))
    lowerer.store_var(target, ir.NoneType.get())
