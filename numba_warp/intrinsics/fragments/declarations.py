"""A fragment's methods, and the functions of Python and NumPy that take fragments."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..device_call import Definition, DeviceCall, device_function

#: Where one of these functions gets a fragment, the compiler hands the call to us.
OVERLOADS: dict[Any, DeviceCall] = {}


def overload(function: Any, name: str, declaration: Callable[..., Any], definition: Definition) -> None:
    OVERLOADS[function] = DeviceCall(name, declaration)
    OVERLOADS[function].definition = definition


class Fragment:
    """A read-only row of numbers in a kernel, which lies in the registers of a `Layout`'s threads.

    It has a `dtype`, and supports `len`, indexing, slicing, Python's operators and many of NumPy's functions.
    Its methods mean what they do in NumPy, and give every thread of the group the result. The manual's page
    on NumPy lists the methods that are not shown here.
    """

    dtype: Any

    @device_function
    def astype(self, dtype: Any) -> Fragment:
        """Returns the elements converted to `dtype`.

        A float saturates in an integer type. A 16- or 8-bit float type rounds the values, and gives float32.
        """

    if TYPE_CHECKING:

        def _binary(self, other: Any) -> Fragment: ...
        def _unary(self) -> Fragment: ...
        def __getattr__(self, name: str) -> Any: ...
        def __len__(self) -> int: ...
        def __getitem__(self, index: Any) -> Any: ...
        def __array__(self) -> Any: ...
        def __eq__(self, other: Any) -> Any: ...
        def __ne__(self, other: Any) -> Any: ...

        __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __pow__ = _binary
        __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = __rpow__ = _binary
        __and__ = __or__ = __xor__ = __lshift__ = __rshift__ = __lt__ = __le__ = __gt__ = __ge__ = _binary
        __rand__ = __ror__ = __rxor__ = __rlshift__ = __rrshift__ = _binary
        __neg__ = __pos__ = __invert__ = __abs__ = _unary
