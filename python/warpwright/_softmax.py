"""Softmax and its logarithms, along an axis, by offsets and by index."""

from typing import Any, TypeVar

from . import _core, _dtypes
from ._call import Call
from ._grouping import (
    Axes,
    ByIndex,
    Grouping,
    cut_of_rows,
    grouped_shape,
    reduced_axes,
    shape_without,
)
from ._libraries import scalar_of
from ._operation import operation
from ._rows import zero_uncovered

A = TypeVar("A")


def _normalise(
    name: str,
    x: A,
    axis: int | None,
    offsets: Any,
    index: Any,
    groups: int | None,
    dtype: object,
    out: A | None,
    check: bool,
) -> A:
    call = Call(name, "x", x)
    rows = cut_of_rows(
        call, Grouping(axis, offsets, index, groups, check=check), len(call.lead.shape)
    )
    cut = call.axis(-1 if axis is None else axis) if rows is None else rows
    returned: A
    result = _dtypes.chosen(name, dtype, call.lead.dtype)
    returned, output = call.output(call.lead.shape, result, out)
    call.run(_core.softmax, call.lead, cut, output, name)
    if out is None and isinstance(cut, _core.Array):
        zero_uncovered(call, output, cut, None)
    call.finish()
    return returned


@operation
def softmax(
    x: A,
    axis: int | None = None,
    offsets: Any = None,
    dtype: object = None,
    out: A | None = None,
    *,
    index: Any = None,
    groups: int | None = None,
    check: bool = True,
) -> A:
    """`exp(x)` over its sum along an axis, within 4 ulp and with the same bits on every device.

    A slice's results do not change with the other slices, nor when it is padded with -infinity.

    Args:
        x: Floats of NumPy, PyTorch, CuPy or JAX, with any strides.
        axis: The axis to normalise along; by default the last.
        offsets: Cuts the first axis instead: segment `i` is `x[offsets[i]:offsets[i + 1]]`.
        dtype: The result's type. By default that of `x`; 16-bit floats may also give float32.
        out: An array of the result's very shape, dtype and device. Along an axis it may be `x`.
        index: Groups the first axis instead: row `r` is normalised within group `index[r]`.
        groups: The number of groups. By default `index.max() + 1`, for which a GPU call waits.
        check: On a GPU, wait and raise if `offsets` or `index` are bad. A graph capture never
            waits.
    """
    return _normalise("softmax", x, axis, offsets, index, groups, dtype, out, check)


@operation
def log_softmax(
    x: A,
    axis: int | None = None,
    offsets: Any = None,
    dtype: object = None,
    out: A | None = None,
    *,
    index: Any = None,
    groups: int | None = None,
    check: bool = True,
) -> A:
    """The logarithm of the unrounded softmax. See `softmax` for the arguments."""
    return _normalise("log_softmax", x, axis, offsets, index, groups, dtype, out, check)


@operation
def logsumexp(
    x: A,
    axis: Axes = -1,
    offsets: Any = None,
    dtype: object = None,
    out: A | None = None,
    *,
    index: Any = None,
    groups: int | None = None,
    check: bool = True,
    keepdims: bool = False,
) -> A:
    """`log(sum(exp(x)))`, which cannot overflow on the way; -infinity if there are no items.

    `axis` is by default the last, and may also be several, or None for all. See `softmax`.
    """
    call = Call("logsumexp", "x", x)
    items, shape = call.lead, call.lead.shape
    wanted = Grouping(None if axis == -1 else axis, offsets, index, groups, check=check)
    cut: int | _core.Array | ByIndex | None
    if (cut := cut_of_rows(call, wanted, len(shape))) is not None:
        shape = grouped_shape(shape, cut)
    else:
        axes = reduced_axes(call, axis, len(shape))
        if len(axes) == 1:
            cut = axes[0]
        else:
            items, cut = (
                call.grouped([*([i] for i in range(len(shape)) if i not in axes), axes]),
                -1,
            )
        shape = shape_without(shape, axes, keepdims)
    returned: A
    returned, output = call.output(shape, _dtypes.chosen("logsumexp", dtype, items.dtype), out)
    call.run(_core.softmax, items, cut, output, "logsumexp")
    call.finish()
    return returned if shape or out is not None else scalar_of(returned)
