"""The general path of every reduction and dot product, from its arguments to the library."""

import math
import numbers
from typing import Any, TypeVar

from . import _core, _dtypes
from ._call import Call
from ._grouping import Axes, Grouping, Slices, reduced_axes, slices_of
from ._libraries import library_of, scalar_of

A = TypeVar("A")

#: The fields of a `Grouping`. A plain tuple is made in a tenth of the time.
Chosen = tuple[Axes, Any, Any, int | None, Any, bool, Any, Any, bool, bool]


def _without_nans(call: Call, slices: Slices) -> _core.Array:
    """A mask of the complex items that `where` keeps and that have a NaN in neither part."""
    shape = call.lead.shape if slices.take is None else slices.take.shape + call.lead.shape[1:]
    real = "float32" if call.lead.dtype == "complex64" else "float64"
    # The greater part is NaN if either is, and the fill makes it NaN where an item is left out.
    greater, output = call.output(shape, real, None)
    pairs = slices._replace(cut=[-1], live=None)
    call.run(_core.reduce, *pairs.arguments(), output, "max", "automatic", 0, math.nan)
    call.finish()
    return call.mask("where", library_of(greater).not_nan(greater))


def _in_parts(call: Call, slices: Slices) -> Slices:
    """Complex items as floats, with the two parts along a last axis that is not reduced."""
    if call.operation not in ("sum", "mean"):
        raise TypeError(
            f"{call.operation}: the items are {call.lead.dtype}; "
            "only sum and mean take complex items"
        )
    cut = reduced_axes(call, None, len(call.lead.shape)) if slices.cut is None else slices.cut
    parts = slices._replace(
        items=call.lead.parts(), cut=cut, where=_for_both_parts(slices.where), skip_nan=False
    )
    if slices.skip_nan:
        return parts._replace(where=_for_both_parts(_without_nans(call, parts)))
    return parts


def _for_both_parts(mask: _core.Array | None) -> _core.Array | None:
    return None if mask is None else mask.restrided((*mask.shape, 1), (*mask.strides, 0), 0)


def _check_vectors(call: Call, factors: _core.Array) -> None:
    if len(call.lead.shape) != 1 or len(factors.shape) != 1:
        raise call.refuse(
            f"a has shape {call.lead.shape} and b has shape {factors.shape}; give two vectors, or "
            "an axis to sum along, or use matmul for a product of matrices"
        )


def _run(
    call: Call,
    op: str,
    slices: Slices,
    dtype: object,
    out: A | None,
    fill: float | None,
    ddof: float,
    strategy: str,
) -> A:
    shape = (*slices.shape, 2) if op == "sum_and_squares" else slices.shape
    is_complex = call.lead.dtype in _dtypes.COMPLEX
    if is_complex:
        slices = _in_parts(call, slices)
        result = _dtypes.chosen_complex(call.operation, dtype, call.lead.dtype)
        if fill is not None:
            raise call.refuse("complex items take no fill")
    else:
        result = _dtypes.chosen(call.operation, dtype, _dtypes.usual_result(op, call.lead.dtype))
    if fill is not None:
        fill = int(fill) if isinstance(fill, numbers.Integral) else float(fill)
    returned: A
    returned, output = call.output(shape, result, out, zeroed=slices.live is not None)
    if is_complex:
        output = output.parts()
    call.run(_core.reduce, *slices.arguments(), output, op, strategy, call.ddof(ddof), fill)
    call.finish()
    return returned if shape or out is not None else scalar_of(returned)


def reduce(
    op: str,
    x: A,
    chosen: Chosen,
    dtype: object,
    out: A | None,
    fill: float | None,
    ddof: float = 0,
    strategy: str = "automatic",
    b: Any = None,
) -> A:
    """For "dot", `x` is its first array, and `b` its second."""
    wanted, is_dot = Grouping._make(chosen), op == "dot"
    call = Call(op, "a" if is_dot else "x", x)
    factors = call.take("b", b) if is_dot else None
    if factors is not None and wanted.axis is wanted.offsets is wanted.index is None:
        _check_vectors(call, factors)
    slices = slices_of(call, wanted, factors)
    return _run(call, "sum" if is_dot else op, slices, dtype, out, fill, ddof, strategy)
