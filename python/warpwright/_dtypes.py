"""Item types, which the package knows by NumPy's names for them."""

from functools import cache

from . import _core

_SHORT_NAMES = {
    "i8": "int8", "i16": "int16", "i32": "int32", "i64": "int64",
    "u8": "uint8", "u16": "uint16", "u32": "uint32", "u64": "uint64",
    "f16": "float16", "bf16": "bfloat16", "f32": "float32", "f64": "float64",
}  # fmt: skip
_NAMES = {
    **_SHORT_NAMES,
    **{name: name for name in [*_SHORT_NAMES.values(), "bool"]},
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
        raise TypeError(f"{operation}: dtype is {dtype!r}, which the result cannot have")
    return name


@cache
def usual_result(op: str, dtype: str, scans: bool = False) -> str:
    if dtype == "bool" and op in ("sum", "min", "max"):  # As in NumPy.
        return "int64" if op == "sum" else "bool"
    return (_core.scan_dtype if scans else _core.result_dtype)(op, dtype)
