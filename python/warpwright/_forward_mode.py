"""Forward-mode derivatives for custom operators, whose tangents PyTorch would silently drop."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._library.autograd import make_autograd_impl
from torch.autograd import forward_ad

_REGISTRATIONS = torch.library.Library("warpwright", "IMPL")


def register_multilinear(operator: Any) -> None:
    """Gives tangents to an operator that is linear in each of its float tensors."""
    overload = operator._opoverload
    with_backward: Callable[..., Any] = make_autograd_impl(overload, operator)

    def with_tangent(keys: Any, *arguments: Any) -> Any:
        if forward_ad._current_level < 0:
            return with_backward(keys, *arguments)
        primals, tangents = zip(*map(_unpacked, arguments), strict=True)
        if all(tangent is None for tangent in tangents):
            return with_backward(keys, *arguments)

        # The backward pass keeps the tensors with their tangents, so it can be differentiated too.
        records = torch.is_grad_enabled() and torch._C._any_requires_grad(*arguments)
        with forward_ad._set_fwd_grad_enabled(not records):
            result = with_backward(keys, *arguments)
        terms = [
            overload(*_replaced(primals, place, tangent.to(primals[place].dtype)))
            for place, tangent in enumerate(tangents)
            if tangent is not None
        ]
        return forward_ad.make_dual(result, sum(terms[1:], terms[0]))

    for key in "AutogradCPU", "AutogradCUDA":
        _REGISTRATIONS.impl(overload, with_tangent, key, with_keyset=True)


def _unpacked(argument: Any) -> tuple[Any, Any]:
    if isinstance(argument, torch.Tensor) and argument.is_floating_point():
        primal, tangent = forward_ad.unpack_dual(argument)
        return primal, tangent
    return argument, None


def _replaced(values: Sequence[Any], place: int, value: Any) -> tuple[Any, ...]:
    return (*values[:place], value, *values[place + 1 :])
