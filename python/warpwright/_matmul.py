"""Matrix products, with NumPy's rules for vectors and for leading axes."""

import itertools
from typing import Any, TypeVar

from . import _core, _dtypes
from ._call import Call
from ._core import Array
from ._libraries import scalar_of
from ._operation import operation

A = TypeVar("A")


def product_shape(name: str, a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...]:
    if not a or not b or a[-1] != b[-2:][0]:
        raise ValueError(f"{name}: a has shape {a} and b {b}, whose inner sizes differ")
    batch: list[int] = []
    for left, right in itertools.zip_longest(reversed(a[:-2]), reversed(b[:-2]), fillvalue=1):
        if left != right and 1 not in (left, right):
            raise ValueError(f"{name}: a has shape {a} and b {b}, which do not broadcast")
        batch.insert(0, right if left == 1 else left)
    return (*batch, *a[-2:-1], *(b[-1:] if len(b) > 1 else ()))


def grouped_shape(
    name: str, a: tuple[int, ...], b: tuple[int, ...], groups: int
) -> tuple[int, ...]:
    if len(a) != 2 or len(b) not in (2, 3):
        raise ValueError(
            f"{name}: with offsets, a must have 2 axes and b 2 or 3; they have shapes {a} and {b}"
        )
    one = product_shape(name, a, b[-2:])
    return one if len(b) == 3 else (groups, *one)


class _Product:
    """The inputs of one call."""

    def __init__(self, name: str, a: Any, b: Any, bias: Any, offsets: Any, check: bool) -> None:
        self.call = call = Call(name, "a", a)
        self.b = call.take("b", b)
        self.bias = None if bias is None else call.take("bias", bias)
        self.offsets = None if offsets is None else call.offsets(offsets, None, check)
        shapes = name, call.lead.shape, self.b.shape
        if self.offsets is None:
            self.shape = product_shape(*shapes)
        else:
            self.shape = grouped_shape(*shapes, self.offsets.shape[0] - 1)

    def write(self, c: Array, alpha: float, beta: float, precision: str | None) -> None:
        scalars = float(alpha), float(beta), precision or "full"
        self.call.run(_core.gemm, self.call.lead, self.b, c, *scalars, self.bias, self.offsets)


@operation
def matmul(
    a: A,
    b: A,
    precision: str | None = None,
    dtype: object = None,
    out: A | None = None,
    *,
    bias: Any = None,
    offsets: Any = None,
    check: bool = True,
) -> A:
    """`a @ b`. An item of the result depends only on its row of `a` and its column of `b`.

    Args:
        a: An array of NumPy, PyTorch, CuPy or JAX, of 16-, 32- or 64-bit floats and any strides.
        b: Another of the same dtype. Vectors and leading axes are as in `numpy.matmul`.
        precision: "full", the default, counts every bit of the inputs. "ieee" gives the same bits
            on CPU and GPU. For float32, "f16x3" and "tf32" are faster and less accurate.
        dtype: The result's type: that of `a`, or float32 for 16-bit inputs.
        out: An array of the result's very shape, dtype and device, to write into.
        bias: An item for each column, added before the result is rounded. It has the dtype of `a`,
            or float32 for 16-bit inputs. With `offsets` it may have a row for each group.
        offsets: Rising integers that bound the groups. If `b` has a matrix for each group, rows
            `offsets[g]:offsets[g + 1]` of `a` are multiplied by `b[g]`, and rows outside every
            group are zero, or left alone in `out`. If `b` is one matrix, the offsets cut the inner
            axis, and the result has a matrix for each group: the first form's gradient of `b`.
        check: On a GPU, wait to learn whether the offsets were valid.
    """
    product = _Product("matmul", a, b, bias, offsets, check)
    call, shape = product.call, product.shape
    returned: A
    returned, output = call.output(shape, _dtypes.chosen("matmul", dtype, call.lead.dtype), out)
    product.write(output, 1, 0, precision)
    if out is None and product.offsets is not None and len(shape) == 2:
        call.run(_core.zero_uncovered, output, product.offsets, True)
    call.finish()
    return returned if shape or out is not None else scalar_of(returned)


@operation
def gemm(
    a: A,
    b: A,
    c: A,
    alpha: float = 1,
    beta: float = 0,
    *,
    precision: str | None = None,
    bias: Any = None,
    offsets: Any = None,
    check: bool = True,
) -> A:
    """Writes `alpha * (a @ b) + beta * c + bias` into `c`, and returns it.

    With `beta == 0`, `c` is not read. It has the inputs' dtype, or float32 for 16-bit inputs. See
    `matmul` for the rest.
    """
    product = _Product("gemm", a, b, bias, offsets, check)
    call = product.call
    output = call.take("c", c, writable=True)
    if output.shape != product.shape:
        raise call.refuse(f"c has shape {output.shape}; it must have {product.shape}")
    product.write(output, alpha, beta, precision)
    call.finish()
    return c
