"""PyTorch's best equivalents of our calls. Each returns None where there is no equivalent."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .inputs import Inputs

Peer = Callable[[Inputs], Any]


def _by_segment(inputs: Inputs, items: Tensor, reduce: str) -> Tensor:
    return torch.segment_reduce(items, reduce, offsets=inputs.offsets, unsafe=True)


def _by_segment_in(inputs: Inputs, dtype: torch.dtype, reduce: str) -> Tensor:
    """`segment_reduce` takes floats only, and float64 holds every integer type but int64."""
    if dtype.is_floating_point:
        return _by_segment(inputs, inputs.x.to(dtype), reduce)
    if inputs.x.dtype == torch.int64:
        return None
    return _by_segment(inputs, inputs.x.double(), reduce).to(dtype)


def sums(inputs: Inputs) -> Tensor:
    if inputs.offsets is not None:
        return _by_segment_in(inputs, inputs.sum_dtype, "sum")
    return inputs.x.sum(inputs.axes, dtype=inputs.sum_dtype)


def means(inputs: Inputs) -> Tensor:
    if inputs.offsets is not None:
        return _by_segment_in(inputs, inputs.real_dtype, "mean")
    return inputs.x.mean(inputs.axes, dtype=inputs.real_dtype)


def sums_of_squares(inputs: Inputs) -> Tensor:
    if inputs.offsets is not None:
        return _by_segment(inputs, inputs.x.to(inputs.real_dtype).square(), "sum")
    return norms(inputs).square_()  # A norm reads the input once, and writes no array of squares.


def norms(inputs: Inputs) -> Tensor:
    if inputs.offsets is not None:
        return sums_of_squares(inputs).sqrt_()
    x = inputs.x if inputs.is_float else inputs.x.double()
    return torch.linalg.vector_norm(x, dim=inputs.axes, dtype=inputs.real_dtype)


def variances(inputs: Inputs) -> Tensor:
    x = inputs.x if inputs.is_float else inputs.x.double()
    if inputs.offsets is None:
        return x.var(inputs.axes, correction=0)
    wide = x.to(inputs.real_dtype)
    deviations = wide - _by_segment(inputs, wide, "mean").index_select(0, inputs.segment_ids)
    return _by_segment(inputs, deviations.square_(), "mean").to(x.dtype)


def standard_deviations(inputs: Inputs) -> Tensor:
    if inputs.offsets is not None:
        return variances(inputs).sqrt_()
    return (inputs.x if inputs.is_float else inputs.x.double()).std(inputs.axes, correction=0)


def dots(inputs: Inputs) -> Tensor:
    x, y = inputs.x, inputs.y
    if inputs.offsets is not None:
        return _by_segment(inputs, x * y, "sum")
    if x.ndim == 1:
        return torch.dot(x, y)
    if len(inputs.axes) == 1:
        return torch.linalg.vecdot(x, y, dim=inputs.axes[0])
    return (x * y).sum(inputs.axes)


def sparse_product(inputs: Inputs) -> Tensor:
    return inputs.sparse_matrix @ inputs.y


def bags(mode: str) -> Peer:
    return lambda inputs: torch.nn.functional.embedding_bag(
        inputs.take, inputs.x, inputs.offsets, mode=mode, include_last_offset=True
    )


def _total(inputs: Inputs, items: Tensor) -> Tensor:
    if inputs.offsets is not None:
        return _by_segment(inputs, items.to(inputs.real_dtype), "sum")
    return items.sum(inputs.axes, dtype=inputs.real_dtype)


def _greatest(inputs: Inputs, items: Tensor) -> Tensor:
    return items.amax(inputs.axes) if inputs.offsets is None else _by_segment(inputs, items, "max")


def sums_where(inputs: Inputs) -> Tensor:
    return _total(inputs, inputs.x.where(inputs.y, 0))


def means_where(inputs: Inputs) -> Tensor:
    return sums_where(inputs).div_(_total(inputs, inputs.y))


def maxima_where(inputs: Inputs) -> Tensor:
    return _greatest(inputs, inputs.x.where(inputs.y, -torch.inf))


def sums_without_nans(inputs: Inputs) -> Tensor:
    if inputs.offsets is not None:
        return _total(inputs, inputs.x.nan_to_num(0, torch.inf, -torch.inf))
    return inputs.x.nansum(inputs.axes, dtype=inputs.real_dtype)


def means_without_nans(inputs: Inputs) -> Tensor:
    if inputs.offsets is not None:
        return sums_without_nans(inputs).div_(_total(inputs, inputs.x == inputs.x))
    return inputs.x.nanmean(inputs.axes, dtype=inputs.real_dtype)


def maxima_without_nans(inputs: Inputs) -> Tensor:
    return _greatest(inputs, inputs.x.nan_to_num(-torch.inf, torch.inf, -torch.inf))


def _spread(inputs: Inputs, by_segment: Tensor) -> Tensor:
    return by_segment.index_select(0, inputs.segment_ids)


def softmaxes(inputs: Inputs) -> Tensor:
    if inputs.offsets is None:
        return inputs.x.softmax(inputs.axes[0])
    weights = (inputs.x - _spread(inputs, _greatest(inputs, inputs.x))).exp_()
    return weights.div_(_spread(inputs, _by_segment(inputs, weights, "sum")))


def log_softmaxes(inputs: Inputs) -> Tensor:
    if inputs.offsets is None:
        return inputs.x.log_softmax(inputs.axes[0])
    shifted = inputs.x - _spread(inputs, _greatest(inputs, inputs.x))
    return shifted.sub_(_spread(inputs, _by_segment(inputs, shifted.exp(), "sum").log_()))


def logsumexps(inputs: Inputs) -> Tensor:
    if inputs.offsets is None:
        return inputs.x.logsumexp(inputs.axes[0])
    greatest = _greatest(inputs, inputs.x)
    weights = (inputs.x - _spread(inputs, greatest)).exp_()
    return _by_segment(inputs, weights, "sum").log_().add_(greatest)


def extrema(along_axes: Callable[..., Tensor], reduce: str) -> Peer:
    def peer(inputs: Inputs) -> Tensor:
        if inputs.offsets is not None:
            return _by_segment_in(inputs, inputs.x.dtype, reduce)
        return along_axes(inputs.x, inputs.axes)

    return peer


def _places_by_segment(inputs: Inputs, reduce: str) -> Tensor:
    """Finds each segment's extreme, and then the least place that holds it."""
    x = inputs.x
    if (extremes := _by_segment_in(inputs, x.dtype, reduce)) is None:
        return None
    found = (x == extremes.index_select(0, inputs.segment_ids)) | x.isnan()
    places = torch.where(found, inputs.places_in_segments.double(), torch.inf)
    return _by_segment(inputs, places, "min").nan_to_num_(posinf=-1).long()


def places_of_extrema(along_axis: Callable[..., Tensor], reduce: str) -> Peer:
    def peer(inputs: Inputs) -> Tensor:
        if inputs.offsets is not None:
            return _places_by_segment(inputs, reduce)
        x = inputs.x.view(torch.uint8) if inputs.x.dtype == torch.bool else inputs.x
        if len(inputs.axes) == 1:
            return along_axis(x, inputs.axes[0])
        return along_axis(x.permute(inputs.kept_axes + inputs.axes).flatten(-len(inputs.axes)), -1)

    return peer


def running_sums(inputs: Inputs) -> Tensor:
    return inputs.x.cumsum(inputs.axes[0]) if inputs.offsets is None else None


def running_extrema(along_axis: Callable[..., Any]) -> Peer:
    return lambda inputs: (
        along_axis(inputs.x, inputs.axes[0])[0] if inputs.offsets is None else None
    )


def _sorted(inputs: Inputs, stable: bool) -> Any:
    return inputs.x.sort(dim=inputs.axes[0], descending=inputs.arguments.descending, stable=stable)


def _segmented_order(inputs: Inputs) -> Tensor:
    """Sorts by key, and then stably by segment."""
    order = _sorted(inputs, True).indices
    return order[inputs.segment_ids[order].argsort(stable=True)]


def sort(inputs: Inputs) -> Tensor:
    if inputs.offsets is None:
        return _sorted(inputs, False).values
    return inputs.x[_segmented_order(inputs)]


def argsort(inputs: Inputs) -> Tensor:
    if inputs.offsets is None:
        return _sorted(inputs, True).indices
    return _segmented_order(inputs) - inputs.offsets[inputs.segment_ids]


def sort_pairs(inputs: Inputs) -> tuple[Tensor, Tensor]:
    if inputs.offsets is None:
        keys, order = _sorted(inputs, True)
        return keys, inputs.y.gather(inputs.axes[0], order)
    order = _segmented_order(inputs)
    return inputs.x[order], inputs.y[order]


def matmul(inputs: Inputs) -> Tensor:
    return inputs.x @ inputs.y
