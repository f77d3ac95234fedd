"""The build, the devices, and waiting for them."""

import os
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


def set_cpu_threads(threads: int) -> None:
    """Sets the threads of later calls on the CPU. 0 means every core, or `OMP_NUM_THREADS`."""
    Call.cpu_context = _core.Context.cpu(threads)


def set_tuning(path: str | os.PathLike[str] | None) -> None:
    """Has later calls on a GPU use a file from `warpwright tune`, which changes no result's bits.

    None goes back to the file that `WARPWRIGHT_TUNING` names, or else to the built-in values.
    """
    Call.tuning = None if path is None else _core.Tuning.load(os.fspath(path))


def synchronize(x: object) -> None:
    """Waits for the stream that a call on `x` would use.

    Raises ValueError if a call on it with `check=False`, or in a graph, had bad offsets.
    """
    Call("synchronize", "x", x).context.synchronize()
