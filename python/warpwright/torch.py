"""Sums, running sums and products as PyTorch operators, with gradients and tangents.

They are registered as `torch.ops.warpwright.*`, and run under `torch.compile`. Their gradients go
through the same library, so they too have the same bits on every run.
"""

from typing import Any

import torch
from torch import Tensor

import warpwright as ww

from . import _dtypes
from ._forward_mode import register_multilinear
from ._matmul import grouped_shape, product_shape

__all__ = ["cumsum", "grouped_matmul", "matmul", "segmented_sum", "sum"]


def _result_dtype(x: Tensor, dtype: torch.dtype | None, scans: bool = False) -> Any:
    usual = _dtypes.usual_result("sum", str(x.dtype).removeprefix("torch."), scans)
    return dtype or getattr(torch, usual)


@torch.library.custom_op("warpwright::sum", mutates_args=())
def sum(x: Tensor, dim: int | None = None, dtype: torch.dtype | None = None) -> Tensor:
    """`warpwright.sum` of all of `x`, or along `dim`."""
    return ww.sum(x.detach(), dim, dtype=dtype)


@sum.register_fake
def _(x: Tensor, dim: int | None = None, dtype: torch.dtype | None = None) -> Tensor:
    shape = [] if dim is None else list(x.shape)
    if dim is not None:
        del shape[dim]
    return x.new_empty(shape, dtype=_result_dtype(x, dtype))


def _keep_for_sum(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, ctx.dim, _ = inputs
    ctx.shape, ctx.dtype = x.shape, x.dtype


def _sum_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    spread = grad if ctx.dim is None else grad.unsqueeze(ctx.dim)
    return spread.to(ctx.dtype).expand(ctx.shape), None, None


sum.register_autograd(_sum_backward, setup_context=_keep_for_sum)


@torch.library.custom_op("warpwright::segmented_sum", mutates_args=())
def segmented_sum(
    x: Tensor, offsets: Tensor, dtype: torch.dtype | None = None, check: bool = True
) -> Tensor:
    """`warpwright.sum` of each segment of the first axis."""
    return ww.sum(x.detach(), offsets=offsets, dtype=dtype, check=check)


@segmented_sum.register_fake
def _(x: Tensor, offsets: Tensor, dtype: torch.dtype | None = None, check: bool = True) -> Tensor:
    return x.new_empty((offsets.shape[0] - 1, *x.shape[1:]), dtype=_result_dtype(x, dtype))


def _keep_for_segmented_sum(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, offsets, *_ = inputs
    ctx.rows, ctx.dtype = x.shape[0], x.dtype
    ctx.save_for_backward(offsets)


def _segmented_sum_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    (offsets,) = ctx.saved_tensors
    rows = torch.arange(ctx.rows, device=grad.device)
    owners = torch.searchsorted(offsets.long().contiguous(), rows, right=True)
    outside = grad.new_zeros((1, *grad.shape[1:]))  # For the rows that are in no segment.
    return torch.cat([outside, grad, outside]).to(ctx.dtype)[owners], None, None, None


segmented_sum.register_autograd(_segmented_sum_backward, setup_context=_keep_for_segmented_sum)


@torch.library.custom_op("warpwright::cumsum", mutates_args=())
def cumsum(
    x: Tensor,
    dim: int = -1,
    offsets: Tensor | None = None,
    exclusive: bool = False,
    dtype: torch.dtype | None = None,
    check: bool = True,
    reverse: bool = False,
) -> Tensor:
    """`warpwright.cumsum` along `dim`, or in each segment of a 1-d `x`."""
    return ww.cumsum(x.detach(), dim, offsets, exclusive, dtype, check=check, reverse=reverse)


@cumsum.register_fake
def _(
    x: Tensor,
    dim: int = -1,
    offsets: Any = None,
    exclusive: Any = False,
    dtype: Any = None,
    *_: Any,
) -> Tensor:
    return x.new_empty(x.shape, dtype=_result_dtype(x, dtype, scans=True))


def _keep_for_cumsum(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, ctx.dim, offsets, ctx.exclusive, _, _, ctx.reverse = inputs
    ctx.dtype = x.dtype
    ctx.save_for_backward(offsets)


def _cumsum_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    (offsets,) = ctx.saved_tensors
    later = cumsum(grad, ctx.dim, offsets, ctx.exclusive, None, False, not ctx.reverse)
    return later.to(ctx.dtype), None, None, None, None, None, None


cumsum.register_autograd(_cumsum_backward, setup_context=_keep_for_cumsum)


@torch.library.custom_op("warpwright::matmul", mutates_args=())
def matmul(
    a: Tensor, b: Tensor, precision: str | None = None, dtype: torch.dtype | None = None
) -> Tensor:
    """`warpwright.matmul`, whose rows do not change with the batch."""
    return ww.matmul(a.detach(), b.detach(), precision, dtype)


@matmul.register_fake
def _(
    a: Tensor, b: Tensor, precision: str | None = None, dtype: torch.dtype | None = None
) -> Tensor:
    return a.new_empty(product_shape("matmul", a.shape, b.shape), dtype=dtype or a.dtype)


def _keep_for_matmul(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    a, b, ctx.precision, _ = inputs
    ctx.save_for_backward(a, b)


def _product_like(left: Tensor, right: Tensor, like: Tensor, precision: str | None) -> Tensor:
    """`left @ right`, summed over the leading axes that `like` was broadcast along."""
    if like.dim() == 2 and left.dim() > 2 and left.shape[:-2] == right.shape[:-2]:
        # One deep product does that sum too.
        return matmul(left.movedim(-2, 0).flatten(1), right.flatten(0, -2), precision)
    total = matmul(left, right, precision)
    while total.dim() > like.dim():
        total = sum(total, 0)
    for axis in range(like.dim() - 2):
        if like.shape[axis] == 1 and total.shape[axis] != 1:
            total = sum(total, axis).unsqueeze(axis)
    return total.to(like.dtype)


def _matmul_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    a, b = ctx.saved_tensors
    left, right, grad = a, b, grad.to(a.dtype)
    if b.dim() == 1:
        right, grad = b.unsqueeze(1), grad.unsqueeze(-1)
    if a.dim() == 1:
        left, grad = a.unsqueeze(0), grad.unsqueeze(-2)
    of_a = of_b = None
    if ctx.needs_input_grad[0]:
        of_a = _product_like(grad, right.mT, left, ctx.precision).reshape(a.shape)
    if ctx.needs_input_grad[1]:
        of_b = _product_like(left.mT, grad, right, ctx.precision).reshape(b.shape)
    return of_a, of_b, None, None


matmul.register_autograd(_matmul_backward, setup_context=_keep_for_matmul)


@torch.library.custom_op("warpwright::grouped_matmul", mutates_args=())
def grouped_matmul(
    a: Tensor, b: Tensor, offsets: Tensor, precision: str | None = None, check: bool = True
) -> Tensor:
    """`warpwright.matmul` with `offsets`, in either of its forms."""
    return ww.matmul(a.detach(), b.detach(), precision, offsets=offsets, check=check)


@grouped_matmul.register_fake
def _(a: Tensor, b: Tensor, offsets: Tensor, *_: Any) -> Tensor:
    return a.new_empty(grouped_shape("matmul", a.shape, b.shape, offsets.shape[0] - 1))


def _keep_for_grouped_matmul(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    *tensors, ctx.precision, _ = inputs
    ctx.save_for_backward(*tensors)


def _grouped_matmul_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    a, b, offsets = ctx.saved_tensors
    others = offsets, ctx.precision, False
    of_a = of_b = None
    if ctx.needs_input_grad[0] and b.dim() == 3:
        of_a = grouped_matmul(grad, b.mT, *others)
    elif ctx.needs_input_grad[0]:
        of_a = grouped_matmul(b, grad.mT, *others).mT
    if ctx.needs_input_grad[1]:
        of_b = grouped_matmul(a.mT, grad, *others)
    return of_a, of_b, None, None, None


grouped_matmul.register_autograd(_grouped_matmul_backward, setup_context=_keep_for_grouped_matmul)

for _operator in sum, segmented_sum, cumsum, matmul, grouped_matmul:
    register_multilinear(_operator)
