"""The table of operations, by family, and the drawing of a call from it."""

from collections.abc import Callable
from math import inf, nan
from random import Random
from typing import Any, NamedTuple

import numpy as np
import torch

import warpwright as ww

from . import checks, numpy_peers, shapes, torch_peers
from .calls import Arguments, Call
from .inputs import Inputs

Function = Callable[[Inputs], Any]


class Operation(NamedTuple):
    """A row of the table. A peer returns None for a call to which it has no equivalent."""

    ours: Function
    check: checks.Check
    in_torch: Function
    in_numpy: Function
    #: Draws the arguments, in place of the family's function.
    draw: Callable[[Random, int], Arguments] | None = None


class Family(NamedTuple):
    """Operations that are drawn equally often, and reported together."""

    #: Draws arguments of at most so many items an array.
    draw: Callable[[Random, int], Arguments]
    operations: dict[str, Operation]


def _on_slices(function: Callable[..., Any]) -> Function:
    return lambda inputs: function(inputs.x, **inputs.cut)


def _in_order(function: Callable[..., Any]) -> Function:
    return lambda inputs: function(inputs.x, descending=inputs.arguments.descending, **inputs.cut)


def _sort_pairs(inputs: Inputs) -> Any:
    return ww.sort_pairs(inputs.x, inputs.y, descending=inputs.arguments.descending, **inputs.cut)


def _var(inputs: Inputs) -> Any:
    """PyTorch's variance of 16-bit floats has 16 bits, so ours is asked for the same."""
    narrow = inputs.is_float and inputs.x.itemsize == 2
    return ww.var(inputs.x, dtype=inputs.x.dtype if narrow else None, **inputs.cut)


_REDUCTIONS = {
    "sum": Operation(
        _on_slices(ww.sum), checks.reduction(checks.sums, 0), torch_peers.sums, numpy_peers.sums
    ),
    "mean": Operation(
        _on_slices(ww.mean),
        checks.reduction(checks.means, nan),
        torch_peers.means,
        numpy_peers.means,
    ),
    "var": Operation(
        _var, checks.reduction(checks.variances, nan), torch_peers.variances, numpy_peers.variances
    ),
    "sum_of_squares": Operation(
        _on_slices(ww.sum_of_squares),
        checks.reduction(checks.sums_of_squares, 0),
        torch_peers.sums_of_squares,
        numpy_peers.sums_of_squares,
    ),
    "min": Operation(
        _on_slices(ww.min),
        checks.reduction(checks.extrema(largest=False), inf),
        torch_peers.extrema(torch.amin, "min"),
        numpy_peers.extrema(np.minimum),
    ),
    "max": Operation(
        _on_slices(ww.max),
        checks.reduction(checks.extrema(largest=True), -inf),
        torch_peers.extrema(torch.amax, "max"),
        numpy_peers.extrema(np.maximum),
    ),
    "argmin": Operation(
        _on_slices(ww.argmin),
        checks.reduction(checks.places_of_extrema(largest=False), -1),
        torch_peers.places_of_extrema(torch.argmin, "min"),
        numpy_peers.places_of_extrema(np.ndarray.argmin, np.minimum),
    ),
    "argmax": Operation(
        _on_slices(ww.argmax),
        checks.reduction(checks.places_of_extrema(largest=True), -1),
        torch_peers.places_of_extrema(torch.argmax, "max"),
        numpy_peers.places_of_extrema(np.ndarray.argmax, np.maximum),
    ),
}

_SCANS = {
    "cumsum": Operation(
        _on_slices(ww.cumsum),
        checks.running_sums,
        torch_peers.running_sums,
        numpy_peers.running_sums,
    ),
    "cummin": Operation(
        _on_slices(ww.cummin),
        checks.running_extrema(torch.minimum),
        torch_peers.running_extrema(torch.cummin),
        numpy_peers.running_extrema(np.minimum),
    ),
    "cummax": Operation(
        _on_slices(ww.cummax),
        checks.running_extrema(torch.maximum),
        torch_peers.running_extrema(torch.cummax),
        numpy_peers.running_extrema(np.maximum),
    ),
}

_SORTS = {
    "sort": Operation(
        _in_order(ww.sort), checks.sorting("keys"), torch_peers.sort, numpy_peers.sort
    ),
    "argsort": Operation(
        _in_order(ww.argsort), checks.sorting("indices"), torch_peers.argsort, numpy_peers.argsort
    ),
    "sort_pairs": Operation(
        _sort_pairs,
        checks.sorting("keys", "values"),
        torch_peers.sort_pairs,
        numpy_peers.sort_pairs,
        shapes.for_pairs,
    ),
}

_PRODUCTS = {
    "matmul": Operation(
        lambda inputs: ww.matmul(inputs.x, inputs.y),
        checks.product,
        torch_peers.matmul,
        numpy_peers.matmul,
    ),
}

FAMILIES = {
    "reduce": Family(shapes.for_reduce, _REDUCTIONS),
    "segmented": Family(shapes.for_segmented, _REDUCTIONS),
    "scan": Family(shapes.for_scan, _SCANS),
    "sort": Family(shapes.for_sort, _SORTS),
    "matmul": Family(shapes.for_matmul, _PRODUCTS),
}


def draw_call(seed: int, family: str, index: int, max_items: int) -> Call:
    """The call follows from these arguments alone, and not from the calls before it."""
    random = Random(f"{seed}:{family}:{index}")
    usual_draw, operations = FAMILIES[family]
    name = random.choice(list(operations))
    arguments = (operations[name].draw or usual_draw)(random, max_items)
    return Call(family, index, name, arguments, random.getrandbits(63))
