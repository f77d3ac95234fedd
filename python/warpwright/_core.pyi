from collections.abc import Callable, Sequence
from typing import Any, final, overload

sum_state_words: int
moments_state_words: int
dot_state_words: int
dtype_names: tuple[str, ...]
xla_handlers: dict[str, object]

class Array:
    @overload
    def __init__(self, source: object, writable: bool, bfloat16: bool, /) -> None: ...
    @overload
    def __init__(
        self, buffer: int, dtype: str, shape: Sequence[int], strides: Sequence[int], /
    ) -> None: ...
    def restrided(self, shape: Sequence[int], strides: Sequence[int], offset: int, /) -> Array: ...
    def parts(self) -> Array: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def strides(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> str: ...
    @property
    def item_bytes(self) -> int: ...
    @property
    def address(self) -> int: ...
    @property
    def aligned(self) -> bool: ...
    @property
    def device(self) -> int: ...

@final
class Recording:
    """Takes the place of the context in any call below, to record it for a JAX program."""

    def __init__(self, key: str, arguments: object, /) -> None: ...

@final
class Context:
    @staticmethod
    def cpu() -> Context: ...
    @staticmethod
    def cuda(
        device: int,
        stream: int,
        allocate: Callable[[int], tuple[int, object]] | None,
        /,
    ) -> Context: ...
    @property
    def threads(self) -> int: ...
    def capturing(self) -> bool: ...
    def synchronize(self) -> None: ...

def result_dtype(op: str, dtype: str, /) -> str: ...
def scan_dtype(op: str, dtype: str, /) -> str: ...
def build() -> tuple[str, str, str]: ...
def gpus() -> list[tuple[int, str, int, int]]: ...
def set_cpu_threads(threads: int, /) -> None: ...
def set_tuning(path: str | None, /) -> None: ...
def hold_other_threads() -> None: ...
def release_memory() -> None: ...
def routes_of(calls: Callable[[], object]) -> list[str]: ...
def reduce(
    context: Context,
    items: Array,
    factors: Array | None,
    cut: list[int] | Array | tuple[Array, int] | None,
    where: Array | None,
    skip_nan: bool,
    take: Array | None,
    count: Array | None,
    output: Array,
    op: str,
    strategy: str,
    ddof: int,
    fill: float | None,
    /,
) -> None: ...
def scan(
    context: Context,
    items: Array,
    cut: int | Array | None,
    output: Array,
    op: str,
    strategy: str,
    exclusive: bool,
    reverse: bool,
    count: Array | None,
    /,
) -> None: ...
def sort(
    context: Context,
    keys: Array,
    values: Array | None,
    cut: int | Array | None,
    sorted_keys: Array | None,
    sorted_values: Array | None,
    descending: bool,
    bits: tuple[int, int],
    count: Array | None,
    /,
) -> None: ...
def zero_uncovered(
    context: Context, output: Array, bounds: Array, are_offsets: bool, /
) -> None: ...
def gemm(
    context: Context,
    a: Array,
    b: Array,
    c: Array,
    alpha: float,
    beta: float,
    precision: str,
    bias: Array | None,
    offsets: Array | None,
    /,
) -> None: ...
def write_states(
    context: Context,
    items: Array,
    factors: Array | None,
    cut: list[int] | Array | tuple[Array, int] | None,
    where: Array | None,
    skip_nan: bool,
    take: Array | None,
    count: Array | None,
    states: Array,
    of_moments: bool,
    /,
) -> None: ...
def accumulate(context: Context, items: Array, state: Array, /) -> None: ...
def round_states(context: Context, states: Array, output: Array, op: str, ddof: int, /) -> None: ...
def softmax(
    context: Context,
    items: Array,
    cut: int | Array | tuple[Array, int],
    output: Array,
    name: str,
    /,
) -> None: ...
def count_in_bins(
    context: Context,
    items: Array,
    edges: Array | None,
    weights: Array | None,
    axis: int | None,
    counts: Array,
    /,
) -> None: ...
def even_edges(context: Context, low: float, high: float, edges: Array, /) -> None: ...
def index_add(
    context: Context, items: Array, index: Array, destination: Array, axis: int, /
) -> None: ...
def select(
    context: Context,
    keeps_others: bool,
    items: Array,
    mask: Array,
    output: Array,
    found: Array,
    count: Array | None,
    /,
) -> None: ...
def flatnonzero(
    context: Context, mask: Array, indices: Array, found: Array, count: Array | None, /
) -> None: ...
def runs(
    context: Context,
    keys: Array,
    run_keys: Array,
    offsets: Array,
    pads_offsets: bool,
    found: Array,
    count: Array | None,
    /,
) -> None: ...
def unique(
    context: Context,
    keys: Array,
    values: Array,
    inverse: Array | None,
    counts: Array | None,
    found: Array,
    count: Array | None,
    /,
) -> None: ...
def searchsorted(
    context: Context,
    table: Array,
    keys: Array,
    places: Array,
    is_right: bool,
    table_count: Array | None,
    count: Array | None,
    /,
) -> None: ...
def topk(
    context: Context,
    items: Array,
    cut: int | Array | None,
    k: int,
    values: Array,
    indices: Array,
    largest: bool,
    /,
) -> None: ...
def quantile(
    context: Context,
    items: Array,
    cut: list[int] | Array | None,
    fractions: list[float] | None,
    output: Array,
    skip_nan: bool,
    /,
) -> None: ...
def sample(
    context: Context,
    weights: Array,
    u: Array,
    top_k: int | Array,
    top_p: float | Array,
    indices: Array,
    /,
) -> None: ...
def add_plain_library(
    classes: tuple[type, ...],
    exchange_api: object,
    empty: object,
    dtypes: tuple[object, ...],
    framework: object,
    /,
) -> None: ...
def any_true(probes: tuple[Callable[[], object], ...], /) -> bool: ...
def entries_of(operation: object, /) -> tuple[Callable[..., Any], Callable[..., Any]]: ...

# Each of these does a call on ordinary CPU arrays but does not trim the results, or returns None.
def plain_flatnonzero(mask: object, /) -> Any: ...
def plain_runs(keys: object, /) -> Any: ...
def plain_unique(with_inverse: bool, with_counts: bool, x: object, /) -> Any: ...
