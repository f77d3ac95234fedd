"""Which items go into each result of a reduction, and which are left out."""

from typing import Any, NamedTuple

from . import _core
from ._call import Call

Axes = int | tuple[int, ...] | None
Shape = tuple[int, ...]


class Grouping(NamedTuple):
    """The arguments of a reduction that choose its items."""

    axis: Axes = None
    offsets: Any = None
    where: Any = None
    skip_nan: bool = False
    take: Any = None
    check: bool = True
    keepdims: bool = False


class Slices(NamedTuple):
    """A grouping as the library takes it, and the shape of its results."""

    items: _core.Array
    factors: _core.Array | None
    #: Axes, offsets, or None for all the items.
    cut: list[int] | _core.Array | None
    where: _core.Array | None
    skip_nan: bool
    take: _core.Array | None
    shape: Shape

    def arguments(self) -> tuple[Any, ...]:
        return self[:-1]


def _broadcast(call: Call, a: Shape, b: Shape) -> Shape:
    rank = max(len(a), len(b))
    pairs = list(zip((1,) * (rank - len(a)) + a, (1,) * (rank - len(b)) + b, strict=True))
    if any(1 not in pair and pair[0] != pair[1] for pair in pairs):
        raise call.refuse(f"a has shape {a} and b has shape {b}, which do not broadcast together")
    return tuple(first if second == 1 else second for first, second in pairs)


def reduced_axes(call: Call, axis: Axes, rank: int) -> list[int]:
    given = range(rank) if axis is None else axis if isinstance(axis, tuple) else [axis]
    axes = sorted({call.axis(each, rank) for each in given})
    if len(axes) < len(given):
        raise call.refuse(f"axis is {axis}, which names one twice")
    return axes


def shape_without(shape: Shape, axes: list[int], keepdims: bool) -> Shape:
    return tuple(1 if i in axes else n for i, n in enumerate(shape) if keepdims or i not in axes)


def slices_of(call: Call, wanted: Grouping, factors: _core.Array | None = None) -> Slices:
    """For `dot`, the call's first array is `a`, and `factors` is `b`."""
    items = call.lead
    shape = (items if factors is None else factors).shape
    take = None
    if wanted.take is not None:
        take = call.indices("take", wanted.take, wanted.check)
        if not shape:
            raise call.refuse("the input has no axis for take to gather along")
        shape = (*take.shape, *shape[1:])
    if factors is not None:
        if factors.dtype != items.dtype:
            raise TypeError(
                f"{call.operation}: a is {items.dtype} and b is {factors.dtype}; they must be alike"
            )
        shape = _broadcast(call, items.shape, shape)
    where = None if wanted.where is None else call.mask("where", wanted.where)

    cut: list[int] | _core.Array | None = None
    if wanted.offsets is not None:
        if isinstance(wanted.axis, tuple):
            raise call.refuse("offsets cut the first axis, and axis is a tuple")
        cut = call.offsets(wanted.offsets, wanted.axis, wanted.check, len(shape))
        shape = (cut.shape[0] - 1, *shape[1:])
    elif wanted.axis is None and not wanted.keepdims:
        shape = ()
    else:
        axes = reduced_axes(call, wanted.axis, len(shape))
        is_whole = len(axes) == len(shape) and (factors is None or wanted.axis is None)
        cut, shape = None if is_whole else axes, shape_without(shape, axes, wanted.keepdims)
    return Slices(items, factors, cut, where, bool(wanted.skip_nan), take, shape)
