"""Every function as a PyTorch operator, `torch.ops.warpwright.<name>.any`.

An operator takes the function's arrays, the extents that a compiler may leave open, and the other
options as text. It returns a list of new tensors.
"""

import numbers
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .._libraries import library_of
from .._libraries.sketch import Sketching
from .._libraries.torch import Arrays
from .._operation import OPERATIONS, Given, Operation, as_list, as_returned, decoded
from .._rules import DERIVATIVES, Framework, batched
from .._rules.framework import Shape
from ._autocast import autocast
from ._autograd import Rule, WarpwrightFunction, differentiated, differentiated_below

LIBRARY = torch.library.Library("warpwright", "DEF")


def gather(x: Tensor, index: Tensor, axis: int) -> Tensor:
    found = x.index_select(axis, index.long()) if index.dim() == 1 else x.gather(axis, index.long())
    return found.contiguous()


_GATHER = Operation(gather, is_native=True)
_TENSORS = library_of(Tensor())
assert isinstance(_TENSORS, Arrays)
_needs_dispatcher = _TENSORS.needs_dispatcher


class _Torch(Framework):
    module = torch

    def __init__(self, device: torch.device) -> None:
        self.device = device

    def results(self, operation: Operation, given: Given) -> list[Tensor]:
        if operation.changes is None and (plain := operation.attempt(**given)) is not None:
            return as_list(plain)
        arrays, rest = operation.split(given)
        for name, each in arrays.items():
            if not isinstance(each, Tensor):
                arrays[name] = self._as_tensor(each)
        if any(map(_needs_dispatcher, arrays.values())):
            extents = [_extent(rest.pop(name, None)) for name in operation.extents]
            tensors = [arrays.get(name) for name in operation.arrays]
            return list(_OVERLOADS[operation.name](*tensors, *extents, operation.encoded(rest)))
        # The dispatcher would take longer than a small call does.
        results = _run(operation, arrays, rest)
        return differentiated(_RULES.get(operation.name), arrays, rest, results)

    def gather(self, x: Tensor, index: Tensor, axis: int) -> Tensor:
        given = {"x": x, "index": index, "axis": axis}
        return self.results(_GATHER, given)[0] if x.requires_grad else gather(x, index, axis)

    def broadcast(self, x: Tensor, shape: Shape) -> Tensor:
        return x.expand(shape)

    def moved(self, x: Tensor, source: int | Shape, target: int | Shape) -> Tensor:
        return x.movedim(source, target)

    def cast(self, x: Tensor, dtype: str) -> Tensor:
        kind = getattr(torch, dtype)
        return x if x.dtype is kind else x.to(kind)

    def constant(self, values: Sequence[float], dtype: str) -> Tensor:
        # A copy from the host could not be captured in a graph.
        kind = getattr(torch, dtype)
        numbers = [torch.full((1,), each, dtype=kind, device=self.device) for each in values]
        return torch.cat([self.zeros((0,), dtype), *numbers])

    def zeros(self, shape: Shape, dtype: str) -> Tensor:
        return torch.zeros(shape, dtype=getattr(torch, dtype), device=self.device)

    def arange(self, count: int) -> Tensor:
        return torch.arange(count, device=self.device)

    def _as_tensor(self, x: Any) -> Tensor:
        """Python's floats count as float64, as they do outside any transform."""
        if isinstance(x, numbers.Real | torch.SymInt | torch.SymFloat) and not hasattr(x, "dtype"):
            kind = torch.float64 if isinstance(x, float | torch.SymFloat) else None
            return torch.full((), x, dtype=kind, device=self.device)
        tensor = torch.as_tensor(x, device=self.device)
        if tensor.is_floating_point() and not hasattr(x, "dtype"):
            kind = torch.float64 if tensor.numel() else torch.int64
            return torch.as_tensor(x, dtype=kind, device=self.device)
        return tensor


def _extent(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _framework_of(given: Given) -> _Torch:
    for each in given.values():
        if isinstance(each, Tensor):
            return _Torch(each.device)
    raise TypeError("no argument is a tensor")


def call(operation: Operation, given: Given) -> Any:
    """A call of a public function."""
    framework = _framework_of(given)
    has_autocast = torch._C._is_any_autocast_enabled()
    cast = autocast(operation, given, framework.device.type) if has_autocast else given
    results = framework.results(operation, cast)
    if operation.changes is not None:
        return given[operation.changes].copy_(results[0])
    return as_returned(results)


def _run(operation: Operation, arrays: Given, rest: Given) -> list[Tensor]:
    if torch.is_grad_enabled() or forward_ad._current_level >= 0:
        arrays = {name: each.detach() for name, each in arrays.items()}
    if operation.changes is not None:
        changed = arrays[operation.changes]
        arrays[operation.changes] = changed.clone(memory_format=torch.contiguous_format)
    results = operation.results({**rest, **arrays})
    # An operator's result must not be an input, as a histogram's edges may be, nor a view.
    if "bins" in arrays:
        results[-1] = results[-1].clone()
    return [each.detach() for each in results] if "size" in operation.extents else results


class _Faking(Sketching):
    def is_symbol(self, extent: Any) -> bool:
        return isinstance(extent, torch.SymInt)

    def integer_in(self, x: Any) -> int:
        size: int = torch.library.get_ctx().new_dynamic_size()
        return size


def _fake(operation: Operation, arrays: Given, rest: Given) -> list[Tensor]:
    if operation.is_native:
        return operation.results({**rest, **arrays})
    like = next(iter(arrays.values()))
    return [
        like.new_empty(each.shape, dtype=getattr(torch, each.dtype))
        for each in operation.sketched(_Faking(), arrays, rest)
    ]


def _unpacked(operation: Operation, arguments: Sequence[Any]) -> tuple[Given, Given]:
    """The arrays and the rest, from an operator's arguments."""
    named = zip([*operation.arrays, *operation.extents], arguments, strict=False)
    given = {name: each for name, each in named if each is not None}
    arrays = {name: given.pop(name) for name in operation.arrays if name in given}
    return arrays, {**decoded(arguments[-1]), **given}


def _batch(
    operation: Operation, info: Any, axes: Sequence[int | None], *arguments: Any
) -> tuple[list[Tensor], list[int]]:
    arrays, rest = _unpacked(operation, arguments)
    varying = {
        name: arrays[name].movedim(axis, 0)
        for name, axis in zip(operation.arrays, axes, strict=False)
        if axis is not None
    }
    framework, given = _framework_of(arrays), {**rest, **arrays}
    results = batched(framework, operation, {**given, **varying}, varying.keys(), info.batch_size)
    if results is None:
        members = [
            framework.results(operation, {**given, **{name: x[i] for name, x in varying.items()}})
            for i in range(info.batch_size)
        ]
        results = [torch.stack(each) for each in zip(*members, strict=True)]
    return results, [0] * len(results)


def _define(operation: Operation) -> Any:
    name = f"{operation.name}.any"
    parameters = [
        *(f"Tensor? {each}" for each in operation.arrays),
        *(f"SymInt? {each}" for each in operation.extents),
    ]
    LIBRARY.define(
        f"{name}({', '.join(parameters)}, str options) -> Tensor[]",
        tags=(torch.Tag.pt2_compliant_tag,),
    )
    overload = getattr(torch.ops.warpwright, operation.name).any

    @torch._disable_dynamo
    def run(*arguments: Any) -> list[Tensor]:
        return _run(operation, *_unpacked(operation, arguments))

    @torch._disable_dynamo
    def with_derivatives(keys: Any, *arguments: Any) -> list[Tensor]:
        arrays, rest = _unpacked(operation, arguments)
        below = partial(overload.redispatch, keys & torch._C._after_autograd_keyset, *arguments)
        return differentiated_below(_RULES.get(operation.name), arrays, rest, below)

    def fake(*arguments: Any) -> list[Tensor]:
        return _fake(operation, *_unpacked(operation, arguments))

    LIBRARY.impl(name, run, "CompositeExplicitAutograd")
    LIBRARY.impl(name, with_derivatives, "Autograd", with_keyset=True)
    torch.library.register_fake(overload, fake, lib=LIBRARY)
    torch.library.register_vmap(overload, partial(_batch, operation), lib=LIBRARY)
    return overload


def tie_for(operation: Operation) -> tuple[Any, Rule | None]:
    """What the bindings need to tie a plain call's results to its inputs."""
    return WarpwrightFunction.apply, _RULES.get(operation.name)


_ALL = {each.name: each for each in (*OPERATIONS.values(), _GATHER)}
_RULES = {n: Rule(each, DERIVATIVES[n], _Torch) for n, each in _ALL.items() if n in DERIVATIVES}
_OVERLOADS = {name: _define(each) for name, each in _ALL.items()}
