"""Puts our kernels in the place of PyTorch's own, in its dispatcher.

They sit below autograd, autocast and the transforms, so they serve the backward pass and every
composite operator too.
"""

import threading
import warnings
from collections import Counter
from contextlib import ContextDecorator
from typing import Any

import torch

import warpwright as ww

from ._kernels import KERNELS, Kernel, NeedsNoChange

_lock = threading.Lock()
#: The switches that are on, once for each time that they were turned on.
_switches: list["reproducible"] = []
_registrations: list[Any] = []


def _hide_from_dynamo(function: Any) -> Any:
    """Marks the function's code, since `torch.compiler.disable` would slow every call."""
    frames = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
    return function


def _with_fallback(name: str, kernel: Kernel, key: str) -> Any:
    original = torch.library.get_kernel(f"aten::{name}", key)
    # A device's key is the dispatcher's last, so no call need be told which keys are left.
    keys = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, key))

    @_hide_from_dynamo
    def run(*arguments: Any, **keywords: Any) -> Any:
        try:
            return kernel(*arguments, **keywords) if keywords else kernel(*arguments)
        except NeedsNoChange:
            cause = None
        except (TypeError, ValueError) as refusal:
            cause = str(refusal)
        # If the call is bad, PyTorch raises its own error.
        result = original.call_boxed(keys, *arguments, **keywords)
        for switch in set(_switches) if cause is not None else ():
            switch.fallbacks[f"aten::{name}: {cause}"] += 1
        return result

    return run


def _register() -> Any:
    library = torch.library.Library("aten", "IMPL")
    has_cuda = bool(ww.this_build().cuda_architectures) and torch.version.cuda is not None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for key in ("CPU", "CUDA") if has_cuda else ("CPU",):
            for name, kernel in KERNELS.items():
                library.impl(name, _with_fallback(name, kernel, key), key, allow_override=True)
    return library


class reproducible(ContextDecorator):
    """Runs PyTorch's own products, sums, softmaxes, scatters and sorts on our kernels.

    Their results then have the same bits on every run and in every batch, forward and backward.
    Use it in a `with` statement or as a decorator, or call `enable()`. It holds for the whole
    process, so turn it on or off only while no other thread runs PyTorch.

    Attributes:
        fallbacks: Counts the calls that our kernels could not take, by operator and cause. Those
            ran as they do without the switch.
    """

    def __init__(self) -> None:
        self.fallbacks: Counter[str] = Counter()

    def enable(self) -> "reproducible":
        """Turns the switch on until `disable()` is called, and returns it."""
        with _lock:
            if not _switches:
                _registrations.append(_register())
            _switches.append(self)
        return self

    def disable(self) -> None:
        """Undoes one `enable()`. PyTorch's kernels return when no switch is on."""
        with _lock:
            if self in _switches:
                _switches.remove(self)
                if not _switches:
                    _registrations.pop()._destroy()

    def __enter__(self) -> "reproducible":
        return self.enable()

    def __exit__(self, *_: object) -> None:
        self.disable()
