"""The first items of a stable sort."""

from typing import Any, TypeVar

from . import _core, _dtypes
from ._call import Call
from ._operation import operation
from ._rows import cut_and_shape

A = TypeVar("A")


@operation
def topk(
    x: A,
    k: int,
    axis: int | None = -1,
    offsets: Any = None,
    largest: bool = True,
    *,
    dtype: object = None,
    out: tuple[A, A] | None = None,
    check: bool = True,
) -> tuple[A, A]:
    """The `k` largest items in order, and their indices: the first `k` of a stable `argsort`.

    Of equal items, the one with the lower index comes first. NaNs count as the largest items.

    Args:
        x: Real numbers of NumPy, PyTorch, CuPy or JAX, with any strides.
        k: How many items to give. An axis must have at least so many.
        axis: The axis to choose along, which has length `k` in the results. None takes all of `x`
            as one row.
        offsets: Gives a row of `k` for each segment of a 1-d `x`. Indices count from the segment's
            start, and a short segment is padded with zeros whose index is -1.
        largest: If false, gives the smallest items, in rising order.
        dtype: The indices' type: int32, or by default int64.
        out: Contiguous arrays of the two results' very shapes, dtypes and device, to write into.
        check: On a GPU, wait and raise if `offsets` are bad. A graph capture never waits.
    """
    call = Call("topk", "x", x)
    k = call.extent("k", k)
    cut, shape = cut_and_shape(call, axis, offsets, check)
    if isinstance(cut, _core.Array):
        shape = (cut.shape[0] - 1, k)
    else:
        along = cut or 0
        if k > shape[along]:
            raise call.refuse(f"k is {k}, and there are {shape[along]} items to choose from")
        shape = (*shape[:along], k, *shape[along + 1 :])
    values_out, indices_out = call.outs(out, "the values", "the indices")
    integers = _dtypes.chosen("topk", dtype, "int64")
    values, value_output = call.output(shape, call.lead.dtype, values_out, "out[0]")
    indices, index_output = call.output(shape, integers, indices_out, "out[1]")
    call.run(_core.topk, call.lead, cut, k, value_output, index_output, bool(largest))
    call.finish()
    return values, indices
