"""Medians and quantiles of whole arrays, along axes and by offsets."""

import numbers
from typing import Any, TypeVar

from . import _core, _dtypes
from ._call import Call
from ._grouping import Axes, Grouping, Shape, slices_of
from ._libraries import library_of, scalar_of
from ._operation import operation

A = TypeVar("A")


def _fractions(call: Call, q: Any) -> tuple[list[float], Shape]:
    """The items of `q` in row-major order, and its shape."""
    if isinstance(q, numbers.Real):
        return [float(q)], ()
    if isinstance(q, list | tuple) and all(isinstance(each, numbers.Real) for each in q):
        return [float(each) for each in q], (len(q),)
    view = call.view("q", q)
    if view.dtype in _dtypes.COMPLEX:
        raise TypeError(f"quantile: q is {view.dtype}; it must be real")
    if view.device >= 0:
        call.check_can_wait("q must be on the CPU")
    return [float(each) for each in library_of(q).to_host(q).flat], view.shape


def _find(name: str, x: A, q: Any, wanted: Grouping, dtype: object, out: A | None) -> A:
    call = Call(name, "x", x)
    fractions, shape = (None, ()) if name == "median" else _fractions(call, q)
    slices = slices_of(call, wanted)
    shape = (*shape, *slices.shape)
    usual = call.lead.dtype if "float" in call.lead.dtype else "float64"
    returned: A
    returned, output = call.output(shape, _dtypes.chosen(name, dtype, usual), out)
    call.run(_core.quantile, call.lead, slices.cut, fractions, output, slices.skip_nan)
    call.finish()
    return returned if shape or out is not None else scalar_of(returned)


@operation
def median(
    x: A,
    axis: Axes = None,
    offsets: Any = None,
    dtype: object = None,
    out: A | None = None,
    *,
    skip_nan: bool = False,
    check: bool = True,
    keepdims: bool = False,
) -> A:
    """The middle item, or the mean of the two middle items; NaN if there is a NaN or no item.

    Args:
        x: Real numbers of NumPy, PyTorch, CuPy or JAX, with any strides.
        axis: The axis or axes to reduce; by default all.
        offsets: Cuts a 1-d `x` instead: segment `i` is `x[offsets[i]:offsets[i + 1]]`.
        dtype: The result's type, a float. By default that of `x`, or float64 for integers.
        out: A contiguous array of the result's very shape, dtype and device, to write into.
        skip_nan: Leave out NaNs.
        check: On a GPU, wait and raise if `offsets` are bad. A graph capture never waits.
        keepdims: Keep each reduced axis, with length 1.
    """
    wanted = Grouping(axis, offsets, skip_nan=skip_nan, check=check, keepdims=keepdims)
    return _find("median", x, None, wanted, dtype, out)


@operation
def quantile(
    x: A,
    q: Any,
    axis: Axes = None,
    offsets: Any = None,
    dtype: object = None,
    out: A | None = None,
    *,
    skip_nan: bool = False,
    check: bool = True,
    keepdims: bool = False,
) -> A:
    """The quantiles `q`, each interpolated between the two nearest items as NumPy does by default.

    `q` is a number from 0 to 1, or a list or an array of them, whose axes come first in the result.
    It is read at once, so a `q` on a GPU makes the call wait. See `median` for the rest.
    """
    wanted = Grouping(axis, offsets, skip_nan=skip_nan, check=check, keepdims=keepdims)
    return _find("quantile", x, q, wanted, dtype, out)
