"""PyTorch's tensors."""

import importlib
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from .. import _core
from .._core import Array
from .._views import addresses
from .generic import Allocator, Copied, Library, capsule_of

if TYPE_CHECKING:
    from .._operation import Operation


class Arrays(Library):
    shares_stream = True
    keeps_captured_memory = True

    def __init__(self) -> None:
        self.module = torch = importlib.import_module("torch")
        self.export = torch.utils.dlpack.to_dlpack
        self.forward = forward = torch.autograd.forward_ad
        self.native = native = torch._C
        self.plain_types = (torch.Tensor, torch.nn.Parameter)
        self.is_grad_enabled = native.is_grad_enabled
        self._transform_probes = (
            lambda: forward._current_level >= 0,
            native._are_functorch_transforms_active,
            native._is_tracing,
            native._len_torch_dispatch_stack,
            native._is_torch_function_mode_enabled,
        )
        #: If none of these holds, only autograd's backward mode acts on an ordinary tensor.
        self.probes = (native._is_any_autocast_enabled, *self._transform_probes)
        if exchange := getattr(torch.Tensor, "__dlpack_c_exchange_api__", None):
            dtypes = tuple(getattr(torch, name) for name in _core.dtype_names)
            empty = torch.Tensor.new_empty
            _core.add_plain_library(self.plain_types, exchange, empty, dtypes, self)

    def is_traced(self, x: Any) -> bool:
        return bool(
            (x.requires_grad and self.is_grad_enabled())
            or self.native._is_any_autocast_enabled()
            or self.needs_dispatcher(x)
        )

    def needs_dispatcher(self, x: Any) -> bool:
        """Whether anything but autograd's backward mode would act on an operator that takes `x`."""
        is_plain = type(x) in self.plain_types and not x.is_meta
        return not is_plain or _core.any_true(self._transform_probes)

    def tie_for(self, operation: "Operation") -> Any:
        return self._operators.tie_for(operation)

    def trace(self, operation: "Operation", given: dict[str, Any]) -> Any:
        return self._operators.call(operation, given)

    @cached_property
    def _operators(self) -> Any:
        return importlib.import_module("warpwright.torch._operators")

    def view(self, x: Any, writable: bool, stream: int | None = None) -> Array | Copied:
        self._check_untracked(x)
        shown = x.is_neg() or x.is_conj()  # Its memory holds other values than it shows.
        if shown and writable:
            raise ValueError("it is a negated or conjugated view")
        try:
            array = self._exported(x, writable, stream, shown)
        except RuntimeError as error:  # It is sparse, say, or the wrapper of a transform.
            raise TypeError(f"it is not a plain dense tensor: {error}") from None
        if array.aligned and not shown:
            return array
        if writable:
            raise ValueError("its items must be aligned")
        original = addresses(array)
        copy = x.resolve_neg().resolve_conj() if shown else self._realigned(x, original)
        return Copied(self._exported(copy, False, stream, False), original)

    def _check_untracked(self, x: Any) -> None:
        """PyTorch would not see a call that writes into `out`."""
        if x.requires_grad and self.is_grad_enabled() and not self._is_below_autograd():
            raise ValueError("it requires grad; leave out `out`, or detach() it")
        if self.forward._current_level >= 0 and self._has_tangent(x):
            raise ValueError("it has a forward-mode tangent; leave out `out`, or detach() it")
        if self.native._is_tracing() or self._is_under_make_fx():
            raise ValueError("it is being traced; leave out `out`")

    def _is_below_autograd(self) -> bool:
        """The switch's kernels run there, where PyTorch has already seen the call."""
        key = self.native.DispatchKey.AutogradFunctionality
        return bool(self.native._dispatch_tls_is_dispatch_key_excluded(key))

    def _has_tangent(self, x: Any) -> bool:
        """Below autograd, PyTorch raises if it is asked."""
        return not self._is_below_autograd() and self.forward.unpack_dual(x).tangent is not None

    def _is_under_a_mode(self) -> bool:
        native = self.native
        return bool(native._len_torch_dispatch_stack() or native._is_torch_function_mode_enabled())

    def _is_under_make_fx(self) -> bool:
        if not self._is_under_a_mode():
            return False
        tracing = importlib.import_module("torch.fx.experimental.proxy_tensor")
        return tracing.get_proxy_mode() is not None

    def _exported(self, x: Any, writable: bool, stream: int | None, shown: bool) -> Array:
        if shown:  # Only its place in memory is wanted, and DLPack cannot say that it is negated.
            x = x.new_empty(0).set_(x.untyped_storage(), x.storage_offset(), x.shape, x.stride())
        if stream is not None and x.is_cuda:
            return Array(capsule_of(x.detach(), writable, stream), writable, False)
        return Array(self.export(x), writable, False)

    def _realigned(self, x: Any, original: range) -> Any:
        """A copy that is made byte by byte, since a GPU cannot load a misaligned item."""
        storage = x.untyped_storage()
        memory = x.new_empty(0, dtype=self.module.uint8).set_(storage)
        first = original.start - storage.data_ptr()
        copy = memory[first : first + len(original)].clone()
        return copy.view(x.dtype).as_strided(x.shape, x.stride())

    def stream(self, device: int) -> int:
        # The public current_stream() takes as long as the rest of a small call.
        return int(self.module._C._cuda_getCurrentRawStream(device))

    def allocator(self, like: Any) -> Allocator:
        def allocate(size: int) -> tuple[int, object]:
            memory = like.new_empty(size, dtype=self.module.uint8)
            return memory.data_ptr(), memory

        return allocate

    def empty(self, shape: tuple[int, ...], dtype: str, like: Any, device: int) -> Any:
        return like.new_empty(shape, dtype=getattr(self.module, dtype))

    def dense(self, x: Any, order: Sequence[int]) -> Any:
        return x.permute(tuple(order)).contiguous()

    def converted(self, values: Any, dtype: str, like: Any) -> Any:
        kind = getattr(self.module, dtype)
        return self.module.as_tensor(values, dtype=kind, device=like.device).contiguous()

    def clear(self, x: Any) -> None:
        x.zero_()

    def first_rows(self, x: Any, rows: int, copies: bool) -> Any:
        return x[:rows].clone() if copies else x[:rows]

    def integer_in(self, x: Any) -> int:
        return int(x.item())

    def assign(self, x: Any, values: Any) -> None:
        x.copy_(values)

    def to_host(self, x: Any) -> Any:
        return (x.float() if x.dtype == self.module.bfloat16 else x).numpy(force=True)

    def from_host(self, values: Any, like: Any) -> Any:
        return self.module.tensor(values, device=like.device)

    def note_write(self, x: Any) -> None:
        self.module.autograd.graph.increment_version(x)  # So that backward() can notice.
