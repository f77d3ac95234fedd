"""Item types, which the package knows by NumPy's names for them."""

from functools import cache

from . import _core

_NAMES = {
    **{f"{kind}{bits}": f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
    # Not "i8" and "u8", by which NumPy means 8 bytes.
    **{
        f"{kind[0]}{bits}": f"{kind}{bits}"
        for kind in ("int", "uint", "float")
        for bits in (16, 32, 64)
    },
    **{name: name for name in ("bool", "float16", "bfloat16", "float32", "float64")},
    "bf16": "bfloat16",
    "int": "int64",
    "float": "float64",
}


def chosen(operation: str, dtype: object, usual: str) -> str:
    """The name of a caller's `dtype`: any library's dtype or scalar type, or a name."""
    if dtype is None:
        return usual
    spelling = getattr(dtype, "__name__", None) or str(dtype).removeprefix("torch.")
    name = _NAMES.get(spelling)
    if name is None or (name == "bool" and usual != "bool"):
        raise TypeError(
            f"{operation}: dtype is {dtype!r}; it must name a number type, such as {usual}"
        )
    return name


@cache
def usual_result(op: str, dtype: str, scans: bool = False) -> str:
    if dtype == "bool" and op in ("sum", "min", "max"):  # As in NumPy.
        return "int64" if op == "sum" else "bool"
    return (_core.scan_dtype if scans else _core.result_dtype)(op, dtype)
