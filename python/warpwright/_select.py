"""Stable compaction by a mask."""

import math
from typing import Any, TypeVar

from . import _core, _dtypes
from ._call import Call
from ._found import Found, count_output
from ._libraries import library_of
from ._operation import operation
from ._rows import live_count

A = TypeVar("A")


def _mask_and_row(call: Call, mask: Any) -> tuple[_core.Array, tuple[int, ...]]:
    """The mask, and the shape of the row that each of its items stands for."""
    marks, shape = call.mask("mask", mask), call.lead.shape
    if shape[: len(marks.shape)] != marks.shape:
        raise call.refuse(
            f"mask has shape {marks.shape} and x has shape {shape}; "
            "the mask must have the first axes of x, or all of them"
        )
    return marks, shape[len(marks.shape) :]


@operation
def select(
    x: A,
    mask: Any,
    *,
    size: int | None = None,
    out: A | None = None,
    count_out: Any = None,
    count: Any = None,
    check: bool = True,
) -> A:
    """`x[mask]`: the items or the rows for which the mask is true, in their order.

    A GPU call waits to learn the result's length, unless it is given `size`, or `out` and
    `count_out`.

    Args:
        x: An array of NumPy, PyTorch, CuPy or JAX, with any strides. It may be complex.
        mask: Bools with the shape of `x`, or of its first axes.
        size: The result's length, which must leave room for all. The further rows are zeros.
        out: A contiguous array with the result's dtype, device and further axes, and with enough
            rows. Those past the results are left as they are. With `count_out`, all of `out` is
            returned, and otherwise a view of the results.
        count_out: An array of one integer of 32 or 64 bits beside `x`, which gets the number of
            results. Later calls can take it as their `count`.
        count: An array of one integer beside `x`, read when the call runs. Only that many of the
            mask's items take part.
        check: On a GPU, if there is room for fewer rows than the mask has items, wait and raise if
            the results did not fit. A graph capture never waits.
    """
    call = Call("select", "x", x)
    marks, row = _mask_and_row(call, mask)
    found = Found(call, math.prod(marks.shape), size, out is not None, count_out, check)
    output = found.output(row, call.lead.dtype, out)
    returned: A = found.run(_core.select, False, call.lead, marks, output, count=count)[0]
    return returned


@operation
def partition_by(
    x: A, mask: Any, *, out: A | None = None, count_out: Any = None, count: Any = None
) -> A:
    """`x[mask]` followed by `x[~mask]`. It never waits.

    `count_out` gets the length of the first part. Rows past `count` are zeros, or left as they are
    in `out`. See `select` for the rest.
    """
    call = Call("partition_by", "x", x)
    marks, row = _mask_and_row(call, mask)
    shape = (math.prod(marks.shape), *row)
    returned: A
    returned, output = call.output(shape, call.lead.dtype, out, zeroed=count is not None)
    if count_out is None:
        call.check_can_copy("count_out must be given")
    _, found = count_output(call, count_out)
    call.run(_core.select, True, call.lead, marks, output, found, live_count(call, count))
    call.finish()
    return returned


@operation
def flatnonzero(
    mask: A,
    *,
    size: int | None = None,
    dtype: object = None,
    out: A | None = None,
    count_out: Any = None,
    count: Any = None,
    check: bool = True,
) -> A:
    """The row-major indices of the items that are not zero, in rising order.

    `mask` may have any real dtype. `dtype` is an integer type of 32 or 64 bits, by default int64.
    See `select` for the rest.
    """
    returned: A
    if size is dtype is out is count_out is count is None:
        plain = _core.plain_flatnonzero(mask)
        if plain is not None:
            returned = library_of(mask).trimmed(*plain)
            return returned
    call = Call("flatnonzero", "mask", mask)
    found = Found(call, math.prod(call.lead.shape), size, out is not None, count_out, check)
    indices = found.output((), _dtypes.chosen("flatnonzero", dtype, "int64"), out)
    returned = found.run(_core.flatnonzero, call.lead, indices, count=count)[0]
    return returned
