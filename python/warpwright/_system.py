"""The build, the devices, and waiting for them."""

import os
from collections.abc import Callable
from typing import NamedTuple

from . import _core
from ._call import Call


class Build(NamedTuple):
    """What this build of the library holds."""

    version: str
    #: The instruction set that this CPU runs.
    cpu_target: str
    #: Empty in a build without CUDA.
    cuda_architectures: str


class Gpu(NamedTuple):
    """A GPU that the library can run on."""

    device: int
    name: str
    #: 90 for 9.0.
    compute_capability: int
    memory_bytes: int


def this_build() -> Build:
    """What this build of the library holds."""
    return Build(*_core.build())


def gpus() -> list[Gpu]:
    """The usable GPUs: none without a driver, or in a build without CUDA."""
    return [Gpu(*each) for each in _core.gpus()]


def include_dir() -> str:
    """The directory to give a compiler with `-I`, for kernels that include `<warpwright/...>`."""
    return os.path.join(os.path.dirname(_core.__file__), "include")


def set_cpu_threads(threads: int) -> None:
    """Sets the threads of later calls on the CPU.

    With 0, the default, each call follows the limit then in force: `torch.set_num_threads`,
    `omp_set_num_threads` or `OMP_NUM_THREADS`, and the calling thread's CPU affinity.
    """
    try:
        _core.set_cpu_threads(threads)
    except ValueError as error:
        raise ValueError(f"set_cpu_threads: {str(error).partition(': ')[2]}") from None


def release_memory() -> None:
    """Gives back to the driver the scratch that the library keeps on each GPU.

    Scratch that came from PyTorch's, CuPy's or JAX's allocator is theirs to release.
    """
    _core.release_memory()


def routes_of(function: Callable[[], object]) -> list[str]:
    """Calls `function`, and gives a line for each operation that it starts on this thread.

    The line names the kernels that the operation chose. `WARPWRIGHT_TRACE=1` prints the same lines
    to standard error. They are for people, and may change with any release.
    """
    return _core.routes_of(function)


def set_tuning(path: str | os.PathLike[str] | None) -> None:
    """Has later calls on a GPU use a file from `warpwright tune`, which changes no result's bits.

    None goes back to the file that `WARPWRIGHT_TUNING` names, or else to the built-in values.
    """
    _core.set_tuning(None if path is None else os.fspath(path))


def synchronize(x: object) -> None:
    """Waits for the stream that a call on `x` would use.

    Raises ValueError if a call on it with `check=False`, or any replayed graph, had bad offsets.
    """
    Call("synchronize", "x", x).context.synchronize()
