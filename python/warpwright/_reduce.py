"""Reductions of whole arrays, along axes and by offsets."""

import numbers
from functools import partial
from typing import Any, TypeVar

from . import _core, _dtypes
from ._call import Call, cpu_context
from ._libraries import library_of, scalar_of

A = TypeVar("A")
Axes = int | tuple[int, ...] | None


def _slices(
    call: Call, axis: Axes, offsets: Any, keepdims: bool, check: bool, filled: bool
) -> tuple[_core.Array, int | list[int] | _core.Array | None, tuple[int, ...]]:
    """The input as the library takes it, how it is cut, and the result's shape."""
    if axis is None and offsets is None and not keepdims and not filled:  # The quickest call.
        return call.lead, None, ()
    shape = call.lead.shape
    every = range(len(shape))
    if offsets is not None:
        if isinstance(axis, tuple):
            raise call.refuse("offsets cut the first axis, and axis is a tuple")
        cut = call.offsets(offsets, axis, check)
        items = call.lead if len(shape) <= 2 else call.grouped([[0], every[1:]])
        return items, cut, (cut.shape[0] - 1, *shape[1:])

    given = every if axis is None else axis if isinstance(axis, tuple) else [axis]
    axes = sorted({call.axis(each) for each in given})
    if len(axes) < len(given):
        raise call.refuse(f"axis is {axis}, which names one twice")
    kept = [each for each in every if each not in axes]
    result = tuple(shape[each] if each in kept else 1 for each in (every if keepdims else kept))
    if not kept and not filled:  # A whole array, which has no min or max if it is empty.
        return call.lead, None, result
    if call.device < 0:  # The CPU takes any strides.
        return call.lead, axes, result
    first = axes[0] if axes else 0
    return call.grouped([kept[:first], axes, kept[first:]]), 1, result


def _whole_ddof(call: Call, ddof: float) -> int:
    """NumPy and PyTorch take a float too."""
    if type(ddof) is int:
        return ddof
    is_whole = isinstance(ddof, numbers.Real) and float(ddof).is_integer()
    return int(ddof) if is_whole else call.whole("ddof", ddof)


def _reduce(
    op: str,
    x: A,
    axis: Axes,
    offsets: Any,
    dtype: object,
    out: A | None,
    check: bool,
    fill: float | None,
    keepdims: bool,
    ddof: float = 0,
    strategy: str = "automatic",
) -> A:
    is_plain = dtype is out is fill is None and strategy == "automatic" and type(keepdims) is bool
    is_cut_once = offsets is None or (axis is None and offsets is not x)
    if is_plain and is_cut_once and type(ddof) is int and ddof.bit_length() < 64:
        binding = partial(_core.plain_reduce, cpu_context, op, axis, keepdims, ddof)
        plain: A | None = library_of(x).call_plain(binding, x, x if offsets is None else offsets)
        if plain is not None:
            return plain
    call = Call(op, "x", x)
    items, cut, shape = _slices(call, axis, offsets, keepdims, check, fill is not None)
    if op == "sum_and_squares":
        shape = (*shape, 2)

    result = _dtypes.chosen(op, dtype, _dtypes.usual_result(op, items.dtype))
    if fill is not None:
        fill = int(fill) if isinstance(fill, numbers.Integral) else float(fill)
    returned: A
    returned, output = call.output(shape, result, out)
    call.run(_core.reduce, items, cut, output, op, strategy, _whole_ddof(call, ddof), fill)
    call.finish()
    return returned if shape or out is not None else scalar_of(returned)


def sum(
    x: A,
    axis: Axes = None,
    offsets: Any = None,
    dtype: object = None,
    out: A | None = None,
    *,
    check: bool = True,
    fill: float | None = None,
    keepdims: bool = False,
    strategy: str = "automatic",
) -> A:
    """The exact sum, rounded once, so no order, device or split changes a bit of it.

    Args:
        x: An array of NumPy, PyTorch, CuPy or JAX, with any strides.
        axis: The axis or axes to reduce; by default all.
        offsets: Cuts the first axis instead: segment `i` is `x[offsets[i]:offsets[i + 1]]`.
        dtype: The result's type. By default that of `x`, but float32 for 16-bit floats and 64
            bits for integers, which wrap as in NumPy.
        out: A contiguous array of the result's very shape, dtype and device, to write into.
        check: On a GPU, wait and raise if `offsets` are bad. A graph capture never waits.
        fill: The result of an empty segment or axis.
        keepdims: Keep each reduced axis, with length 1.
        strategy: "tensor_core" sums 16-bit floats faster, rounding as it goes.

    Returns:
        An array of the library and device of `x`. If every axis is reduced it is 0-d, or for NumPy
        a scalar.
    """
    return _reduce("sum", x, axis, offsets, dtype, out, check, fill, keepdims, 0, strategy)


def sum_of_squares(
    x: A,
    axis: Axes = None,
    offsets: Any = None,
    dtype: object = None,
    out: A | None = None,
    *,
    check: bool = True,
    fill: float | None = None,
    keepdims: bool = False,
) -> A:
    """The exact sum of squares, rounded once; float64 for integers. See `sum` for the arguments."""
    return _reduce("sum_of_squares", x, axis, offsets, dtype, out, check, fill, keepdims)


def sum_and_squares(
    x: A,
    axis: Axes = None,
    offsets: Any = None,
    dtype: object = None,
    out: A | None = None,
    *,
    check: bool = True,
    fill: float | None = None,
    keepdims: bool = False,
) -> A:
    """`sum` and `sum_of_squares` in one pass, along a last axis of 2 in the result."""
    return _reduce("sum_and_squares", x, axis, offsets, dtype, out, check, fill, keepdims)


def plain_sum(
    x: A,
    axis: Axes = None,
    offsets: Any = None,
    dtype: object = None,
    out: A | None = None,
    *,
    check: bool = True,
    fill: float | None = None,
    keepdims: bool = False,
    strategy: str = "automatic",
) -> A:
    """A float sum that rounds as it goes, in float32 or float64. See `sum` for the arguments."""
    return _reduce("plain_sum", x, axis, offsets, dtype, out, check, fill, keepdims, 0, strategy)


def mean(
    x: A,
    axis: Axes = None,
    offsets: Any = None,
    dtype: object = None,
    out: A | None = None,
    *,
    check: bool = True,
    fill: float | None = None,
    keepdims: bool = False,
) -> A:
    """The exact mean, rounded once; NaN if there are no items. See `sum` for the arguments."""
    return _reduce("mean", x, axis, offsets, dtype, out, check, fill, keepdims)


def var(
    x: A,
    axis: Axes = None,
    offsets: Any = None,
    dtype: object = None,
    out: A | None = None,
    *,
    check: bool = True,
    fill: float | None = None,
    keepdims: bool = False,
    ddof: float = 0,
) -> A:
    """The exact variance, over the count less `ddof`, rounded once. See `sum` for the rest."""
    return _reduce("var", x, axis, offsets, dtype, out, check, fill, keepdims, ddof)


def min(
    x: A,
    axis: Axes = None,
    offsets: Any = None,
    dtype: object = None,
    out: A | None = None,
    *,
    check: bool = True,
    fill: float | None = None,
    keepdims: bool = False,
) -> A:
    """The least item, or a NaN if there is one; -0 is below +0. See `sum` for the arguments."""
    return _reduce("min", x, axis, offsets, dtype, out, check, fill, keepdims)


def max(
    x: A,
    axis: Axes = None,
    offsets: Any = None,
    dtype: object = None,
    out: A | None = None,
    *,
    check: bool = True,
    fill: float | None = None,
    keepdims: bool = False,
) -> A:
    """The greatest item, or a NaN if there is one. See `sum` for the arguments."""
    return _reduce("max", x, axis, offsets, dtype, out, check, fill, keepdims)


def argmin(
    x: A,
    axis: Axes = None,
    offsets: Any = None,
    dtype: object = None,
    out: A | None = None,
    *,
    check: bool = True,
    fill: float | None = None,
    keepdims: bool = False,
) -> A:
    """The first least item's index in its segment; -1 if that is empty. -0 equals +0. See `sum`."""
    return _reduce("argmin", x, axis, offsets, dtype, out, check, fill, keepdims)


def argmax(
    x: A,
    axis: Axes = None,
    offsets: Any = None,
    dtype: object = None,
    out: A | None = None,
    *,
    check: bool = True,
    fill: float | None = None,
    keepdims: bool = False,
) -> A:
    """The first greatest item's index in its segment; -1 if that is empty. See `argmin`."""
    return _reduce("argmax", x, axis, offsets, dtype, out, check, fill, keepdims)
