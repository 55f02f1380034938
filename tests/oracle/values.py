"""Value types, nested tuples of arrays, and what it means for a result to be right."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np

BOOL = np.dtype(bool)
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
INTEGERS = tuple(np.dtype(f"{kind}{size}") for size in (1, 2, 4, 8) for kind in "iu")
HALVES = (np.dtype("f2"), BFLOAT16)
FLOATS = (*HALVES, np.dtype("f4"), np.dtype("f8"))
COMPLEXES = (np.dtype("c8"), np.dtype("c16"))
REALS = (BOOL, *INTEGERS, *FLOATS)
DTYPES = (*REALS, *COMPLEXES)
FRAGMENT_DTYPES = tuple(dtype for dtype in REALS if dtype not in HALVES)


def retuple(model, items):
    """`items` as a tuple of the same class as `model`."""
    return type(model)(*items) if hasattr(model, "_fields") else tuple(items)


def each(function, value, *others):
    """Applies `function` to the matching leaves of nested tuples."""
    if not isinstance(value, tuple):
        return function(value, *others)
    return retuple(value, (each(function, *items) for items in zip(value, *others, strict=True)))


def leaves(value):
    return [leaf for item in value for leaf in leaves(item)] if isinstance(value, tuple) else [value]


def shape_of(value):
    return leaves(value)[0].shape


def bits(array):
    return array.view(f"u{array.itemsize}")


def is_nan(array):
    with np.errstate(invalid="ignore"):
        return array != array


def convert(array, dtype):
    """A cast that rounds once; NumPy's own goes to bfloat16 by way of a rounded float32."""
    array, dtype = np.asarray(array), np.dtype(dtype)
    if array.dtype == dtype:
        return array
    with np.errstate(all="ignore"):
        if array.dtype in HALVES:
            array = array.astype("f4")
        if dtype not in HALVES:
            return array.astype(dtype)
        exact, near = array.astype(np.longdouble), array.astype("f4")
        # An inexact value is moved to its odd neighbour, which can never look like a tie.
        other = np.nextafter(near, np.where(exact > near, np.inf, -np.inf).astype("f4"))
        return np.where((near != exact) & (bits(near) % 2 == 0), other, near).astype(dtype)


def saturate(array, dtype):
    """The cast of a `fill` or an `initial`: a float stops at an integer type's limits, and NaN is 0."""
    array, dtype = np.asarray(array), np.dtype(dtype)
    if array.dtype not in FLOATS or dtype not in INTEGERS:
        return convert(array, dtype)
    limits, exact = np.iinfo(dtype), convert(array, "f8").ravel().tolist()
    whole = [int(min(max(x, limits.min), limits.max)) if x == x else 0 for x in exact]
    return np.array(whole, dtype).reshape(array.shape)


@dataclass
class Expected:
    """The promised values: equal bits wherever `defined`, any NaN standing for any other."""

    values: np.ndarray
    defined: np.ndarray | bool = True
    keeps_nan_bits: bool = False
    tolerance: float = 0.0

    @property
    def dtype(self):
        return self.values.dtype

    def wrong(self, got):
        if self.tolerance:
            close = np.isclose(got.astype("f8"), self.values.astype("f8"), rtol=self.tolerance, atol=0)
            return ~close & self.defined
        return ~self._same(got, self.values) & self.defined

    def _same(self, got, want):
        if want.dtype in COMPLEXES:
            return self._same(got.real, want.real) & self._same(got.imag, want.imag)
        same = bits(got) == bits(want)
        return same if self.keeps_nan_bits else same | (is_nan(got) & is_nan(want))

    def complaint(self, got, where=True):
        """What is wrong with `got`, or None."""
        if (got.dtype, got.shape) != (self.dtype, self.values.shape):
            return f"got {got.dtype}{got.shape}, not {self.dtype}{self.values.shape}"
        wrong = np.argwhere(self.wrong(got) & where)
        if not len(wrong):
            return None
        at = tuple(wrong[0].tolist())
        return f"{len(wrong)} wrong, first at {at}: got {_show(got[at])}, not {_show(self.values[at])}"

    def check(self, got, label=""):
        complaint = self.complaint(got)
        assert complaint is None, f"{label}: {complaint}"


def _show(scalar):
    return f"{scalar} (0x{scalar.tobytes()[::-1].hex()})"
