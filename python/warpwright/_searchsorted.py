"""Binary search."""

from typing import Any, Literal, TypeVar

from . import _core, _dtypes
from ._call import Call
from ._libraries import is_host_value, scalar_of
from ._operation import operation
from ._rows import live_count

A = TypeVar("A")


def _table_and_keys(call: Call, x: Any) -> tuple[_core.Array, _core.Array]:
    """Both on the call's device, in the dtype in which NumPy compares them."""
    table = call.lead
    must_move = call.device >= 0 and is_host_value(x)
    keys = call.view("x", x) if must_move else call.take("x", x)
    if table.dtype in _dtypes.COMPLEX or keys.dtype in _dtypes.COMPLEX:
        raise TypeError(
            f"searchsorted: table is {table.dtype} and x is {keys.dtype}; they must be real"
        )
    common = _dtypes.promoted(table.dtype, keys.dtype)
    if must_move:
        keys = call.from_host("x", x, common)
    elif keys.dtype != common:
        keys = call.converted("x", x, keys, common)
    if table.dtype != common:
        table = call.converted("table", call.source, table, common)
    return table, keys


@operation
def searchsorted(
    table: A,
    x: Any,
    side: Literal["left", "right"] = "left",
    *,
    dtype: object = None,
    out: A | None = None,
    table_count: Any = None,
    count: Any = None,
) -> A:
    """For each item of `x`, the place in `table` where inserting it would keep the order.

    Args:
        table: One axis of NumPy, PyTorch, CuPy or JAX, in the order that `sort` gives.
        x: A number, or an array of any shape and strides. If its dtype is not the table's, both are
            compared in the dtype that NumPy would choose, which may take a copy of the table.
        side: "left" gives the place before any equal items, and "right" the place after them.
        dtype: The result's type: an integer of 32 or 64 bits, by default int64.
        out: A contiguous array of the result's very shape, dtype and device, to write into.
        table_count: An array of one integer beside `table`, read when the call runs. Only that many
            of the table's items are searched.
        count: Likewise for `x`. The places past it are zeros, or left as they are in `out`.
    """
    if side not in ("left", "right"):
        raise ValueError(f"searchsorted: side is {side!r}; it must be 'left' or 'right'")
    call = Call("searchsorted", "table", table)
    items, keys = _table_and_keys(call, x)
    integers = _dtypes.chosen("searchsorted", dtype, "int64")
    returned: A
    returned, places = call.output(keys.shape, integers, out, zeroed=count is not None)
    counts = live_count(call, table_count, "table_count"), live_count(call, count)
    call.run(_core.searchsorted, items, keys, places, side == "right", *counts)
    call.finish()
    return returned if keys.shape or out is not None else scalar_of(returned)
