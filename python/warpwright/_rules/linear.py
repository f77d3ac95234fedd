"""Linear maps that know their transposes, and the few from which every derivative is built."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .framework import Framework, Shape, dtype_of


@dataclass(slots=True)
class Linear:
    apply: Callable[[Any], Any]
    transposed: Callable[[Any], Any]

    def __rshift__(self, then: "Linear") -> "Linear":
        """This map, followed by another."""
        if self is IDENTITY or then is IDENTITY:
            return then if self is IDENTITY else self
        return Linear(
            lambda t: then.apply(self.apply(t)), lambda g: self.transposed(then.transposed(g))
        )

    def __add__(self, other: "Linear") -> "Linear":
        return Linear(
            lambda t: self.apply(t) + other.apply(t),
            lambda g: self.transposed(g) + other.transposed(g),
        )

    def transpose(self) -> "Linear":
        return Linear(self.transposed, self.apply)


def _symmetric(function: Callable[[Any], Any]) -> Linear:
    return Linear(function, function)


IDENTITY = _symmetric(lambda t: t)


def working_dtype(*arrays: Any) -> str:
    """The type in which a derivative is worked out: the widest of these, and 32 bits at least."""
    names = {dtype_of(each) for each in arrays}
    return next((n for n in ("complex128", "complex64", "float64") if n in names), "float32")


def scaled(factor: Any) -> Linear:
    return _symmetric(lambda t: t * factor)


def divided(divisor: Any) -> Linear:
    return _symmetric(lambda t: t / divisor)


def masked(framework: Framework, mask: Any) -> Linear:
    """Zeros the items where the mask is false, if there is a mask."""
    return IDENTITY if mask is None else _symmetric(lambda t: framework.where(mask, t))


def cast(framework: Framework, source: str, target: str) -> Linear:
    if source == target:
        return IDENTITY
    return Linear(lambda t: framework.cast(t, target), lambda g: framework.cast(g, source))


def reshaped(source: Shape, target: Shape) -> Linear:
    return Linear(lambda t: t.reshape(target), lambda g: g.reshape(source))


def broadcast(framework: Framework, source: Shape, target: Shape) -> Linear:
    added = len(target) - len(source)
    axes = tuple(i for i, n in enumerate(target) if i < added or source[i - added] != n)
    if not axes:
        return IDENTITY

    def transposed(g: Any) -> Any:
        return framework.run("sum", x=g, axis=axes, dtype=dtype_of(g)).reshape(source)

    return Linear(lambda t: framework.broadcast(t, target), transposed)


def gathered(framework: Framework, source: Shape, index: Any, axis: int = 0) -> Linear:
    """`Framework.gather`, whose transpose is an exact scatter."""

    def transposed(g: Any) -> Any:
        if axis == 0 and len(index.shape) == 1:
            return framework.run("sum", x=g, index=index, groups=source[0], dtype=dtype_of(g))
        zeros = framework.zeros(source, dtype_of(g))
        return framework.run("index_add", destination=zeros, index=index, x=g, axis=axis)

    return Linear(lambda t: framework.gather(t, index, axis), transposed)


def picked(framework: Framework, source: Shape, places: Any, row: Shape = ()) -> Linear:
    """The rows at `places`, which count from 1 in row-major order. Place 0 gives a row of zeros."""
    rows = math.prod(source[: len(source) - len(row)])
    count = math.prod(places.shape)
    after_zeros = Linear(
        lambda t: framework.module.concatenate([framework.zeros((1, *row), dtype_of(t)), t]),
        lambda g: g[1:],
    )
    return (
        reshaped(source, (rows, *row))
        >> after_zeros
        >> gathered(framework, (rows + 1, *row), places.reshape((count,)))
        >> reshaped((count, *row), (*places.shape, *row))
    )
