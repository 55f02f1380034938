"""Constants that the compiler cannot hold by itself: our objects, a lambda's code, and `FULL_MASK`."""

from __future__ import annotations

from types import CodeType
from typing import Any

from numba_cuda_mlir import extending, models, types
from numba_cuda_mlir._mlir import ir as mlir
from numba_cuda_mlir._mlir.dialects import arith
from numba_cuda_mlir.mlir_lowering import MLIRLower

from ...intrinsics.arguments import FullMask


class _ObjectModel(models.PrimitiveModel):
    """The compiler holds the Python object. Where it needs a register or a slot, a byte stands in."""

    def __init__(self, manager: Any, fe_type: Any) -> None:
        super().__init__(manager, fe_type, mlir.IntegerType.get_signless(8))

    def as_data(self, lowerer: Any, value: Any) -> Any:
        return arith.constant(self.be_type, 0)

    def from_data(self, lowerer: Any, value: Any) -> Any:
        return self.fe_type.value

    as_argument = as_return = as_data
    from_argument = from_return = from_data


def hold_objects(native_class: type) -> None:
    """Lets a call or a layout be an argument, a result, or a variable that is assigned in several places."""
    extending.register_model(native_class)(_ObjectModel)
    store = MLIRLower._store_stack_slot

    def store_any(lowerer: Any, kind: Any, slot: Any, value: Any) -> None:
        is_ours = isinstance(getattr(kind, "this", kind), native_class)  # A method is held as its object.
        store(lowerer, kind, slot, lowerer.as_storage(kind, value) if is_ours else value)

    MLIRLower._store_stack_slot = store_any


def hold_code() -> None:
    """A lambda in a kernel becomes a device function, but leaves its code behind as an unused constant."""
    lower = MLIRLower.lower_const_assign

    def lower_any(lowerer: Any, target: Any, constant: Any) -> None:
        if isinstance(constant.value, CodeType):
            lowerer.store_var(target, constant.value)
        else:
            lower(lowerer, target, constant)

    MLIRLower.lower_const_assign = lower_any


def hold_full_mask(typing_context: Any) -> None:
    """The compiler types a constant as if it were a launch's argument, which would hide the mask's value."""
    resolve = typing_context.resolve_value_type
    typing_context.resolve_value_type = lambda value: (
        types.IntegerLiteral(int(value)) if isinstance(value, FullMask) else resolve(value)
    )
