"""NumPy's arrays, and whatever NumPy can turn into one."""

import importlib
from collections.abc import Sequence
from typing import Any

from .. import _core
from .._core import Array
from .._views import span
from .generic import Copied, Library


class NumPyLike(Library):
    def __init__(self, name: str) -> None:
        self.module = importlib.import_module(name)

    def view(self, x: Any, writable: bool, stream: int | None = None) -> Array | Copied:
        numpy = self.module
        if type(x) is not numpy.ndarray:
            if isinstance(x, numpy.ma.MaskedArray):
                raise TypeError("its mask would be ignored; use filled() or compressed()")
            if writable and not isinstance(x, numpy.ndarray):
                raise TypeError(f"it is a {type(x).__name__}, not an array")
            x = numpy.asarray(x)
        if x.dtype.kind not in "biufc" and x.dtype.name != "bfloat16":
            raise TypeError(f"its items are {x.dtype}, not numbers")
        if x.dtype.isnative and x.flags.aligned:
            return self._plain_view(x, writable)
        if writable:
            raise ValueError("its items must be aligned, and in the machine's byte order")
        return Copied(
            self._plain_view(x.astype(x.dtype.newbyteorder("=")), False),
            span(x.ctypes.data, x.shape, x.strides, x.itemsize),
        )

    def _plain_view(self, x: Any, writable: bool) -> Array:
        bfloat16 = x.dtype.kind == "V"  # DLPack has it, but NumPy cannot export it.
        return Array(x.view("uint16") if bfloat16 else x, writable, bfloat16)

    def empty(self, shape: tuple[int, ...], dtype: str, like: Any, device: int) -> Any:
        bfloat16 = dtype == "bfloat16"
        return self.module.empty(
            shape, importlib.import_module("ml_dtypes").bfloat16 if bfloat16 else dtype
        )

    def dense(self, x: Any, order: Sequence[int]) -> Any:
        return self.module.ascontiguousarray(self.module.asarray(x).transpose(order))

    def converted(self, values: Any, dtype: str, like: Any) -> Any:
        return self.module.asarray(values, dtype=dtype, order="C")

    def first_rows(self, x: Any, rows: int, copies: bool) -> Any:
        return x[:rows].copy() if copies else x[:rows]

    def assign(self, x: Any, values: Any) -> None:
        self.module.asarray(x)[...] = values

    def to_host(self, x: Any) -> Any:
        return self.module.asarray(x)

    def from_host(self, values: Any, like: Any) -> Any:
        return values


class Arrays(NumPyLike):
    def __init__(self) -> None:
        super().__init__("numpy")
        numpy = self.module
        # NumPy's buffers cannot hold bfloat16, so such a result is left to the general path.
        dtypes = [numpy.dtype("O" if name == "bfloat16" else name) for name in _core.dtype_names]
        _core.add_plain_library((numpy.ndarray,), None, numpy.empty, tuple(dtypes), None)
