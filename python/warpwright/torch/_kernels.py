"""PyTorch's operators, with their own arguments and dtypes, in terms of our functions.

A kernel declines a call by raising TypeError or ValueError before it has written anything.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from .._operation import OPERATIONS

Kernel = Callable[..., Any]
Dims = Sequence[int] | None

#: The functions themselves, since no transform acts below the dispatcher's last key.
_ww = SimpleNamespace(**{name: each.function for name, each in OPERATIONS.items()})

#: PyTorch's number for a loss's `reduction="none"`.
_UNREDUCED = 0


class NeedsNoChange(Exception):
    """PyTorch's own kernel has only one possible answer, as it has for a sum of integers."""


def _check_rounds(x: Tensor, dtype: torch.dtype | None = None) -> None:
    kind = dtype or x.dtype
    if not ((kind.is_floating_point or kind.is_complex) and x.ndim and x.numel()):
        raise NeedsNoChange


def _require(condition: bool, cause: str) -> None:
    if not condition:
        raise ValueError(cause)


# Products


def _precision(a: Tensor) -> str | None:
    is_eligible = a.dtype is torch.float32 and a.is_cuda
    return "tf32" if is_eligible and torch.backends.cuda.matmul.fp32_precision == "tf32" else None


def _check_operands(ranks: tuple[int, int], a: Tensor, b: Tensor) -> None:
    _check_rounds(a)
    if (a.ndim, b.ndim) != ranks or (ranks[0] == 3 and a.size(0) != b.size(0)):
        raise ValueError("the shapes differ")


def _product(ranks: tuple[int, int], a: Tensor, b: Tensor, out: Tensor | None = None) -> Tensor:
    _check_operands(ranks, a, b)
    return _ww.matmul(a, b, _precision(a), None, out)


def _added_product(
    ranks: tuple[int, int],
    c: Tensor,
    a: Tensor,
    b: Tensor,
    *,
    beta: Any = 1,
    alpha: Any = 1,
    out: Tensor | None = None,
) -> Tensor:
    _check_operands(ranks, a, b)
    _require(c.dtype == a.dtype, "the dtypes differ")
    if alpha == beta == 1 and ranks[1] > 1 and c.shape == (b.size(-1),):
        return _ww.matmul(a, b, _precision(a), None, out, bias=c)
    shape = (*a.shape[:-1], *(b.shape[-1:] if ranks[1] > 1 else ()))
    result = c
    if c.shape != shape or out is not c:
        added, result = c.expand(shape), a.new_empty(shape)
        if beta != 0:
            result.copy_(added)
    return _ww.gemm(a, b, result, alpha, beta, precision=_precision(a))


def _grouped_product(
    a: Tensor, b: Tensor, ends: Tensor | None = None, bias: Any = None, dtype: Any = None
) -> Tensor:
    _require(bias is None and (ends is None) == (a.dim() == 3), "the groups cut the columns")
    if ends is None:
        _check_operands((3, 3), a, b)
    offsets = None if ends is None else torch.nn.functional.pad(ends, (1, 0))
    return _ww.matmul(a, b, _precision(a), dtype, offsets=offsets, check=False)


# Reductions and scans


def _items(x: Tensor, dtype: torch.dtype | None) -> Tensor:
    """PyTorch converts the items to `dtype` first. A wider float changes none of their values."""
    _check_rounds(x, dtype)
    if dtype is None or dtype == x.dtype:
        return x
    is_wider = x.is_floating_point() and dtype.is_floating_point and dtype.itemsize > x.itemsize
    return x if is_wider else x.to(dtype)


def _reduce(
    function: Kernel,
    x: Tensor,
    dims: Dims = None,
    keepdim: bool = False,
    *,
    dtype: Any = None,
    **more: Any,
) -> Tensor:
    axis = None if not dims else dims[0] if len(dims) == 1 else tuple(dims)
    return function(_items(x, dtype), axis, None, dtype or x.dtype, keepdims=keepdim, **more)


def _deviation(
    function: Kernel, x: Tensor, dims: Dims = None, *, correction: Any = None, keepdim: bool = False
) -> Tensor:
    ddof = 1 if correction is None else correction
    result = _reduce(function, x, dims, keepdim, ddof=ddof)
    _require(x.numel() > ddof * result.numel(), "there are no degrees of freedom")
    return result


def _deviation_and_mean(function: Kernel, x: Tensor, dims: Dims = None, **options: Any) -> Any:
    deviation = _deviation(function, x, dims, **options)
    return deviation, _reduce(_ww.mean, x, dims, options.get("keepdim", False))


def _norm(
    x: Tensor, order: Any = 2, dims: Dims = None, keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    _check_rounds(x)
    if order in (0, math.inf, -math.inf):
        raise NeedsNoChange
    _require(order in (1, 2), "the order is neither 1 nor 2")
    _require(x.is_floating_point() and _items(x, dtype) is x, "the items are not real floats")
    function, items = (_ww.norm, x) if order == 2 else (_ww.sum, x.abs())
    return _reduce(function, items, dims, keepdim, dtype=dtype)


def _logsumexp(x: Tensor, dims: Sequence[int], keepdim: bool = False) -> Tensor:
    items = x if x.is_floating_point() or x.is_complex() else x.to(torch.get_default_dtype())
    return _reduce(_ww.logsumexp, items, dims, keepdim)


def _cumsum(x: Tensor, dim: int, *, dtype: Any = None) -> Tensor:
    _check_rounds(x, dtype)
    return _ww.cumsum(x.to(dtype or x.dtype), dim)


def _softmax(function: Kernel, x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    _check_rounds(x)
    return function(x, dim, None, torch.float32 if half_to_float else None)


def _softmax_backward(gradient: Tensor, result: Tensor, dim: int, dtype: torch.dtype) -> Tensor:
    """`(gradient - mean) * result`, where the mean is weighted by the result."""
    _check_rounds(result)
    mean = _ww.dot(gradient, result, dim, keepdims=True)
    found = result.new_empty(result.shape, dtype=dtype)
    if mean.dtype == result.dtype == dtype:
        # With no threshold, the Huber loss's gradient is that very formula, in one pass.
        formula = torch.ops.aten.huber_loss_backward.out
        return formula(result, gradient, mean, _UNREDUCED, math.inf, grad_input=found)
    return torch.mul(gradient - mean, result, out=found)


def _log_softmax_backward(gradient: Tensor, result: Tensor, dim: int, dtype: torch.dtype) -> Tensor:
    _check_rounds(result)
    total = _ww.sum(gradient, dim, keepdims=True)
    shares = result.to(total.dtype).exp()
    is_reusable = shares.dtype == dtype and shares.is_contiguous()
    found = shares if is_reusable else result.new_empty(result.shape, dtype=dtype)
    if shares.is_cuda:
        return torch.addcmul(gradient, shares, total, value=-1, out=found)
    # On a CPU, whether `addcmul` fuses its product may depend on an item's place in the batch.
    return torch.sub(gradient, shares.mul_(total), out=found)


# Scatters


def _check_index(index: Tensor, end: int, may_be_negative: bool = False) -> None:
    """On a GPU a bad index stops the device, as it does in PyTorch's kernels, with no wait."""
    _require(index.dtype in (torch.int32, torch.int64), "an index is not int32 or int64")
    if index.numel() == 0:
        raise NeedsNoChange
    if not (may_be_negative or index.is_cuda):
        return  # Our own call refuses a bad index on the CPU.
    # To read one byte by way of the index checks the index in a single kernel.
    byte, places = index.new_empty(1, dtype=torch.uint8).expand(end), index.reshape(-1)
    try:
        byte[places] if may_be_negative else byte.gather(0, places)
    except IndexError:
        raise ValueError("an index is out of bounds") from None


def _index_add_(x: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Any = 1) -> Tensor:
    _check_rounds(x)
    _require(index.dim() <= 1 and -x.dim() <= dim < x.dim(), "the axes differ")
    _check_index(index, x.shape[dim])
    items = source if alpha == 1 else source * alpha
    return _ww.index_add(x, index.reshape(-1), items, dim, check=False)


def _scatter_add_(x: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    _check_rounds(x)
    is_alike = x.dim() == index.dim() == source.dim() and -x.dim() <= dim < x.dim()
    _require(is_alike, "the axes differ")
    dim %= x.dim()
    part = [slice(extent) for extent in index.shape]
    items = source[tuple(part)]
    _require(items.shape == index.shape, "the index is larger than the source")
    part[dim] = slice(None)
    others = [axis for axis in range(x.dim()) if axis != dim]
    if index.numel() and all(index.stride(axis) == 0 or index.shape[axis] == 1 for axis in others):
        index = index[tuple(0 if axis in others else slice(None) for axis in range(x.dim()))]
    _check_index(index, x.shape[dim])
    _ww.index_add(x[tuple(part)], index, items, dim, check=False)
    return x


def _index_put_(
    x: Tensor,
    indices: Sequence[Tensor | None],
    values: Tensor,
    accumulate: bool = False,
    unsafe: bool = False,
) -> Tensor:
    """The indexed axes become one axis of rows, into which the values are added."""
    if not accumulate:
        raise NeedsNoChange
    _check_rounds(x)
    given = {axis: each for axis, each in enumerate(indices) if each is not None}
    if all(each.dtype in (torch.bool, torch.uint8) for each in given.values()):
        raise NeedsNoChange
    _require(len(indices) <= x.dim(), "there are too many indices")
    rows: Any = None
    for axis, index in given.items():
        _check_index(index, x.shape[axis], may_be_negative=True)
        places = index.to(x.device, torch.int64) % x.shape[axis]
        rows = places if rows is None else places.add(rows, alpha=x.shape[axis])

    axes = list(given)
    target = x.movedim(axes, list(range(len(axes))))
    rest = target.shape[len(axes) :]
    # NumPy's rule: the indices' axes stay in place if they are neighbours, and else come first.
    before = axes[0] if axes[-1] - axes[0] < len(axes) else 0
    items = values.to(x.device).expand((*rest[:before], *rows.shape, *rest[before:]))
    items = items.movedim(list(range(before, before + rows.dim())), list(range(rows.dim())))
    sums = target.reshape(-1, *rest)
    _ww.index_add(sums, rows.reshape(-1), items.reshape(-1, *rest), check=False)
    if sums.data_ptr() != x.data_ptr():
        target.copy_(sums.view(target.shape))
    return x


def _embedding_backward(
    gradient: Tensor, indices: Tensor, rows: int, padding: int, scales_by_frequency: bool
) -> Tensor:
    _check_rounds(gradient)
    reduce = _ww.mean if scales_by_frequency else _ww.sum
    items, index = gradient.reshape(-1, gradient.shape[-1]), indices.reshape(-1)
    result = reduce(items, index=index, groups=rows, dtype=items.dtype, fill=0, check=False)
    if padding >= 0:
        result[padding].zero_()
    return result


# Sorts


def _check_has_order(x: Tensor) -> None:
    if x.numel() == 0 or x.dim() == 0:
        raise NeedsNoChange


def _sort(x: Tensor, *, stable: Any = None, dim: int = -1, descending: bool = False) -> Any:
    """Both results have the strides of `x`, as compiled programs expect."""
    _check_has_order(x)
    indices = _ww.argsort(x, dim, None, descending)
    results = x.gather(dim, indices), indices
    if x.is_contiguous():
        return results
    return tuple(torch.empty_like(x, dtype=each.dtype).copy_(each) for each in results)


def _topk(x: Tensor, k: int, dim: int = -1, largest: bool = True, is_sorted: bool = True) -> Any:
    _check_has_order(x)
    _require(x.dtype != torch.bool, "the items are bools")
    return _ww.topk(x, k, dim, None, largest)


# An operator's other forms


def _into(kernel: Kernel, *names: str) -> Kernel:
    """The form that writes into the tensors of those keywords."""

    def run(*arguments: Any, **keywords: Any) -> Any:
        outputs = [keywords.pop(name) for name in names or ("out",)]
        results = kernel(*arguments, **keywords)
        pairs = list(zip(outputs, results if len(outputs) > 1 else [results], strict=True))
        for out, result in pairs:
            fits = out.numel() == 0 or out.shape == result.shape
            is_alike = out.dtype == result.dtype and out.device == result.device
            _require(fits and is_alike, "out is unlike the result")
        written = [out.resize_(result.shape).copy_(result) for out, result in pairs]
        return tuple(written) if len(written) > 1 else written[0]

    return run


def _straight_into(kernel: Kernel) -> Kernel:
    """As `_into`, for a kernel that can save the copy if it is told of `out`."""
    by_a_copy = _into(kernel)

    def run(*arguments: Any, out: Tensor, **keywords: Any) -> Any:
        try:
            result = kernel(*arguments, **keywords, out=out)
        except (TypeError, ValueError):  # Such as an `out` that must first be resized.
            return by_a_copy(*arguments, **keywords, out=out)
        return out if result is out else _into(lambda: result)(out=out)

    return run


def _in_place(into: Kernel) -> Kernel:
    def run(x: Tensor, *arguments: Any, **keywords: Any) -> Tensor:
        _require(x.numel() > 0, "there are no items")
        return into(x, *arguments, **keywords, out=x)

    return run


def _on_a_copy(kernel: Kernel) -> Kernel:
    def run(x: Tensor, *arguments: Any, **keywords: Any) -> Tensor:
        _check_rounds(x)
        return kernel(x.clone(memory_format=torch.contiguous_format), *arguments, **keywords)

    return run


def _forms(name: str, kernel: Kernel, out: str = "", *outputs: str) -> dict[str, Kernel]:
    return {name: kernel, out or f"{name}.out": _into(kernel, *outputs)}


def _product_forms(name: str, added: str, ranks: tuple[int, int]) -> dict[str, Kernel]:
    product, added_product = partial(_product, ranks), partial(_added_product, ranks)
    return {
        name: product,
        f"{name}.out": _straight_into(product),
        added: added_product,
        f"{added}.out": _straight_into(added_product),
        f"{added}_": _in_place(_straight_into(added_product)),
    }


KERNELS: dict[str, Kernel] = {
    **_product_forms("mm", "addmm", (2, 2)),
    **_product_forms("bmm", "baddbmm", (3, 3)),
    **_product_forms("mv", "addmv", (2, 1)),
    "dot": partial(_product, (1, 1)),
    "vdot": partial(_product, (1, 1)),
    "_grouped_mm": _grouped_product,
    **_forms("sum.dim_IntList", partial(_reduce, _ww.sum), "sum.IntList_out"),
    **_forms("nansum", partial(_reduce, _ww.sum, skip_nan=True)),
    **_forms("mean.dim", partial(_reduce, _ww.mean), "mean.out"),
    **_forms("var.correction", partial(_deviation, _ww.var), "var.correction_out"),
    **_forms("std.correction", partial(_deviation, _ww.std), "std.correction_out"),
    "var_mean.correction": partial(_deviation_and_mean, _ww.var),
    "std_mean.correction": partial(_deviation_and_mean, _ww.std),
    **_forms("linalg_vector_norm", _norm),
    **_forms("logsumexp", _logsumexp),
    **_forms("cumsum", _cumsum),
    "cumsum_": _in_place(_into(_cumsum)),
    **_forms("_softmax", partial(_softmax, _ww.softmax)),
    **_forms("_log_softmax", partial(_softmax, _ww.log_softmax)),
    "_softmax_backward_data": _softmax_backward,
    "_log_softmax_backward_data": _log_softmax_backward,
    "index_add_": _index_add_,
    **_forms("index_add", _on_a_copy(_index_add_)),
    "scatter_add_": _scatter_add_,
    **_forms("scatter_add", _on_a_copy(_scatter_add_)),
    "_index_put_impl_": _index_put_,
    "embedding_dense_backward": _embedding_backward,
    **_forms("sort.stable", _sort, "sort.values_stable", "values", "indices"),
    **_forms("topk", _topk, "topk.values", "values", "indices"),
}
