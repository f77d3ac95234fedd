"""Sorts, in NumPy's order."""

from typing import Any, TypeVar

from . import _core, _dtypes
from ._call import Call
from ._operation import operation
from ._rows import cut_and_shape, live_count, zero_uncovered

A = TypeVar("A")
Bits = tuple[int, int] | None


def _run(
    call: Call,
    values: _core.Array | None,
    cut: int | _core.Array | None,
    outputs: tuple[_core.Array | None, _core.Array | None],
    descending: bool,
    bits: Bits,
    count: Any,
) -> None:
    if bits is not None and not (isinstance(bits, tuple | list) and len(bits) == 2):
        raise TypeError(f"{call.operation}: bits is {bits!r}; it must be a pair (begin, end)")
    begin, end = bits or (0, 8 * call.lead.item_bytes)
    bits = call.whole("bits[0]", begin), call.whole("bits[1]", end)
    live = live_count(call, count)
    call.run(_core.sort, call.lead, values, cut, *outputs, bool(descending), bits, live)
    for output in outputs:
        if output is not None and all(output is not given for _, given in call.written):
            zero_uncovered(call, output, cut, live)
    call.finish()


@operation
def sort(
    x: A,
    axis: int | None = -1,
    offsets: Any = None,
    descending: bool = False,
    *,
    out: A | None = None,
    check: bool = True,
    count: Any = None,
    bits: Bits = None,
) -> A:
    """The items in order, with every NaN last.

    Args:
        x: An array of NumPy, PyTorch, CuPy or JAX, with any strides.
        axis: The axis to sort along; None sorts all of `x` as one row.
        offsets: Sorts each segment of a 1-d `x` alone. Outputs outside every segment are
            zeros, or left as they are in `out`.
        descending: The reverse order of values, so NaNs come first.
        out: An array of the result's very shape, dtype and device. It may be `x`.
        check: On a GPU, wait and raise if `offsets` are bad. A graph capture never waits.
        count: An array of one integer beside `x`, read when the sort runs. Only that many items
            are sorted, and the outputs past them are zeros, or left as they are in `out`.
        bits: `(begin, end)`: sort stably by only these bits of each key.
    """
    call = Call("sort", "x", x)
    cut, shape = cut_and_shape(call, axis, offsets, check)
    returned: A
    returned, output = call.output(shape, call.lead.dtype, out)
    _run(call, None, cut, (output, None), descending, bits, count)
    return returned


@operation
def argsort(
    x: A,
    axis: int | None = -1,
    offsets: Any = None,
    descending: bool = False,
    *,
    dtype: object = None,
    out: A | None = None,
    check: bool = True,
    count: Any = None,
    bits: Bits = None,
) -> A:
    """The indices that sort `x`, stable in both directions and counted from each segment's start.

    `dtype` is an integer type of 32 or 64 bits, by default int64. See `sort` for the rest.
    """
    call = Call("argsort", "x", x)
    cut, shape = cut_and_shape(call, axis, offsets, check)
    returned: A
    returned, output = call.output(shape, _dtypes.chosen("argsort", dtype, "int64"), out)
    _run(call, None, cut, (None, output), descending, bits, count)
    return returned


@operation
def sort_pairs(
    keys: A,
    values: A,
    axis: int | None = -1,
    offsets: Any = None,
    descending: bool = False,
    *,
    out: tuple[A, A] | None = None,
    check: bool = True,
    count: Any = None,
    bits: Bits = None,
) -> tuple[A, A]:
    """The keys in order, and their values in the same order; stable in both directions.

    `values` have the keys' shape and any dtype, complex too. `out` is a pair, which may be the
    inputs. See `sort` for the rest.
    """
    call = Call("sort_pairs", "keys", keys)
    given = call.take("values", values)
    if given.shape != call.lead.shape:
        raise call.refuse(f"values have shape {given.shape}, and keys {call.lead.shape}")
    keys_out, values_out = call.outs(out, "the keys", "the values")
    cut, shape = cut_and_shape(call, axis, offsets, check)
    sorted_keys, key_output = call.output(shape, call.lead.dtype, keys_out, "out[0]")
    sorted_values, value_output = call.output(shape, given.dtype, values_out, "out[1]")
    _run(call, given, cut, (key_output, value_output), descending, bits, count)
    return sorted_keys, sorted_values
