"""What the rules need of a framework, and what they are told of a call."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from .._operation import OPERATIONS, Given, Operation, as_returned

Shape = tuple[int, ...]


class Shaped(NamedTuple):
    """Stands in for an array whose items no rule reads."""

    shape: Shape
    dtype: Any


def dtype_of(x: Any) -> str:
    return str(x.dtype).removeprefix("torch.")


class Framework(ABC):
    #: `torch` or `jax.numpy`, for the functions that they spell alike.
    module: Any

    @abstractmethod
    def results(self, operation: Operation, given: Given) -> list[Any]:
        """Runs an operation where the framework sees it. No input is changed."""

    @abstractmethod
    def gather(self, x: Any, index: Any, axis: int) -> Any:
        """The transpose of `index_add`, with either form of index. Its own gradient is exact."""

    @abstractmethod
    def broadcast(self, x: Any, shape: Shape) -> Any: ...

    @abstractmethod
    def moved(self, x: Any, source: int | Shape, target: int | Shape) -> Any:
        """NumPy's `moveaxis`."""

    @abstractmethod
    def cast(self, x: Any, dtype: str) -> Any: ...

    @abstractmethod
    def constant(self, values: Sequence[float], dtype: str) -> Any: ...

    @abstractmethod
    def zeros(self, shape: Shape, dtype: str) -> Any: ...

    @abstractmethod
    def arange(self, count: int) -> Any:
        """As int64."""

    def run(self, name: str, **given: Any) -> Any:
        """One of the library's functions. The differentiated call has checked the indices."""
        operation = OPERATIONS[name]
        if "check" in operation.defaults:
            given["check"] = False
        return as_returned(self.results(operation, given))

    def where(self, mask: Any, x: Any, other: Any = 0) -> Any:
        return self.module.where(mask, x, other)

    def joint_shape(self, first: Shape, last: Shape) -> Shape:
        """The shape that two broadcast to. PyTorch takes long to find even that they are equal."""
        is_known = all(type(n) is int for n in (*first, *last)) and first == last
        return tuple(first if is_known else self.module.broadcast_shapes(first, last))

    def places(self, shape: Shape) -> Any:
        """Each item's place in row-major order, counted from 1 so that 0 can stand for none."""
        return (self.arange(math.prod(shape)) + 1).reshape(shape)


class Case(NamedTuple):
    """One call."""

    framework: Framework
    name: str
    #: Every parameter's value.
    given: Given
    results: Sequence[Any]

    def some(self, *names: str) -> Given:
        """Those of the named arguments that the operation has."""
        return {name: self.given[name] for name in names if name in self.given}
