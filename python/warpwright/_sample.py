"""Drawing an index from each row of weights."""

import numbers
from typing import Any, TypeVar

from . import _core, _dtypes
from ._call import Call
from ._grouping import Shape
from ._libraries import is_host_value, scalar_of
from ._operation import operation

A = TypeVar("A")

#: A `top_k` that keeps every weight.
_ALL = (1 << 63) - 1


def _for_each_row(call: Call, name: str, source: Any, rows: Shape) -> _core.Array:
    """One number for all the rows, or one for each, as an array with the shape of the rows."""
    is_top_k = name == "top_k"
    on_host = is_host_value(source)
    array = call.view(name, source) if on_host else call.take(name, source)
    has_integers = "int" in array.dtype
    if not (has_integers if is_top_k else "float" in array.dtype or (on_host and has_integers)):
        kind = "integers" if is_top_k else "floats"
        raise TypeError(f"sample: {name} is {array.dtype}; it must hold {kind}")
    if on_host:
        array = call.from_host(name, source, "int64" if is_top_k else "float64")
    if array.shape == rows:
        return array
    if any(extent != 1 for extent in array.shape):
        raise call.refuse(
            f"{name} has shape {array.shape}; it must be one number, or have shape {rows}"
        )
    return array.restrided(rows, (0,) * len(rows), 0)


@operation
def sample(
    weights: A,
    u: Any,
    top_k: Any = None,
    top_p: Any = None,
    *,
    dtype: object = None,
    out: A | None = None,
    check: bool = True,
) -> A:
    """Draws an index from each row, with a chance that is proportional to its weight.

    It is the first kept index whose exact running sum exceeds `u` times the kept total, so it
    depends on the row and its three numbers alone. Each of `u`, `top_k` and `top_p` is one number
    for all the rows, or an array with one for each row.

    Args:
        weights: Finite floats that are not negative, of NumPy, PyTorch, CuPy or JAX, with any
            strides. A row lies along the last axis, and needs a weight above zero.
        u: Random numbers from 0 up to but not including 1.
        top_k: Keep only so many of the largest weights, in the order of `topk`.
        top_p: Then keep the fewest of the largest whose exact sum reaches this share of their
            total. It is above 0, and 1 at most.
        dtype: The result's type: int32, or by default int64.
        out: A contiguous array of the result's very shape, dtype and device, to write into.
        check: On a GPU, wait and raise if a row or its numbers are bad. Otherwise that row gets -1.
            A graph capture never waits.
    """
    top_k = _ALL if top_k is None else top_k
    top_p = 1.0 if top_p is None else top_p
    call = Call("sample", "weights", weights)
    if "float" not in call.lead.dtype:
        raise TypeError(f"sample: weights are {call.lead.dtype}; they must be floats")
    rows = call.lead.shape[:-1]
    if isinstance(top_k, numbers.Integral):
        if int(top_k) < 1:
            raise call.refuse(f"top_k is {top_k}; it must be 1 or more")
        top_k = min(int(top_k), _ALL)
    else:
        top_k = _for_each_row(call, "top_k", top_k, rows)
    is_number = isinstance(top_p, numbers.Real)
    top_p = float(top_p) if is_number else _for_each_row(call, "top_p", top_p, rows)
    draws = _for_each_row(call, "u", u, rows)
    returned: A
    returned, indices = call.output(rows, _dtypes.chosen("sample", dtype, "int64"), out)
    call.checks = check and call.device >= 0
    call.run(_core.sample, call.lead, draws, top_k, top_p, indices)
    call.finish()
    return returned if rows or out is not None else scalar_of(returned)
