"""Derivatives of reductions, softmaxes and running sums."""

import math
from functools import cached_property
from typing import Any

from .framework import Case, dtype_of
from .groups import Groups, along_rows, as_rows, segments_of
from .linear import (
    IDENTITY,
    Linear,
    broadcast,
    cast,
    divided,
    gathered,
    masked,
    reshaped,
    scaled,
    working_dtype,
)


class _Reduction:
    """The items of a reduction or a dot product, after `take` and broadcasting."""

    def __init__(self, case: Case) -> None:
        self.framework, self.given, self.result = case.framework, case.given, case.results[0]
        self.names = ("a", "b") if case.name == "dot" else ("x",)
        self.dtype = dtype_of(self.given[self.names[0]])
        self.work = working_dtype(self.given[self.names[0]], self.result)
        shapes = [self._taken_shape(name) for name in self.names]
        self.shape = shapes[0] if len(shapes) == 1 else self.framework.joint_shape(*shapes)
        self.groups = Groups(self.framework, self.given, self.shape)

    def _takes(self, name: str) -> bool:
        return name != "a" and self.given["take"] is not None

    def _taken_shape(self, name: str) -> tuple[int, ...]:
        shape = tuple(self.given[name].shape)
        return (self.given["take"].shape[0], *shape[1:]) if self._takes(name) else shape

    def to_items(self, name: str, dtype: str) -> Linear:
        """From an input to the items, in `dtype`."""
        framework, shape = self.framework, tuple(self.given[name].shape)
        taken = gathered(framework, shape, self.given["take"]) if self._takes(name) else IDENTITY
        spread = broadcast(framework, self._taken_shape(name), self.shape)
        return cast(framework, self.dtype, dtype) >> taken >> spread

    @cached_property
    def kept(self) -> Any:
        """Which items count, or None if all do."""
        kept = self.given["where"]
        for name in self.names if self.given["skip_nan"] else ():
            is_number = ~self.framework.module.isnan(self._all_items(name, self.dtype))
            kept = is_number if kept is None else kept & is_number
        return kept

    def _all_items(self, name: str, dtype: str) -> Any:
        return self.to_items(name, dtype).apply(self.given[name])

    def items(self, name: str = "x") -> Any:
        """In the working dtype, with zeros for those that are left out."""
        return masked(self.framework, self.kept).apply(self._all_items(name, self.work))

    def summed(self, weights: Any = None, name: str = "x") -> Linear:
        """From an input to the sums of its items times `weights`, in the working dtype."""
        if weights is None:
            summing = self.groups.summing(self.kept, self.dtype, self.work)
            return self.to_items(name, self.dtype) >> summing
        # The mask comes first, so that the gradient of an item that is left out is never a NaN.
        items = self.to_items(name, self.work) >> masked(self.framework, self.kept)
        if self.given["offsets"] is not None:
            weights = self.framework.where(self._is_in_a_segment(), weights)
        return items >> scaled(weights) >> self.groups.summing(self.kept, self.work, self.work)

    def _is_in_a_segment(self) -> Any:
        segments = self.given["offsets"].shape[0] - 1
        ones = self.framework.zeros((segments,), "float32") + 1
        rows = Groups(self.framework, self.given, self.shape[:1])
        return along_rows(rows.spread(ones) > 0, len(self.shape))

    def rounded(self) -> Linear:
        return cast(self.framework, self.work, dtype_of(self.result))

    def nonzero_result(self) -> Any:
        """A divisor. Where the result is zero, so is what it divides, and the derivative is 0."""
        result = self.framework.cast(self.result, self.work)
        return self.framework.where(result != 0, result, 1)

    def deviations(self) -> Linear:
        """From `x` to half the change of its variance."""
        items, framework = self.items(), self.framework
        mean = self.groups.reduce("mean", items, where=self.kept, fill=0)
        centred = items - self.groups.spread(mean)
        # What is left of the mean's rounding, which matters when the mean dwarfs the deviations.
        rest = self.groups.reduce("mean", centred, where=self.kept, fill=0)
        centred = masked(framework, self.kept).apply(centred - self.groups.spread(rest))
        freedom = self.groups.sizes(self.kept, self.work) - self.given["ddof"]
        return self.summed(centred) >> divided(freedom)


def of_sum(case: Case, _: str) -> Linear:
    it = _Reduction(case)
    return it.to_items("x", it.dtype) >> it.groups.summing(it.kept, it.dtype, dtype_of(it.result))


def of_mean(case: Case, _: str) -> Linear:
    it = _Reduction(case)
    return it.summed() >> divided(it.groups.sizes(it.kept, it.work)) >> it.rounded()


def of_squares(case: Case, _: str) -> Linear:
    it = _Reduction(case)
    return it.summed(it.items()) >> scaled(2) >> it.rounded()


def of_sum_and_squares(case: Case, _: str) -> Linear:
    it = _Reduction(case)
    sums, squares = it.summed(), it.summed(it.items()) >> scaled(2)
    both = Linear(
        lambda t: case.framework.module.stack([sums.apply(t), squares.apply(t)], -1),
        lambda g: sums.transposed(g[..., 0]) + squares.transposed(g[..., 1]),
    )
    return both >> it.rounded()


def of_var(case: Case, _: str) -> Linear:
    it = _Reduction(case)
    return it.deviations() >> scaled(2) >> it.rounded()


def of_std(case: Case, _: str) -> Linear:
    it = _Reduction(case)
    return it.deviations() >> divided(it.nonzero_result()) >> it.rounded()


def of_norm(case: Case, _: str) -> Linear:
    it = _Reduction(case)
    norms = it.groups.spread(it.nonzero_result())
    return it.summed(it.items() / case.framework.where(norms != 0, norms, 1)) >> it.rounded()


def of_dot(case: Case, name: str) -> Linear:
    it = _Reduction(case)
    return it.summed(it.items("b" if name == "a" else "a"), name) >> it.rounded()


def of_extremum(case: Case, _: str) -> Linear:
    """Equal extremes share the derivative evenly."""
    it = _Reduction(case)
    items = it.items()
    extremes = it.groups.spread(case.framework.cast(it.result, it.work))
    is_extreme = (items == extremes) | (items != items)
    it.kept = is_extreme if it.kept is None else it.kept & is_extreme
    return it.summed() >> divided(it.groups.sizes(it.kept, it.work)) >> it.rounded()


def _softmax_groups(case: Case) -> Groups:
    axis = case.given["axis"]
    given = {**case.given, "axis": -1 if axis is None else axis}
    return Groups(case.framework, given, case.given["x"].shape)


def _shares(case: Case, work: str) -> Any:
    """The softmax of `x`, in the working dtype."""
    x = case.framework.cast(case.given["x"], work)
    return case.framework.run("softmax", x=x, **case.some("axis", "offsets", "index", "groups"))


def _less_weighted_mean(groups: Groups, shares: Any, work: str) -> Linear:
    summing = groups.summing(None, work, work)
    return IDENTITY + (scaled(shares) >> summing >> scaled(-1) >> summing.transpose())


def _in_working_dtype(case: Case, work: str, inner: Linear) -> Linear:
    framework = case.framework
    widened = cast(framework, dtype_of(case.given["x"]), work)
    return widened >> inner >> cast(framework, work, dtype_of(case.results[0]))


def of_softmax(case: Case, _: str) -> Linear:
    work = working_dtype(case.results[0])
    shares = case.framework.cast(case.results[0], work)
    inner = _less_weighted_mean(_softmax_groups(case), shares, work) >> scaled(shares)
    return _in_working_dtype(case, work, inner)


def of_log_softmax(case: Case, _: str) -> Linear:
    framework, shape = case.framework, case.given["x"].shape
    work = working_dtype(case.results[0])
    inner = _less_weighted_mean(_softmax_groups(case), _shares(case, work), work)
    if case.given["offsets"] is not None:
        is_covered = segments_of(framework, case.given["offsets"], shape[0]) > 0
        inner >>= masked(framework, along_rows(is_covered, len(shape)))
    return _in_working_dtype(case, work, inner)


def of_logsumexp(case: Case, _: str) -> Linear:
    framework, x = case.framework, case.given["x"]
    work = working_dtype(case.results[0])
    groups = Groups(framework, case.given, x.shape)
    if groups.axes is None:
        shares = _shares(case._replace(given={**case.given, "axis": None}), work)
    else:
        axes = groups.axes
        rows = framework.run("softmax", x=as_rows(framework, framework.cast(x, work), axes))
        others = [n for i, n in enumerate(x.shape) if i not in axes]
        moved = rows.reshape((*others, *(x.shape[i] for i in axes)))
        shares = framework.moved(moved, tuple(range(-len(axes), 0)), axes)
    return _in_working_dtype(case, work, scaled(shares) >> groups.summing(None, work, work))


def of_cumsum(case: Case, _: str) -> Linear:
    """The transpose of a running sum is the running sum from the other end."""
    framework, x, result = case.framework, case.given["x"], case.results[0]
    options = case.some("axis", "offsets", "exclusive", "count")
    reverse = bool(case.given["reverse"])

    def transposed(g: Any) -> Any:
        sums = framework.run("cumsum", x=g, reverse=not reverse, **options)
        return framework.cast(sums, dtype_of(x))

    def apply(t: Any) -> Any:
        return framework.run("cumsum", x=t, dtype=dtype_of(result), reverse=reverse, **options)

    shape = tuple(x.shape)
    flat = reshaped(shape, (math.prod(shape),)) if options["axis"] is None else IDENTITY
    return flat >> Linear(apply, transposed)
