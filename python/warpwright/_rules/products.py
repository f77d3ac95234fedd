"""Derivatives of matrix products."""

import math
from typing import Any

from .framework import Case, Shape, dtype_of
from .groups import Groups, along_rows, segments_of
from .linear import Linear, broadcast, cast, reshaped, scaled, working_dtype


def _product_like(case: Case, left: Any, right: Any, shape: Shape) -> Any:
    """`left @ right`, summed over the leading axes that an input of `shape` was broadcast along."""
    framework, precision = case.framework, case.given["precision"]
    if len(shape) == 2 and len(left.shape) > 2 and left.shape[:-2] == right.shape[:-2]:
        # One deep product does that sum too.
        depth = math.prod(right.shape[:-1])
        left = framework.moved(left, -2, 0).reshape((shape[0], depth))
        right = right.reshape((depth, shape[1]))
    batch = framework.joint_shape(left.shape[:-2], right.shape[:-2])
    if batch == shape[:-2]:
        return framework.run("matmul", a=left, b=right, precision=precision)
    parts = framework.run("matmul", a=left, b=right, precision=precision, dtype=working_dtype(left))
    total = broadcast(framework, shape, tuple(parts.shape)).transposed(parts)
    return framework.cast(total, dtype_of(left))


def _gradient(case: Case, name: str, g: Any) -> Any:
    a, b = case.given["a"], case.given["b"]
    left, right = tuple(a.shape), tuple(b.shape)
    if len(left) > 1 and len(right) > 1:
        operands = (g, b.mT, left) if name == "a" else (a.mT, g, right)
        return _product_like(case, *operands)
    if len(right) == 1:
        right, g = (*right, 1), g[..., None]
    if len(left) == 1:
        left, g = (1, *left), g[..., None, :]
    if name == "a":
        return _product_like(case, g, b.reshape(right).mT, left).reshape(a.shape)
    return _product_like(case, a.reshape(left).mT, g, right).reshape(b.shape)


def _grouped_gradient(case: Case, name: str, g: Any) -> Any:
    a, b, run = case.given["a"], case.given["b"], case.framework.run
    options = case.some("offsets", "precision")
    cuts_rows = len(b.shape) == 3
    if name == "b":
        return run("matmul", a=a.mT, b=g, **options)
    if cuts_rows:
        return run("matmul", a=g, b=b.mT, **options)
    return run("matmul", a=b, b=g.mT, **options).mT


def _of_operand(case: Case, name: str) -> Linear:
    framework, given = case.framework, case.given
    gradient = _gradient if given["offsets"] is None else _grouped_gradient

    def apply(t: Any) -> Any:
        operands = {**case.some("a", "b", "offsets", "precision"), name: t}
        return framework.run("matmul", dtype=dtype_of(case.results[0]), **operands)

    return Linear(apply, lambda g: gradient(case, name, framework.cast(g, dtype_of(given["a"]))))


def _of_bias(case: Case) -> Linear:
    framework, given, result = case.framework, case.given, case.results[0]
    shape, target = tuple(given["bias"].shape), tuple(result.shape)
    if given["offsets"] is None:
        columns = shape if len(given["b"].shape) > 1 else ()
        spread = reshaped(shape, columns) >> broadcast(framework, columns, target)
    else:
        rows = (given["offsets"].shape[0] - 1, target[-1])
        groups = Groups(framework, {"axis": 1} if len(target) == 3 else given, target)
        spread = broadcast(framework, shape, rows) >> groups.spreading(rows)
    work = working_dtype(given["bias"], result)
    is_narrow = dtype_of(given["bias"]) == dtype_of(result) and given["offsets"] is None
    if is_narrow:  # Its gradient is one sum, so no wider copy of the result's is needed.
        return spread
    return (
        cast(framework, dtype_of(given["bias"]), work)
        >> spread
        >> cast(framework, work, dtype_of(result))
    )


def of_matmul(case: Case, name: str) -> Linear:
    return _of_bias(case) if name == "bias" else _of_operand(case, name)


def of_gemm(case: Case, name: str) -> Linear:
    framework, given = case.framework, case.given
    if name == "bias":
        return _of_bias(case)
    if name != "c":
        return _of_operand(case, name) >> scaled(float(given["alpha"]))
    beta, c = float(given["beta"]), given["c"]
    if given["offsets"] is None or len(c.shape) == 3:
        return scaled(beta)
    is_covered = segments_of(framework, given["offsets"], c.shape[0]) > 0
    factors = framework.where(is_covered, framework.zeros((), dtype_of(c)) + beta, 1)
    return scaled(along_rows(factors, 2))
