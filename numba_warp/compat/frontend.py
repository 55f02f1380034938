"""How a Python object becomes callable in a kernel.

This does the job of `numba.extending.intrinsic`, which would cache the first target, retry with constants
erased, bury our errors in a list of candidates, and refuse keyword-only arguments.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from numba import cuda, types
from numba.core.errors import TypingError

bfloat16 = cuda.types.bfloat16

# (context, builder, values of the positional and then the keyword arguments) -> value
Generate = Callable[[Any, Any, Sequence[Any]], Any]


class TypedCall(NamedTuple):
    result: Any
    generate: Generate


def typing_error(message: str, location: Any) -> TypingError:
    return TypingError(message, loc=location, highlighting=False)


def resolve_call(function: Any, *argument_types: Any) -> Any:
    from numba.cuda.descriptor import cuda_target

    return cuda_target.typing_context.resolve_function_type(function, argument_types, {})


def is_plain_bits(numba_type: Any) -> bool:
    """An fp8 type, a CUDA vector or a datetime: no operator takes them, but they can be moved."""
    from numba.cuda.vector_types import VectorType

    is_fp8 = type(numba_type).__module__.endswith("cuda_fp8")
    return is_fp8 or isinstance(numba_type, VectorType | cuda.types.NPDatetime | cuda.types.NPTimedelta)


def register_callable(
    cls: type, type_call: Callable[[Any, Sequence[Any], Mapping[str, Any]], TypedCall]
) -> None:
    """A kernel's call of an instance of `cls` is typed by `type_call(instance, args, keywords)`."""
    if cuda.config.ENABLE_CUDASIM:
        return
    from numba.cuda.core import bytecode
    from numba.cuda.extending import core_models, lower_builtin, register_model
    from numba.cuda.typing.templates import Signature

    from .bytecode import merge_copies_in

    merge_copies_in(bytecode)

    class CallSignature(Signature):
        generate: Generate

    class Collective(types.Callable, types.Opaque):
        def __init__(self, instance: Any) -> None:
            self.instance = instance
            super().__init__(repr(instance))

        @property
        def key(self) -> Any:
            return self.instance

        def get_call_type(self, context: Any, args: Sequence[Any], kws: Any) -> Any:
            keywords = dict(kws)
            call = type_call(self.instance, args, keywords)
            # Exactly the arguments given, so that Numba neither casts nor fills in any.
            names = [*(f"_{i}" for i in range(len(args))), *keywords]
            given = inspect.Signature(
                [inspect.Parameter(n, inspect.Parameter.POSITIONAL_OR_KEYWORD) for n in names]
            )
            signature = CallSignature(call.result, (*args, *keywords.values()), None, given)
            signature.generate = call.generate
            return signature

        def get_call_signatures(self) -> tuple[list[Any], bool]:
            return [], True

        def get_impl_key(self, signature: Any) -> type:
            return cls

    register_model(Collective)(core_models.OpaqueModel)

    @lower_builtin(cls, types.VarArg(types.Any))
    def lower(context: Any, builder: Any, signature: CallSignature, values: Sequence[Any]) -> Any:
        return signature.generate(context, builder, values)

    _register_typeof(cls, lambda instance, context: Collective(instance))


def register_constant(cls: type) -> None:
    """An int of class `cls` stays a literal even as a module's attribute."""

    def typeof(value: int, context: Any) -> Any:
        return types.IntegerLiteral(int(value)) if context.purpose.name == "constant" else types.int64

    if not cuda.config.ENABLE_CUDASIM:
        _register_typeof(cls, typeof)


def _register_typeof(cls: type, typeof: Callable[[Any, Any], Any]) -> None:
    from numba.cuda.typing.typeof import typeof_impl

    typeof_impl.register(cls)(typeof)
