"""Reductions of whole arrays, along axes and by offsets."""

import math
import numbers
from functools import partial
from typing import Any, TypeVar

from . import _core, _dtypes
from ._call import Call, cpu_context
from ._grouping import Axes, Grouping, Slices, reduced_axes, slices_of
from ._libraries import library_of, scalar_of

A = TypeVar("A")


def _without_nans(call: Call, slices: Slices) -> _core.Array:
    """A mask of the complex items that `where` keeps and that have a NaN in neither part."""
    shape = call.lead.shape if slices.take is None else slices.take.shape + call.lead.shape[1:]
    real = "float32" if call.lead.dtype == "complex64" else "float64"
    # The greater part is NaN if either is, and the fill makes it NaN where an item is left out.
    greater, output = call.output(shape, real, None)
    pairs = slices._replace(cut=[-1])
    call.run(_core.reduce, *pairs.arguments(), output, "max", "automatic", 0, math.nan)
    call.finish()
    return call.mask("where", greater == greater)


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


def _run(
    call: Call,
    op: str,
    slices: Slices,
    dtype: object,
    out: A | None,
    fill: float | None,
    ddof: float = 0,
    strategy: str = "automatic",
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
    returned, output = call.output(shape, result, out)
    if is_complex:
        output = output.parts()
    call.run(_core.reduce, *slices.arguments(), output, op, strategy, call.ddof(ddof), fill)
    call.finish()
    return returned if shape or out is not None else scalar_of(returned)


def _reduce(
    op: str,
    x: A,
    axis: Axes,
    offsets: Any,
    dtype: object,
    out: A | None,
    where: Any,
    skip_nan: bool,
    take: Any,
    check: bool,
    fill: float | None,
    keepdims: bool,
    ddof: float = 0,
    strategy: str = "automatic",
) -> A:
    is_plain = dtype is out is fill is None and (offsets is None or axis is None)
    is_usual = strategy == "automatic" and type(keepdims) is type(skip_nan) is bool
    if is_plain and is_usual and type(ddof) is int and abs(ddof) < 1 << 63:
        binding = partial(_core.plain_reduce, cpu_context, op, axis, keepdims, ddof, skip_nan)
        plain: A | None = library_of(x).call_plain(binding, x, x, offsets, where, take)
        if plain is not None:
            return plain
    call = Call(op, "x", x)
    wanted = Grouping(axis, offsets, where, skip_nan, take, check, keepdims)
    return _run(call, op, slices_of(call, wanted), dtype, out, fill, ddof, strategy)


def sum(
    x: A,
    axis: Axes = None,
    offsets: Any = None,
    dtype: object = None,
    out: A | None = None,
    *,
    where: Any = None,
    skip_nan: bool = False,
    take: Any = None,
    check: bool = True,
    fill: float | None = None,
    keepdims: bool = False,
    strategy: str = "automatic",
) -> A:
    """The exact sum, rounded once, so no order, device or split changes a bit of it.

    Args:
        x: An array of NumPy, PyTorch, CuPy or JAX, with any strides. It may be complex.
        axis: The axis or axes to reduce; by default all.
        offsets: Cuts the first axis instead: segment `i` is `x[offsets[i]:offsets[i + 1]]`.
        dtype: The result's type. By default that of `x`, but float32 for 16-bit floats and 64
            bits for integers, which wrap as in NumPy.
        out: A contiguous array of the result's very shape, dtype and device, to write into.
        where: Bools that broadcast to the shape of `x`. Items are left out where they are false.
        skip_nan: Leave out NaNs.
        take: Reduce `x[take]`, without making that array.
        check: On a GPU, wait and raise if `offsets` or `take` are bad. A graph capture never waits.
        fill: The result of an empty segment or axis, or of one whose items are all left out.
        keepdims: Keep each reduced axis, with length 1.
        strategy: "tensor_core" sums 16-bit floats faster, rounding as it goes.

    Returns:
        An array of the library and device of `x`. If every axis is reduced it is 0-d, or for NumPy
        a scalar.
    """
    return _reduce(
        "sum",
        x,
        axis,
        offsets,
        dtype,
        out,
        where,
        skip_nan,
        take,
        check,
        fill,
        keepdims,
        0,
        strategy,
    )


def sum_of_squares(
    x: A,
    axis: Axes = None,
    offsets: Any = None,
    dtype: object = None,
    out: A | None = None,
    *,
    where: Any = None,
    skip_nan: bool = False,
    take: Any = None,
    check: bool = True,
    fill: float | None = None,
    keepdims: bool = False,
) -> A:
    """The exact sum of squares, rounded once; float64 for integers. See `sum` for the arguments."""
    return _reduce(
        "sum_of_squares", x, axis, offsets, dtype, out, where, skip_nan, take, check, fill, keepdims
    )


def sum_and_squares(
    x: A,
    axis: Axes = None,
    offsets: Any = None,
    dtype: object = None,
    out: A | None = None,
    *,
    where: Any = None,
    skip_nan: bool = False,
    take: Any = None,
    check: bool = True,
    fill: float | None = None,
    keepdims: bool = False,
) -> A:
    """`sum` and `sum_of_squares` in one pass, along a last axis of 2 in the result."""
    return _reduce(
        "sum_and_squares",
        x,
        axis,
        offsets,
        dtype,
        out,
        where,
        skip_nan,
        take,
        check,
        fill,
        keepdims,
    )


def plain_sum(
    x: A,
    axis: Axes = None,
    offsets: Any = None,
    dtype: object = None,
    out: A | None = None,
    *,
    where: Any = None,
    skip_nan: bool = False,
    take: Any = None,
    check: bool = True,
    fill: float | None = None,
    keepdims: bool = False,
    strategy: str = "automatic",
) -> A:
    """A float sum that rounds as it goes, in float32 or float64. See `sum` for the arguments."""
    return _reduce(
        "plain_sum",
        x,
        axis,
        offsets,
        dtype,
        out,
        where,
        skip_nan,
        take,
        check,
        fill,
        keepdims,
        0,
        strategy,
    )


def mean(
    x: A,
    axis: Axes = None,
    offsets: Any = None,
    dtype: object = None,
    out: A | None = None,
    *,
    where: Any = None,
    skip_nan: bool = False,
    take: Any = None,
    check: bool = True,
    fill: float | None = None,
    keepdims: bool = False,
) -> A:
    """The exact mean, rounded once; NaN if there are no items. See `sum` for the arguments."""
    return _reduce(
        "mean", x, axis, offsets, dtype, out, where, skip_nan, take, check, fill, keepdims
    )


def var(
    x: A,
    axis: Axes = None,
    offsets: Any = None,
    dtype: object = None,
    out: A | None = None,
    *,
    where: Any = None,
    skip_nan: bool = False,
    take: Any = None,
    check: bool = True,
    fill: float | None = None,
    keepdims: bool = False,
    ddof: float = 0,
) -> A:
    """The exact variance, over the count less `ddof`, rounded once. See `sum` for the rest."""
    return _reduce(
        "var", x, axis, offsets, dtype, out, where, skip_nan, take, check, fill, keepdims, ddof
    )


def std(
    x: A,
    axis: Axes = None,
    offsets: Any = None,
    dtype: object = None,
    out: A | None = None,
    *,
    where: Any = None,
    skip_nan: bool = False,
    take: Any = None,
    check: bool = True,
    fill: float | None = None,
    keepdims: bool = False,
    ddof: float = 0,
) -> A:
    """The square root of the exact variance, rounded once. See `var`."""
    return _reduce(
        "std", x, axis, offsets, dtype, out, where, skip_nan, take, check, fill, keepdims, ddof
    )


def norm(
    x: A,
    axis: Axes = None,
    offsets: Any = None,
    dtype: object = None,
    out: A | None = None,
    *,
    where: Any = None,
    skip_nan: bool = False,
    take: Any = None,
    check: bool = True,
    fill: float | None = None,
    keepdims: bool = False,
) -> A:
    """The Euclidean norm, rounded once, with no overflow or underflow on the way. See `sum`."""
    return _reduce(
        "norm", x, axis, offsets, dtype, out, where, skip_nan, take, check, fill, keepdims
    )


def dot(
    a: A,
    b: Any,
    axis: Axes = None,
    offsets: Any = None,
    dtype: object = None,
    out: A | None = None,
    *,
    where: Any = None,
    skip_nan: bool = False,
    take: Any = None,
    check: bool = True,
    fill: float | None = None,
    keepdims: bool = False,
) -> A:
    """The exact sum of `a * b`, rounded once. The two have one dtype, and broadcast together.

    With no `axis` and no `offsets`, both must be vectors. `take` gathers the rows of `b`, so a CSR
    matrix times a vector is `dot(values, vector, offsets=row_offsets, take=columns)`. `skip_nan`
    leaves out a pair if either item is NaN. See `sum` for the other arguments.
    """
    is_plain = dtype is out is fill is None and (offsets is None or axis is None)
    if is_plain and type(keepdims) is type(skip_nan) is bool:
        binding = partial(_core.plain_reduce, cpu_context, "dot", axis, keepdims, 0, skip_nan)
        plain: A | None = library_of(a).call_plain(binding, a, b, offsets, where, take)
        if plain is not None:
            return plain
    call = Call("dot", "a", a)
    factors = call.take("b", b)
    if axis is offsets is None and (len(call.lead.shape) != 1 or len(factors.shape) != 1):
        raise call.refuse(
            f"a has shape {call.lead.shape} and b has shape {factors.shape}; give two vectors, or "
            "an axis to sum along, or use matmul for a product of matrices"
        )
    wanted = Grouping(axis, offsets, where, skip_nan, take, check, keepdims)
    return _run(call, "sum", slices_of(call, wanted, factors), dtype, out, fill)


def min(
    x: A,
    axis: Axes = None,
    offsets: Any = None,
    dtype: object = None,
    out: A | None = None,
    *,
    where: Any = None,
    skip_nan: bool = False,
    take: Any = None,
    check: bool = True,
    fill: float | None = None,
    keepdims: bool = False,
) -> A:
    """The least item, or a NaN if there is one; -0 is below +0. See `sum` for the arguments."""
    return _reduce(
        "min", x, axis, offsets, dtype, out, where, skip_nan, take, check, fill, keepdims
    )


def max(
    x: A,
    axis: Axes = None,
    offsets: Any = None,
    dtype: object = None,
    out: A | None = None,
    *,
    where: Any = None,
    skip_nan: bool = False,
    take: Any = None,
    check: bool = True,
    fill: float | None = None,
    keepdims: bool = False,
) -> A:
    """The greatest item, or a NaN if there is one. See `sum` for the arguments."""
    return _reduce(
        "max", x, axis, offsets, dtype, out, where, skip_nan, take, check, fill, keepdims
    )


def argmin(
    x: A,
    axis: Axes = None,
    offsets: Any = None,
    dtype: object = None,
    out: A | None = None,
    *,
    where: Any = None,
    skip_nan: bool = False,
    take: Any = None,
    check: bool = True,
    fill: float | None = None,
    keepdims: bool = False,
) -> A:
    """The first least item's index in its segment; -1 if that is empty. -0 equals +0. See `sum`."""
    return _reduce(
        "argmin", x, axis, offsets, dtype, out, where, skip_nan, take, check, fill, keepdims
    )


def argmax(
    x: A,
    axis: Axes = None,
    offsets: Any = None,
    dtype: object = None,
    out: A | None = None,
    *,
    where: Any = None,
    skip_nan: bool = False,
    take: Any = None,
    check: bool = True,
    fill: float | None = None,
    keepdims: bool = False,
) -> A:
    """The first greatest item's index in its segment; -1 if that is empty. See `argmin`."""
    return _reduce(
        "argmax", x, axis, offsets, dtype, out, where, skip_nan, take, check, fill, keepdims
    )
