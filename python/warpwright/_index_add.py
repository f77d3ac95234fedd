"""Adding items into an array, at the places that an index names."""

from typing import Any, TypeVar

from . import _core, _dtypes
from ._call import Call
from ._libraries import library_of
from ._operation import operation
from ._views import is_contiguous

A = TypeVar("A")


@operation
def index_add(destination: A, index: Any, x: Any, axis: int = 0, *, check: bool = True) -> A:
    """Adds `x` into `destination` in place, rounding each sum once, and returns `destination`.

    Each item of `destination` becomes what `sum` gives for its old value and the items that are
    added to it, so their order changes no bit. A bad index leaves the values as they were.

    Args:
        destination: A writable array with the dtype of `x`, and with its shape but for `axis`.
        index: The places along `axis`. There is one for each place along that axis of `x`, as in
            PyTorch's `index_add_`, or one for each item of `x`, as in `scatter_add_`.
        x: Numbers, which may be complex, with any strides.
        axis: The axis that `index` refers to.
        check: On a GPU, wait and raise if `index` is bad. A graph capture never waits.
    """
    library = library_of(destination)
    call = Call("index_add", "x", x)
    items, along = call.lead, call.axis(axis)
    places = call.index(index, check)
    sums = call.take("destination", destination, writable=True)
    if sums.dtype != items.dtype or items.dtype == "bool":
        raise TypeError(
            f"index_add: x is {items.dtype} and destination is {sums.dtype}; "
            "they must be numbers of one dtype"
        )
    copy = None
    if not is_contiguous(sums):
        if any(n > 1 and stride == 0 for n, stride in zip(sums.shape, sums.strides, strict=True)):
            raise call.refuse("destination is broadcast, so its items share their memory")
        call.check_can_copy("destination must be contiguous")
        copy = library.dense(destination, range(len(sums.shape)))
        sums = call.take("destination", copy, writable=True)
    if items.dtype in _dtypes.COMPLEX:
        if len(places.shape) > 1 and places.shape == items.shape:
            places = places.restrided((*places.shape, 2), (*places.strides, 0), 0)
        items, sums = items.parts(), sums.parts()
    call.run(_core.index_add, items, places, sums, along)
    call.finish()
    if copy is not None:
        library.assign(destination, copy)
    return destination
