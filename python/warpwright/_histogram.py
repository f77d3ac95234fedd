"""Counts of items in bins."""

from typing import Any, TypeVar

from . import _core, _dtypes
from ._call import Call
from ._edges import edges_for
from ._grouping import Slices, group_count, shape_without
from ._operation import operation

A = TypeVar("A")


def _count(
    call: Call,
    edges: _core.Array | None,
    bins: int,
    weights: Any,
    axis: int | None,
    dtype: object,
    out: A | None,
) -> A:
    """Without `edges`, the call's items are the numbers of their bins."""
    along = None if axis is None else call.axis(axis)
    shape = (bins,) if along is None else (*shape_without(call.lead.shape, [along], False), bins)
    added = None if weights is None else call.take("weights", weights)
    if added is not None and added.dtype in _dtypes.COMPLEX:
        raise TypeError(f"{call.operation}: weights are {added.dtype}; they must be real")
    usual = "int64" if added is None else _dtypes.usual_result("sum", added.dtype)
    returned: A
    returned, counts = call.output(shape, _dtypes.chosen(call.operation, dtype, usual), out)
    if added is not None or counts.dtype == usual:
        call.run(_core.count_in_bins, call.lead, edges, added, along, counts)
    else:
        # The library counts in int64, and a sum along no axes converts each count.
        call.check_can_copy("counts without weights must be int64")
        _, exact = call.output(shape, usual, None)
        call.run(_core.count_in_bins, call.lead, edges, None, along, exact)
        each_alone = Slices(exact, None, [], None, False, None, None, shape)
        call.run(_core.reduce, *each_alone.arguments(), counts, "sum", "automatic", 0, None)
    call.finish()
    return returned


@operation
def bincount(
    index: A,
    groups: int | None = None,
    weights: Any = None,
    *,
    axis: int | None = None,
    dtype: object = None,
    out: A | None = None,
    check: bool = True,
) -> A:
    """How often each number occurs in `index`, or the exact sum of its weights, rounded once.

    Args:
        index: Integers or bools of NumPy, PyTorch, CuPy or JAX, with any shape and strides.
        groups: The number of bins, and each index must be less. By default `index.max() + 1`, for
            which a GPU call waits.
        weights: What each item adds in place of 1. They broadcast to the shape of `index`.
        axis: Counts each slice along this axis on its own. The result then has the other axes,
            followed by the bins.
        dtype: The result's type. By default int64, or with weights what `sum` gives for them.
        out: A contiguous array of the result's very shape, dtype and device, to write into.
        check: On a GPU, wait and raise if `index` is bad. A graph capture never waits.
    """
    call = Call("bincount", "index", index)
    if "int" not in call.lead.dtype and call.lead.dtype != "bool":
        raise TypeError(f"bincount: index is {call.lead.dtype}; it must hold integers")
    bins = group_count(call, call.lead, groups)
    call.checks = check and call.device >= 0
    return _count(call, None, bins, weights, axis, dtype, out)


@operation
def histogram(
    x: A,
    bins: Any = 10,
    range: Any = None,
    weights: Any = None,
    *,
    axis: int | None = None,
    dtype: object = None,
    out: A | None = None,
    check: bool = True,
) -> tuple[A, A]:
    """The counts of the items in each bin, and the bins' edges, both as NumPy gives them.

    A bin takes the items from its lower edge up to its upper edge, and only the last bin takes its
    upper edge too. Other items and NaNs are left out. Weighted counts are rounded once.

    Args:
        x: Real numbers of NumPy, PyTorch, CuPy or JAX, with any shape and strides.
        bins: The number of even bins, or edges that do not decrease, as a list or any array.
        range: The outer edges of even bins. By default the least and the greatest of all the items,
            for which a GPU call waits.
        weights: What each item adds in place of 1. They broadcast to the shape of `x`.
        axis: Counts each slice along this axis on its own, with the same edges for all. The counts
            then have the other axes, followed by the bins.
        dtype: The counts' type. By default int64, or with weights what `sum` gives for them.
        out: A contiguous array of the counts' very shape, dtype and device, to write into.
        check: On a GPU, wait and raise if given edges decrease. A graph capture never waits.
    """
    call = Call("histogram", "x", x)
    if call.lead.dtype in _dtypes.COMPLEX:
        raise TypeError(f"histogram: the items are {call.lead.dtype}; they must be real")
    returned, edges = edges_for(call, bins, range, check)
    return _count(call, edges, edges.shape[0] - 1, weights, axis, dtype, out), returned
