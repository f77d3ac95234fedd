"""Matrix products, with NumPy's rules for vectors and for leading axes."""

import itertools
from typing import NamedTuple, TypeVar

from . import _core, _dtypes
from ._call import Call
from ._core import Array
from ._libraries import scalar_of
from ._views import addresses, items_apart, overlap

A = TypeVar("A")


class _BatchAxis(NamedTuple):
    extent: int
    strides: tuple[int, ...]  # Of a, b and c.


def product_shape(operation: str, a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...]:
    if not a or not b or a[-1] != b[-2:][0]:
        raise ValueError(f"{operation}: a has shape {a} and b {b}, whose inner sizes differ")
    batch: list[int] = []
    for left, right in itertools.zip_longest(reversed(a[:-2]), reversed(b[:-2]), fillvalue=1):
        if left != right and 1 not in (left, right):
            raise ValueError(f"{operation}: a has shape {a} and b {b}, which do not broadcast")
        batch.insert(0, right if left == 1 else left)
    return (*batch, *a[-2:-1], *(b[-1:] if len(b) > 1 else ()))


def _with_unit_axis(array: Array, place: int) -> Array:
    shape, strides = array.shape, array.strides
    return array.restrided(
        (*shape[:place], 1, *shape[place:]), (*strides[:place], 0, *strides[place:]), 0
    )


def _batch_axes(arrays: tuple[Array, Array, Array]) -> list[_BatchAxis]:
    """The leading axes, with neighbours joined where all three arrays allow it."""
    shape = arrays[2].shape
    axes = [_BatchAxis(1, (0, 0, 0))]
    for axis in range(-len(shape), -2):
        extent = shape[axis]
        strides = tuple(
            each.strides[axis] if len(each.shape) >= -axis and each.shape[axis] > 1 else 0
            for each in arrays
        )
        if extent == 1:
            continue
        if axes[-1].extent == 1 or axes[-1].strides == tuple(extent * s for s in strides):
            extent *= axes.pop().extent
        axes.append(_BatchAxis(extent, strides))
    return axes


def _multiply(
    call: Call, b: Array, c: Array, alpha: float, beta: float, precision: str | None
) -> None:
    a = call.lead
    options = (float(alpha), float(beta), precision or "full")
    if len(b.shape) == 1:
        b, c = _with_unit_axis(b, 1), _with_unit_axis(c, len(c.shape))
    if len(a.shape) == 1:
        a, c = _with_unit_axis(a, 0), _with_unit_axis(c, len(c.shape) - 1)
    if len(c.shape) <= 3:
        call.run(_core.gemm, a, b, c, *options)
        return call.finish()

    # One product takes one batch axis, the longest, and a loop takes the others.
    arrays = (a, b, c)
    *looped, batch = sorted(_batch_axes(arrays), key=lambda axis: (axis.extent == 0, axis.extent))
    if looped and 0 not in c.shape:
        written = addresses(c)
        for name, read in (("a", addresses(a)), ("b", addresses(b))):
            if overlap(read, written):
                raise call.refuse(f"the output overlaps {name}")
        if not items_apart(c):
            raise call.refuse("the output's items share an address")
    for place in itertools.product(*(range(axis.extent) for axis in looped)):
        a, b, c = (
            each.restrided(
                (batch.extent, *each.shape[-2:]),
                (batch.strides[which], *each.strides[-2:]),
                sum(i * axis.strides[which] for i, axis in zip(place, looped, strict=True)),
            )
            for which, each in enumerate(arrays)
        )
        call.run(_core.gemm, a, b, c, *options)
    return call.finish()


def matmul(
    a: A, b: A, precision: str | None = None, dtype: object = None, out: A | None = None
) -> A:
    """`a @ b`. A row of the result has the same bits whatever other rows are in the batch.

    Args:
        a: An array of NumPy, PyTorch, CuPy or JAX, of 16-, 32- or 64-bit floats and any strides.
        b: Another of the same dtype. Vectors and leading axes are as in `numpy.matmul`.
        precision: "full", the default, counts every bit of the inputs. "ieee" gives the same bits
            on CPU and GPU. For float32, "f16x3" and "tf32" are faster and less accurate.
        dtype: The result's type: that of `a`, or float32 for 16-bit inputs.
        out: An array of the result's very shape, dtype and device, to write into.
    """
    call = Call("matmul", "a", a)
    right = call.take("b", b)
    shape = product_shape(call.operation, call.lead.shape, right.shape)
    returned: A
    returned, output = call.output(shape, _dtypes.chosen("matmul", dtype, call.lead.dtype), out)
    _multiply(call, right, output, 1, 0, precision)
    return returned if shape or out is not None else scalar_of(returned)


def gemm(a: A, b: A, c: A, alpha: float = 1, beta: float = 0, *, precision: str | None = None) -> A:
    """Writes `alpha * (a @ b) + beta * c` into `c`, and returns it.

    With `beta == 0`, `c` is not read. It has the inputs' dtype, or float32 for 16-bit inputs. See
    `matmul` for the rest.
    """
    call = Call("gemm", "a", a)
    right = call.take("b", b)
    shape = product_shape(call.operation, call.lead.shape, right.shape)
    output = call.take("c", c, writable=True)
    if output.shape != shape:
        raise call.refuse(f"c has shape {output.shape}; it must have {shape}")
    _multiply(call, right, output, alpha, beta, precision)
    return c
