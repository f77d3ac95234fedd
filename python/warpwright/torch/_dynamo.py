"""Calls under `torch.compile`. Dynamo imports this module when it first traces one."""

from typing import Any

import torch

from .._operation import OPERATIONS, Given
from ._operators import call


@torch.compiler.allow_in_graph
def _in_graph(name: str, *arguments: Any, **keywords: Any) -> Any:
    """Dynamo records this call whole, and the later stages trace it down to the operator."""
    operation = OPERATIONS[name]
    return call(operation, operation.bound(arguments, keywords))


@torch.compiler.disable
def _outside_graph(name: str, *arguments: Any, **keywords: Any) -> Any:
    return OPERATIONS[name].general(*arguments, **keywords)


#: The place of `out` among each function's arguments. Those after it go by name only.
_OUT = {
    n: each.positional.index("out") for n, each in OPERATIONS.items() if "out" in each.positional
}


def call_in_graph(name: str, arguments: tuple[Any, ...], keywords: Given) -> Any:
    place = _OUT.get(name, len(arguments))
    outputs = [*arguments[place : place + 1], keywords.get("out"), keywords.get("count_out")]
    has_tensor = any(isinstance(each, torch.Tensor) for each in (*arguments, *keywords.values()))
    if has_tensor and all(each is None for each in outputs):
        return _in_graph(name, *arguments, **keywords)
    return _outside_graph(name, *arguments, **keywords)
