"""What PyTorch and JAX are told of each public function, and how a call finds its way to them."""

import functools
import inspect
import json
import numbers
import operator
import sys
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, TypeVar, cast

from . import _core, _dtypes
from ._call import wait
from ._libraries import Library, known_library
from ._libraries.sketch import Sketch, Sketching

F = TypeVar("F", bound=Callable[..., Any])

#: A call's arguments by name.
Given = dict[str, Any]

# A parameter has one meaning in every function that has it.
_ARRAYS = (
    "a", "b", "bias", "bins", "c", "count", "destination", "index", "keys", "mask", "offsets",
    "state", "table", "table_count", "take", "top_k", "top_p", "u", "values", "weights", "where",
    "x",
)  # fmt: skip
_ARRAYS_OR_NUMBERS = ("bins", "top_k", "top_p")
#: Lengths of a result's axes, which a compiler may leave open.
_EXTENTS = ("groups", "k", "size")
_IN_PLACE = {"accumulate": "state", "gemm": "c", "index_add": "destination"}


class Operation:
    """A function as the frameworks see it: from arrays, extents and options to new arrays."""

    def __init__(self, function: Callable[..., Any], is_native: bool = False) -> None:
        #: The function as it is written in Python, which takes any call.
        self.general = function
        self.name = function.__name__
        #: The function is written in a framework's own operations, so it takes any of its arrays.
        self.is_native = is_native
        self.signature = inspect.signature(function)
        parameters = self.signature.parameters
        self.positional = [n for n, p in parameters.items() if p.kind is not p.KEYWORD_ONLY]
        self.names = set(parameters)
        self.required = {n for n, p in parameters.items() if p.default is p.empty}
        self.defaults = {n: p.default for n, p in parameters.items() if n not in self.required}
        self.arrays = [name for name in parameters if name in _ARRAYS]
        self.extents = [name for name in parameters if name in _EXTENTS]
        #: The array that the function writes into and returns. The operation returns a new one.
        self.changes = _IN_PLACE.get(self.name)
        # The bindings call these two.
        self.known_dtype, self.wait = _dtypes.known, functools.partial(wait, self.name)
        #: `attempt` does a plain call, with its gradient, or returns None for any other call.
        #: `function` does any call, and is for arrays that no framework is watching.
        self.attempt, self.function = _core.entries_of(self)

    def bound(self, arguments: Sequence[Any], keywords: Given) -> Given:
        given = dict(zip(self.positional, arguments, strict=False), **keywords)
        is_well_formed = len(given) == len(arguments) + len(keywords) and (
            self.required <= given.keys() <= self.names
        )
        if not is_well_formed:  # `bind` is slow, but has Python's usual words for the fault.
            try:
                self.signature.bind(*arguments, **keywords)
            except TypeError as error:
                raise TypeError(f"{self.name}: {error}") from None
        return given

    def has_output(self, given: Given) -> bool:
        return given.get("out") is not None or given.get("count_out") is not None

    def split(self, given: Given) -> tuple[Given, Given]:
        """The arrays that are given, which may still be lists or numbers, and the rest."""
        arrays, rest = {}, {}
        for name, value in given.items():
            is_number = name in _ARRAYS_OR_NUMBERS and _is_number(value)
            if name in self.arrays and value is not None and not is_number:
                arrays[name] = value
            elif name in self.required or value is not self.defaults[name]:
                rest[name] = value
        return arrays, rest

    def encoded(self, options: Given) -> str:
        """Options as text, which a framework can hash, compare and store in a graph."""
        if options.get("dtype") is not None:
            options = {**options, "dtype": _dtypes.name_of(self.name, options["dtype"])}
        try:
            return json.dumps(options, default=_plain, sort_keys=True)
        except TypeError as error:
            raise TypeError(f"{self.name}: an option is not a known number: {error}") from None

    def results(self, given: Given) -> list[Any]:
        return as_list(self.function(**given))

    def sketched(self, library: Sketching, arrays: Given, rest: Given) -> list[Sketch]:
        """The results of a call on a framework's arrays, as sketches."""
        sketches = {
            name: library.sketch(x.shape, str(x.dtype).removeprefix("torch."), x)
            for name, x in arrays.items()
        }
        return self.results({**rest, **sketches})


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) or type(value).__name__ in ("SymInt", "SymFloat")


def _plain(value: Any) -> Any:
    """Python's own value for a scalar, a small array, or one of PyTorch's symbols."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return operator.index(value) if hasattr(value, "__index__") else float(value)


@functools.lru_cache(maxsize=1024)
def decoded(options: str) -> Given:
    """The inverse of `Operation.encoded`. The caller must not change the result."""
    loaded = json.loads(options)
    return {name: tuple(each) if type(each) is list else each for name, each in loaded.items()}


def as_returned(results: Sequence[Any]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)


def as_list(returned: Any) -> list[Any]:
    """The inverse of `as_returned`."""
    return list(returned) if isinstance(returned, tuple) else [returned]


OPERATIONS: dict[str, Operation] = {}


class _Frameworks(dict[type, Library | None]):
    """For each class of argument, its library if that has transforms."""

    def __missing__(self, kind: type) -> Library | None:
        library = known_library(kind)
        traces = library is not None and type(library).is_traced is not Library.is_traced
        self[kind] = library if traces else None
        return self[kind]


_FRAMEWORKS = _Frameworks()


def operation(function: F) -> F:
    """Hands a call to PyTorch or JAX whenever it would differentiate, batch or compile it."""
    described = OPERATIONS[function.__name__] = Operation(function)
    name, changes, attempt = described.name, described.changes is not None, described.attempt

    def call(*arguments: Any, **keywords: Any) -> Any:
        if "torch._dynamo" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling():
            from .torch._dynamo import call_in_graph

            return call_in_graph(name, arguments, keywords)
        result = attempt(*arguments, **keywords) if keywords else attempt(*arguments)
        if result is not None:
            return result
        for each in (*arguments, *keywords.values()) if keywords else arguments:
            library = _FRAMEWORKS[type(each)]
            if library is not None and (
                library.is_traced(each) or (changes and library.is_immutable)
            ):
                given = described.bound(arguments, keywords)
                if described.has_output(given):
                    break
                return library.trace(described, given)
        return function(*arguments, **keywords)

    # `torch.compile` limits the programs that it keeps for one code object.
    own = cast(FunctionType, call)
    own.__code__ = own.__code__.replace(co_name=name)
    return cast(F, functools.wraps(function)(call))
