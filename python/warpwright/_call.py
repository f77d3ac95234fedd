"""One call's arrays: where they are, whose stream and allocator serve them, and who must wait."""

import numbers
import operator
from collections.abc import Callable, Sequence
from typing import Any

from ._core import Array, Context
from ._libraries import Copied, Library, library_of
from ._libraries.sketch import Sketching
from ._views import addresses, is_contiguous, overlap, regrouped

#: What the C++ library calls the functions that have other names here.
_CPP_NAMES = ("scan", "gemm", "sort", "max", "segmented_", "zero_")


def _place(device: int) -> str:
    return "the CPU" if device < 0 else f"GPU {device}"


def wait(operation: str, context: Context) -> None:
    """Waits for a GPU's stream, and raises if it has met bad indices."""
    try:
        context.synchronize()
    except ValueError as error:
        cause = str(error).rpartition(": ")[2].rpartition(" had ")[2]
        raise ValueError(
            f"{operation}: {cause}, here or in an earlier call with check=False or in a graph"
        ) from None


class Call:
    """The first array, `lead`, chooses the device, the stream and the kind of the results."""

    __slots__ = (
        "checks", "context", "copied", "device", "lead", "library", "operation", "source", "stream",
        "waits", "written",
    )  # fmt: skip

    def __init__(self, operation: str, name: str, source: Any) -> None:
        self.operation = operation
        self.source = source
        # The library cannot see the inputs of which it is given copies, so `run` looks after those.
        self.copied: list[tuple[str, range]] = []
        self.written: list[tuple[str, Array]] = []
        self.library = library = library_of(source)
        self.lead = self._view(library, name, source, False, None)
        self.device = device = self.lead.device
        self.checks = False
        self.waits = device >= 0 and not library.shares_stream
        if device < 0:
            self.stream = 0
            self.context = Context.cpu()
        else:
            self.stream = library.stream(device)
            self.context = Context.cuda(device, self.stream, library.allocator(source))

    def refuse(self, cause: str) -> ValueError:
        return ValueError(f"{self.operation}: {cause}")

    def whole(self, name: str, value: Any) -> int:
        """An argument that must be an integer."""
        try:
            return operator.index(value)
        except TypeError:
            raise TypeError(
                f"{self.operation}: {name} is {value!r}; it must be an integer"
            ) from None

    def extent(self, name: str, value: Any) -> int:
        """An argument that gives the length of a result's axis."""
        extent: int = value
        if not self.library.is_symbol(value):
            extent = self.whole(name, value)
            if not 0 <= extent < 1 << 63:
                raise self.refuse(f"{name} is {extent}; it must be from 0 to 2**63 - 1")
        return extent

    def run(self, function: Callable[..., None], *arguments: object) -> None:
        """Calls the library on this call's context. Errors name the user's function."""
        if isinstance(self.library, Sketching):
            return self.library.record(self.operation, function, arguments)
        for input_name, original in self.copied:
            for name, array in self.written:
                if overlap(original, addresses(array)):
                    raise self.refuse(f"{name} overlaps {input_name}")
        try:
            function(self.context, *arguments)
        except (ValueError, TypeError, MemoryError) as error:
            if type(error) not in (ValueError, TypeError, MemoryError):  # An allocator's own.
                raise
            title, _, cause = str(error).partition(": ")
            named = title == self.operation or title.startswith(_CPP_NAMES)
            raise type(error)(f"{self.operation}: {cause if named else error}") from None

    def take(self, name: str, source: Any, writable: bool = False) -> Array:
        """Another of the caller's arrays."""
        library = library_of(source)
        own = type(library) is type(self.library)
        array = self._view(library, name, source, writable, None if own else self.stream)
        if array.device != self.device:
            raise self.refuse(
                f"{name} is on {_place(array.device)}, and the input on {_place(self.device)}"
            )
        if not own and self.device >= 0:
            self.waits = True
        if self.waits and self.context.capturing():
            raise self.refuse(f"under graph capture, {name} must be of the input's own library")
        if writable:
            library.note_write(source)
            self.written.append((name, array))
        return array

    def view(self, name: str, source: Any) -> Array:
        """A caller's array that may be on any device."""
        return self._view(library_of(source), name, source, False, None)

    def converted(self, name: str, source: Any, view: Array, dtype: str) -> Array:
        """A copy in another dtype of a caller's array, which has that view."""
        self.check_can_copy(f"{name} must be {dtype}")
        self.copied.append((name, addresses(view)))
        return self.take(name, library_of(source).converted(source, dtype, source))

    def from_host(self, name: str, values: Any, dtype: str) -> Array:
        """A number or a list, as an array on this call's device."""
        self.check_can_wait(f"{name} must be an array")
        return self.take(name, self.library.converted(values, dtype, self.source))

    def outs(self, out: Any, *results: str) -> Sequence[Any]:
        """A caller's array for each of several results, or None for each."""
        if out is None:
            return (None,) * len(results)
        if not isinstance(out, tuple | list) or len(out) != len(results):
            number = "a pair of" if len(results) == 2 else len(results)
            listed = f"{', '.join(results[:-1])} and {results[-1]}"
            raise TypeError(f"{self.operation}: out must be {number} arrays, for {listed}")
        return out

    def output(
        self, shape: tuple[int, ...], dtype: str, out: Any, name: str = "out", zeroed: bool = False
    ) -> tuple[Any, Array]:
        """The array to return and its view: `out` if it is exactly right, or else a new one."""
        if out is None:
            out = self.library.empty(shape, dtype, self.source, self.device)
            if zeroed:
                library_of(out).clear(out)
            return out, self._view(library_of(out), name, out, False, None)
        array = self.take(name, out, writable=True)
        if array.shape != shape:
            raise self.refuse(f"{name} has shape {array.shape}; it must have {shape}")
        if array.dtype != dtype:
            raise TypeError(f"{self.operation}: {name} is {array.dtype}; the result is {dtype}")
        return out, array

    def ddof(self, value: float) -> int:
        """NumPy and PyTorch take a float too."""
        if type(value) is int:
            return value
        is_whole = isinstance(value, numbers.Real) and float(value).is_integer()
        return int(value) if is_whole else self.whole("ddof", value)

    def axis(self, axis: int, rank: int | None = None) -> int:
        rank = len(self.lead.shape) if rank is None else rank
        axis = self.whole("axis", axis)
        if not -rank <= axis < rank:
            axes = "1 axis" if rank == 1 else f"{rank} axes"
            raise self.refuse(f"axis is {axis}, and the input has {axes}")
        return axis % rank

    def offsets(self, source: Any, axis: int | None, check: bool, rank: int | None = None) -> Array:
        """Offsets into an input of that rank, by default the first array's."""
        if (len(self.lead.shape) if rank is None else rank) == 0:
            raise self.refuse("the input has no axis for offsets to cut")
        if axis is not None and self.axis(axis, rank) != 0:
            raise self.refuse(f"offsets cut the first axis, and axis is {axis}")
        return self.indices("offsets", source, check)

    def indices(self, name: str, source: Any, check: bool) -> Array:
        """Offsets or indices as the library takes them: contiguous int32 or int64."""
        are_offsets = name == "offsets"
        self.checks = check and self.device >= 0
        if isinstance(source, list | tuple | range):
            self.check_can_copy(f"{name} must be an array")
            each_name = "an offset" if are_offsets else "an index"
            source = self.library.integers(
                [self.whole(each_name, each) for each in source], self.source
            )
        array = self.take(name, source)
        if are_offsets and (len(array.shape) != 1 or array.shape == (0,)):
            raise self.refuse("offsets must have one axis, one longer than the segments")
        if len(array.shape) != 1:
            raise self.refuse(f"{name} must have one axis")
        if "int" not in array.dtype:
            kind = (
                f"are {array.dtype}; they must be"
                if are_offsets
                else f"is {array.dtype}; it must hold"
            )
            raise TypeError(f"{self.operation}: {name} {kind} integers")
        if array.dtype in ("int32", "int64") and array.strides == (1,):
            return array
        self.check_can_copy(f"{name} must be contiguous int32 or int64")
        self.copied.append((name, addresses(array)))
        return self.take(name, library_of(source).integers(source, source))

    def index(self, source: Any, check: bool) -> Array:
        """The numbers of groups, which the library takes in any integer dtype and any strides."""
        self.checks = check and self.device >= 0
        if isinstance(source, list | tuple | range):
            self.check_can_copy("index must be an array")
            source = self.library.integers(self._wholes(source), self.source)
        array = self.take("index", source)
        if "int" not in array.dtype:
            raise TypeError(f"{self.operation}: index is {array.dtype}; it must hold integers")
        return array

    def mask(self, name: str, source: Any) -> Array:
        """Bools on this call's device, to which Python's own bools and lists are copied."""
        must_move = isinstance(source, bool | list | tuple) and self.device >= 0
        array = self.view(name, source) if must_move else self.take(name, source)
        if array.dtype != "bool":
            raise TypeError(f"{self.operation}: {name} is {array.dtype}; it must be bool")
        if not must_move:
            return array
        self.check_can_copy(f"{name} must be an array")
        return self.take(name, self.library.integers(source, self.source) != 0)

    def contiguous(self) -> Array:
        """The input in row-major order with no gaps. Only if it is not, it is copied."""
        return self.lead if is_contiguous(self.lead) else self._dense(range(len(self.lead.shape)))

    def grouped(self, groups: Sequence[Sequence[int]]) -> Array:
        """The input with each group of axes made one. Only if no strides say that, it is copied."""
        view = regrouped(self.lead, groups)
        if view is not None:
            return view
        order = [axis for group in groups for axis in group]
        copy = self._dense(order)
        view = regrouped(copy, [[order.index(axis) for axis in group] for group in groups])
        assert view is not None
        return view

    def finish(self) -> None:
        """Waits if another library will use the memory next, or to learn of bad indices."""
        if self.waits or (self.checks and not self.context.capturing()):
            wait(self.operation, self.context)

    def check_can_copy(self, need: str) -> None:
        if not self.library.keeps_captured_memory and self.context.capturing():
            raise self.refuse(f"under this library's graph capture, {need}")

    def check_can_wait(self, need: str) -> None:
        if isinstance(self.library, Sketching) and not self.library.can_wait:
            raise self.refuse(f"under jit, grad or vmap, {need}")
        if self.context.capturing():
            raise self.refuse(f"under graph capture, {need}")

    def _wholes(self, values: Any) -> Any:
        if isinstance(values, list | tuple | range):
            return [self._wholes(each) for each in values]
        return self.whole("an index", values)

    def _dense(self, order: Sequence[int]) -> Array:
        self.check_can_copy("the input must be contiguous")
        self.copied.append(("the input", addresses(self.lead)))
        return self.take("the input", self.library.dense(self.source, order))

    def _view(
        self, library: Library, name: str, source: Any, writable: bool, stream: int | None
    ) -> Array:
        try:
            view = library.view(source, writable, stream)
        except (TypeError, ValueError, BufferError) as error:
            kind = ValueError if isinstance(error, ValueError) else TypeError
            raise kind(f"{self.operation}: {name} cannot be used: {error}") from None
        if isinstance(view, Copied):
            self.copied.append((name, view.original))
            return view.copy
        return view
