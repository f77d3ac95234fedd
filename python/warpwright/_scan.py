"""Running sums, minima and maxima."""

from typing import Any, TypeVar

from . import _core, _dtypes
from ._call import Call
from ._operation import operation
from ._rows import cut_and_shape, live_count, zero_uncovered

A = TypeVar("A")


def _scan(
    op: str,
    x: A,
    axis: int | None,
    offsets: Any,
    exclusive: bool,
    dtype: object,
    out: A | None,
    check: bool,
    count: Any,
    reverse: bool,
    strategy: str = "automatic",
) -> A:
    call = Call(f"cum{op}", "x", x)
    cut, shape = cut_and_shape(call, axis, offsets, check)
    result = _dtypes.chosen(call.operation, dtype, _dtypes.usual_result(op, call.lead.dtype, True))
    live = live_count(call, count)
    returned: A
    returned, output = call.output(shape, result, out)
    call.run(_core.scan, call.lead, cut, output, op, strategy, bool(exclusive), bool(reverse), live)
    if out is None:
        zero_uncovered(call, output, cut, live)
    call.finish()
    return returned


@operation
def cumsum(
    x: A,
    axis: int | None = -1,
    offsets: Any = None,
    exclusive: bool = False,
    dtype: object = None,
    out: A | None = None,
    *,
    check: bool = True,
    count: Any = None,
    reverse: bool = False,
    strategy: str = "automatic",
) -> A:
    """Running sums. For floats, each is the correctly rounded sum of its prefix, on every device.

    Args:
        x: An array of NumPy, PyTorch, CuPy or JAX, with any strides.
        axis: The axis to scan along; None scans all of `x` as one row.
        offsets: Scans each segment of a 1-d `x` alone. Outputs outside every segment are
            zeros, or left as they are in `out`.
        exclusive: Each output leaves out its own item.
        dtype: The result's type. By default that of `x`, but 64 bits for integers.
        out: An array of the result's very shape, dtype and device. It may be `x`.
        check: On a GPU, wait and raise if `offsets` are bad. A graph capture never waits.
        count: An array of one integer beside `x`, read when the scan runs. Only that many items
            are scanned, and the outputs past them are zeros, or left as they are in `out`.
        reverse: Each row or segment is scanned from its last item to its first.
        strategy: "tensor_core" scans 16-bit floats faster, rounding as it goes.
    """
    return _scan("sum", x, axis, offsets, exclusive, dtype, out, check, count, reverse, strategy)


@operation
def cummin(
    x: A,
    axis: int | None = -1,
    offsets: Any = None,
    exclusive: bool = False,
    out: A | None = None,
    *,
    check: bool = True,
    count: Any = None,
    reverse: bool = False,
) -> A:
    """Running minima, which are NaN from a NaN on. See `cumsum` for the arguments."""
    return _scan("min", x, axis, offsets, exclusive, None, out, check, count, reverse)


@operation
def cummax(
    x: A,
    axis: int | None = -1,
    offsets: Any = None,
    exclusive: bool = False,
    out: A | None = None,
    *,
    check: bool = True,
    count: Any = None,
    reverse: bool = False,
) -> A:
    """Running maxima, which are NaN from a NaN on. See `cumsum` for the arguments."""
    return _scan("max", x, axis, offsets, exclusive, None, out, check, count, reverse)
