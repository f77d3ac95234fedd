"""Runs the survey that the options describe."""

import json
import time
from argparse import Namespace
from typing import Any

import torch

import warpwright as ww

from . import report
from .measure import measure
from .operations import draw_call
from .timing import GpuClock, cpu_clock


def _set_up_libraries(threads: int) -> None:
    ww.set_cpu_threads(threads)
    torch.set_num_threads(threads)
    # The peer's products must keep every bit of their inputs and add in float32, as ours do.
    torch.set_float32_matmul_precision("highest")
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False


def _say(*lines: str) -> None:
    print(*lines, sep="\n", flush=True)


def run(options: Namespace, indices: dict[str, range]) -> int:
    """Runs each family's calls that `indices` names, and returns the number that failed."""
    _set_up_libraries(options.threads)
    clock = GpuClock() if options.device == "cuda" else cpu_clock
    machine = report.machine(options.device, options.threads)
    command = (
        f"python -m warpwright.survey --seed {options.seed} --device {options.device} "
        f"--max-items {options.max_items} --threads {options.threads}"
    )
    _say(machine, command, "A ratio is the peer's time over ours: above 1x, ours is faster.")

    families: dict[str, Any] = {}
    failures = 0
    for family, chosen in indices.items():
        _say("")
        start, outcomes = time.perf_counter(), []
        for index in chosen:
            call = draw_call(options.seed, family, index, options.max_items)
            outcomes.append(outcome := measure(call, options.device, clock))
            if outcome.failure is not None:
                failures += 1
                _say(
                    "FAILED", *report.call_lines(outcome), f"{'':11}{command} --repeat {call.name}"
                )
            elif options.repeat:
                _say(*report.call_lines(outcome))
        if not options.repeat:
            _say(*report.family_lines(family, outcomes, time.perf_counter() - start))
        families[family] = report.family_json(outcomes)
        if options.json:  # After each family, so that an interrupted survey keeps what it has.
            whole = {"machine": machine, "command": command, "families": families}
            options.json.write_text(json.dumps(whole, indent=1) + "\n")
    return failures
