"""Exact sums, scans, sorts, selections and matrix products for NVIDIA GPUs and CPUs.

Every function takes NumPy, PyTorch, CuPy or JAX arrays without copying them, runs where they are,
and returns the same kind of array. The same inputs always give the same bits.
"""

from ._exit import guard_exit as _guard_exit
from ._histogram import bincount, histogram
from ._index_add import index_add
from ._matmul import gemm, matmul
from ._quantile import median, quantile
from ._reduce import (
    argmax,
    argmin,
    dot,
    max,
    mean,
    min,
    norm,
    plain_sum,
    std,
    sum,
    sum_and_squares,
    sum_of_squares,
    var,
)
from ._runs import runs, unique
from ._sample import sample
from ._scan import cummax, cummin, cumsum
from ._searchsorted import searchsorted
from ._select import flatnonzero, partition_by, select
from ._softmax import log_softmax, logsumexp, softmax
from ._sort import argsort, sort, sort_pairs
from ._sum_state import (
    DOT_STATE_WORDS,
    MOMENTS_STATE_WORDS,
    SUM_STATE_WORDS,
    accumulate,
    dot_state,
    moments_state,
    round_mean,
    round_std,
    round_sum,
    round_var,
    sum_state,
)
from ._system import (
    Build,
    Gpu,
    gpus,
    include_dir,
    release_memory,
    routes_of,
    set_cpu_threads,
    set_tuning,
    synchronize,
    this_build,
)
from ._topk import topk

__version__ = this_build().version
_guard_exit()

__all__ = [
    "DOT_STATE_WORDS",
    "MOMENTS_STATE_WORDS",
    "SUM_STATE_WORDS",
    "Build",
    "Gpu",
    "accumulate",
    "argmax",
    "argmin",
    "argsort",
    "bincount",
    "cummax",
    "cummin",
    "cumsum",
    "dot",
    "dot_state",
    "flatnonzero",
    "gemm",
    "gpus",
    "histogram",
    "include_dir",
    "index_add",
    "log_softmax",
    "logsumexp",
    "matmul",
    "max",
    "mean",
    "median",
    "min",
    "moments_state",
    "norm",
    "partition_by",
    "plain_sum",
    "quantile",
    "release_memory",
    "round_mean",
    "round_std",
    "round_sum",
    "round_var",
    "routes_of",
    "runs",
    "sample",
    "searchsorted",
    "select",
    "set_cpu_threads",
    "set_tuning",
    "softmax",
    "sort",
    "sort_pairs",
    "std",
    "sum",
    "sum_and_squares",
    "sum_of_squares",
    "sum_state",
    "synchronize",
    "this_build",
    "topk",
    "unique",
    "var",
]
