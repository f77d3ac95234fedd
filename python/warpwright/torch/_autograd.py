"""Gives autograd each operation's derivative, in both modes and at any level of `torch.func`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from .._operation import Given, Operation, as_list, as_returned
from .._rules import Case, Derivative, Framework, Shaped
from .._rules.framework import dtype_of


@dataclass(slots=True)
class Rule:
    """How one operation is differentiated."""

    operation: Operation
    derivative: Derivative
    framework_on: Callable[[torch.device], Framework]


#: A call's rule, the names of its tensors, and its other arguments.
Call = tuple[Rule, Sequence[str], Given]

_INEXACT = frozenset(
    each
    for each in vars(torch).values()
    if isinstance(each, torch.dtype) and (each.is_floating_point or each.is_complex)
)


def _case(ctx: Any, saved: Sequence[Tensor], given_tensor: Tensor) -> Case:
    """`given_tensor` is any gradient or tangent that the node was given."""
    rule, names, rest = ctx.call
    remaining = iter(saved)
    known = [next(remaining) if kind is None else Shaped(*kind) for kind in ctx.unsaved]
    given = {**rule.operation.defaults, **rest, **dict(zip(names, known, strict=False))}
    results = known[len(names) :] or [Shaped(given_tensor.shape, given_tensor.dtype)]
    return Case(rule.framework_on(given_tensor.device), rule.operation.name, given, results)


def _first(tensors: Sequence[Tensor | None]) -> Any:
    return next((each for each in tensors if each is not None), None)


def _backward(ctx: Any, gradients: Sequence[Tensor | None]) -> tuple[Tensor | None, ...]:
    rule, names, _ = ctx.call
    found: list[Tensor | None] = [None] * (2 + len(names))
    if (first := _first(gradients)) is None:
        return tuple(found)
    derivative, case = rule.derivative, _case(ctx, ctx.saved_tensors, first)
    for i, name in enumerate(names, 2):
        place = derivative.inputs.get(name)
        if ctx.needs_input_grad[i] and place is not None and gradients[place] is not None:
            found[i] = derivative.of(case, name).transposed(gradients[place])
    return tuple(found)


_backward_outside_graph = torch._disable_dynamo(_backward)


class WarpwrightFunction(_SingleLevelFunction):  # type: ignore[misc]
    """A node for one level of autograd, as PyTorch's own operators make."""

    _compiled_autograd_key = staticmethod(torch.autograd.Function._compiled_autograd_key)

    @staticmethod
    def forward(ctx: Any, call: Call, results: tuple[Tensor, ...], *tensors: Tensor) -> Any:
        """Gives the results, which are already made, this node as their origin."""
        rule, names, rest = ctx.call = call
        reads = rule.derivative.reads
        if rest and rest.get("skip_nan"):
            reads = (*reads, "x")
        is_usual = len(results) == 1 and forward_ad._current_level < 0
        # A lone result's shape and dtype are those of its gradient, so they need no record.
        if not is_usual or "result" in reads:
            names, tensors = (*names, *["result"] * len(results)), tensors + results
        # What is not saved may be freed, or changed in place, before the backward pass.
        saved = []
        unsaved: list[tuple[torch.Size, torch.dtype] | None] = []
        for x in tensors:
            if names[len(unsaved)] in reads or x.dtype not in _INEXACT:
                saved.append(x)
                unsaved.append(None)
            else:
                unsaved.append((x.shape, x.dtype))
        ctx.unsaved = unsaved
        if saved:
            ctx.save_for_backward(*saved)
        if is_usual:
            return results[0]
        if forward_ad._current_level >= 0:
            ctx.save_for_forward(*saved)
        ctx.set_materialize_grads(False)
        affected = rule.derivative.inputs.values()
        ctx.mark_non_differentiable(*(x for i, x in enumerate(results) if i not in affected))
        return as_returned(results)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> Any:
        # Compiled autograd runs this node between its graphs, since the rules cannot be compiled.
        is_compiling = torch.compiler.is_dynamo_compiling()
        return (_backward_outside_graph if is_compiling else _backward)(ctx, gradients)

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor | None) -> Any:
        rule, names, _ = ctx.call
        derivative = rule.derivative
        # The outer levels of a nested transform must see these operations, and this level must not.
        with forward_ad._set_fwd_grad_enabled(True):
            case = _case(ctx, [_primal(x) for x in ctx.saved_tensors], _first(tangents))
            totals: list[Any] = [None] * len(case.results)
            for name, tangent in zip(names, tangents[2:], strict=True):
                if tangent is not None and (place := derivative.inputs.get(name)) is not None:
                    term = derivative.of(case, name).apply(tangent.to(case.given[name].dtype))
                    totals[place] = term if totals[place] is None else totals[place] + term
        for place in derivative.inputs.values():
            result = case.results[place]
            if totals[place] is None and result.dtype in _INEXACT:
                totals[place] = case.framework.zeros(result.shape, dtype_of(result))
        return tuple(totals)


def _primal(x: Tensor) -> Tensor:
    return forward_ad.unpack_dual(x).primal if x.dtype in _INEXACT else x


def differentiated(
    rule: Rule | None, arrays: Given, rest: Given, results: list[Tensor]
) -> list[Tensor]:
    """The results of a call, tied to the arrays that they come from."""
    records = torch.is_grad_enabled() and any(each.requires_grad for each in arrays.values())
    if rule is None or not (records or forward_ad._current_level >= 0):
        return results
    call = rule, tuple(arrays), rest
    return as_list(WarpwrightFunction.apply(call, tuple(results), *arrays.values()))


def differentiated_below(
    rule: Rule | None, arrays: Given, rest: Given, redispatch: Callable[[], list[Tensor]]
) -> list[Tensor]:
    """For an operator's kernel, which serves one level of a transform."""
    with torch._C._AutoDispatchBelowAutograd():
        results = redispatch()
    with enable_single_level_autograd_function():
        return differentiated(rule, arrays, rest, results)
