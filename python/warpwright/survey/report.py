"""The survey's text and JSON."""

import platform
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch

import warpwright as ww

from .measure import Outcome
from .timing import Timing

_WORST_CALLS = 10


def machine(device: str, threads: int) -> str:
    """The device and the versions."""
    if device == "cuda":
        where = f"{torch.cuda.get_device_name()}, CUDA {torch.version.cuda}"
    else:
        where = f"CPU ({platform.machine()}, {ww.this_build().cpu_target}), threads: {threads}"
    versions = f"Warpwright {ww.__version__}, PyTorch {torch.__version__}, NumPy {np.__version__}"
    return f"{where}; {versions}"


def _time(timing: Timing) -> str:
    host = timing.host_microseconds
    return f"{timing.microseconds:,.1f} us" + ("" if host is None else f" (host {host:,.1f})")


def _ratio(ratio: float) -> str:
    return f"{ratio:.3g}x" if ratio < 100 else f"{ratio:.0f}x"


def call_lines(outcome: Outcome) -> list[str]:
    """A call, its times and its routes."""
    ratio = "-" if outcome.speedup is None else _ratio(outcome.speedup)
    timings = [("ours", outcome.ours), (outcome.peer_name, outcome.peer)]
    times = [f"{name} {_time(timing)}" for name, timing in timings if timing is not None]
    times += [f"{name}: {reason}" for name, reason in outcome.absent_peers.items()]
    routes = [
        route if count == 1 else f"{route} ({count} times)"
        for route, count in Counter(outcome.routes).items()
    ]
    details = [outcome.failure or "; ".join(times), f"route: {'; '.join(routes) or 'none'}"]
    first = f"{ratio:>9}  {outcome.call.name}  {outcome.call}"
    return [first, *(f"{'':11}{line}" for line in details)]


def _geometric_mean(outcomes: Sequence[Outcome]) -> float | None:
    speedups = [each.speedup for each in outcomes if each.speedup is not None]
    return statistics.geometric_mean(speedups) if speedups else None


def _median_host(timings: Sequence[Timing | None]) -> float | None:
    hosts = [each.host_microseconds for each in timings if each and each.host_microseconds]
    return statistics.median(hosts) if hosts else None


def family_lines(family: str, outcomes: Sequence[Outcome], seconds: float) -> list[str]:
    """A family's summary, and its worst calls first."""
    compared = [each for each in outcomes if each.speedup is not None]
    compared.sort(key=lambda each: each.speedup or 0)
    failed = sum(each.failure is not None for each in outcomes)
    counts = f"{len(outcomes)} calls in {seconds:.0f} s, {failed} failed, {len(compared)} compared"
    lines = [f"{family}: {counts}"]

    if (mean := _geometric_mean(compared)) is not None:
        lost = sum((each.speedup or 0) < 1 for each in compared) / len(compared)
        lines.append(f"  Geometric mean {_ratio(mean)}; {lost:.0%} of the compared calls lost")
    if (ours := _median_host([each.ours for each in compared])) is not None:
        theirs = _median_host([each.peer for each in compared])
        lines.append(f"  Median host time a call: ours {ours:.1f} us, the peer's {theirs:.1f} us")
    left_out = Counter(
        f"{each.call.operation} ({'; '.join(map(': '.join, each.absent_peers.items()))})"
        for each in outcomes
        if each.failure is None and each.peer is None
    )
    lines += [f"  Left out: {count} of {what}" for what, count in sorted(left_out.items())]
    return lines + [line for each in compared[:_WORST_CALLS] for line in call_lines(each)]


def family_json(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """A family's mean, and every call in the order drawn."""
    calls = [
        {
            "name": each.call.name,
            "description": str(each.call),
            "operation": each.call.operation,
            **asdict(each.call.arguments),
            "routes": each.routes,
            "failure": each.failure,
            "speedup": each.speedup,
            "ours": each.ours and each.ours._asdict(),
            "peer": each.peer and {"name": each.peer_name, **each.peer._asdict()},
            "absent_peers": each.absent_peers,
        }
        for each in outcomes
    ]
    return {"geometric_mean": _geometric_mean(outcomes), "calls": calls}
