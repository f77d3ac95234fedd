"""Exact sums of data that is spread over ranks, or arrives in chunks."""

from typing import TypeVar

from . import _core, _dtypes
from ._call import Call
from ._libraries import scalar_of

A = TypeVar("A")

#: The int64 items of a state. All zeros is the state of no data.
SUM_STATE_WORDS = _core.sum_state_words


def sum_state(x: A, out: A | None = None) -> A:
    """The exact sum of all of `x`, not yet rounded, as `SUM_STATE_WORDS` int64.

    States of any dtypes and devices merge by adding them, as an all-reduce does. `round_sum` of the
    total has the bits of `sum` of all the data, however it was split.
    """
    call = Call("sum_state", "x", x)
    returned: A
    returned, state = call.output((SUM_STATE_WORDS,), "int64", out)
    call.run(_core.sum_state, call.lead, state, False)
    call.finish()
    return returned


def accumulate(x: A, state: A) -> A:
    """Adds all of `x` to a state in place, and returns the state."""
    call = Call("accumulate", "x", x)
    call.run(_core.sum_state, call.lead, call.take("state", state, writable=True), True)
    call.finish()
    return state


def _round(operation: str, state: A, dtype: object, out: A | None) -> A:
    call = Call(operation, "state", state)
    returned: A
    returned, output = call.output((), _dtypes.chosen(operation, dtype, "float64"), out)
    call.run(_core.round_state, call.lead, output, operation == "round_mean")
    call.finish()
    return returned if out is not None else scalar_of(returned)


def round_sum(state: A, dtype: object = None, out: A | None = None) -> A:
    """A state's sum, rounded once into a float `dtype`, by default float64."""
    return _round("round_sum", state, dtype, out)


def round_mean(state: A, dtype: object = None, out: A | None = None) -> A:
    """A state's mean, rounded once into a float `dtype`, by default float64."""
    return _round("round_mean", state, dtype, out)
