"""Matrix products, with NumPy's rules for vectors and for leading axes."""

import itertools
from functools import partial
from typing import TypeVar

from . import _core, _dtypes
from ._call import Call, cpu_context
from ._core import Array
from ._libraries import library_of, scalar_of

A = TypeVar("A")

_plain_matmul = partial(_core.plain_matmul, cpu_context)


def product_shape(operation: str, a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...]:
    if not a or not b or a[-1] != b[-2:][0]:
        raise ValueError(f"{operation}: a has shape {a} and b {b}, whose inner sizes differ")
    batch: list[int] = []
    for left, right in itertools.zip_longest(reversed(a[:-2]), reversed(b[:-2]), fillvalue=1):
        if left != right and 1 not in (left, right):
            raise ValueError(f"{operation}: a has shape {a} and b {b}, which do not broadcast")
        batch.insert(0, right if left == 1 else left)
    return (*batch, *a[-2:-1], *(b[-1:] if len(b) > 1 else ()))


def _multiply(
    call: Call, b: Array, c: Array, alpha: float, beta: float, precision: str | None
) -> None:
    call.run(_core.gemm, call.lead, b, c, float(alpha), float(beta), precision or "full")
    call.finish()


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
    if precision is None and dtype is None and out is None:
        plain: A | None = library_of(a).call_plain(_plain_matmul, a, b)
        if plain is not None:
            return plain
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
