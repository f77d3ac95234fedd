"""Times a function that has already run once, on a GPU or on the CPU."""

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

import torch

# Samples stop at this count or after this many seconds, so a slow call is timed only once.
_MOST_SAMPLES = 25
_SAMPLING_SECONDS = 0.015


class Timing(NamedTuple):
    """Medians, in microseconds."""

    microseconds: float
    #: The host's time in a GPU call, which is no part of `microseconds`.
    host_microseconds: float | None = None


Clock = Callable[[Callable[[], object]], Timing]


def _samples(take: Callable[[], tuple[float, ...]]) -> list[float]:
    """The median of each figure that `take` gives in seconds, in microseconds."""
    deadline = time.perf_counter() + _SAMPLING_SECONDS
    samples = [take()]
    while len(samples) < _MOST_SAMPLES and time.perf_counter() < deadline:
        samples.append(take())
    return [1e6 * statistics.median(figures) for figures in zip(*samples, strict=True)]


def _seconds_in(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def _wait_for_idle_threads() -> None:
    """Sleeps until the process stops using the CPU, as a library's threads spin after its call."""
    nap = 0.01  # The kernel may count other threads' time only this often.
    for _ in range(30):
        used = time.process_time()
        time.sleep(nap)
        if time.process_time() - used < nap / 4:
            return


def cpu_clock(function: Callable[[], object]) -> Timing:
    """The wall clock, with the cores to itself."""
    _wait_for_idle_threads()
    # A core that has idled is slow for some milliseconds.
    warm = time.perf_counter() + 0.015
    while time.perf_counter() < warm:
        seconds = _seconds_in(function)
        if seconds > 0.1:  # That slow start is lost in so long a call.
            return Timing(1e6 * seconds)
    return Timing(*_samples(lambda: (_seconds_in(function),)))


class GpuClock:
    """CUDA events round a call, which is queued behind reads that flush L2.

    The reads keep the GPU busy while the host makes the call, so the events do not count the host.
    """

    # A call that waits for the GPU outlasts any number of reads, so their number is bounded.
    _MOST_READS = 128
    # The host's share of a call that takes this many seconds is too small to warrant a retake.
    _LONG_CALL = 0.02

    def __init__(self) -> None:
        l2_bytes = torch.cuda.get_device_properties().L2_cache_size
        self._flush = torch.ones(5 * l2_bytes // 4, dtype=torch.float32, device="cuda")
        self._start = torch.cuda.Event(enable_timing=True)
        self._stop = torch.cuda.Event(enable_timing=True)

    def __call__(self, function: Callable[[], object]) -> Timing:
        reads = 2

        def take() -> tuple[float, float]:
            nonlocal reads
            while True:
                for _ in range(reads):
                    self._flush.sum()
                self._start.record()
                host = _seconds_in(function)
                self._stop.record()
                host_was_late = self._start.query()
                self._stop.synchronize()
                device = 1e-3 * self._start.elapsed_time(self._stop)
                if not host_was_late or reads >= self._MOST_READS or device > self._LONG_CALL:
                    return device, host
                reads *= 2

        torch.cuda.synchronize()
        return Timing(*_samples(take))
