"""Runs one call: verifies it, and then times it and its peers."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch

import warpwright as ww

from .calls import Call
from .checks import WrongResult
from .inputs import Inputs, make_inputs
from .operations import FAMILIES, Function, Operation
from .timing import Clock, Timing


@dataclass
class Outcome:
    """What became of a call."""

    call: Call
    routes: list[str] = field(default_factory=list)
    #: Why the call is not verified.
    failure: str | None = None
    ours: Timing | None = None
    #: The faster peer.
    peer_name: str | None = None
    peer: Timing | None = None
    #: The peers that were not timed, and why.
    absent_peers: dict[str, str] = field(default_factory=dict)

    @property
    def speedup(self) -> float | None:
        """The peer's time over ours."""
        if self.ours is None or self.peer is None:
            return None
        return self.peer.microseconds / self.ours.microseconds


def _summary(error: Exception) -> str:
    first_line = str(error).partition("\n")[0]
    return f"{type(error).__name__}: {first_line}"


def peers_of(operation: Operation, inputs: Inputs) -> dict[str, tuple[Function, Inputs]]:
    """The peers that can take the call's device and dtype, each with arrays of its own library."""
    peers = {"PyTorch": (operation.in_torch, inputs)}
    if inputs.x.device.type == "cpu" and inputs.x.dtype != torch.bfloat16:
        peers["NumPy"] = (operation.in_numpy, inputs.in_numpy())
    return peers


def _time(outcome: Outcome, operation: Operation, inputs: Inputs, clock: Clock) -> None:
    for name, (peer, arrays) in peers_of(operation, inputs).items():
        try:
            if peer(arrays) is None:
                outcome.absent_peers[name] = "no equivalent"
                continue
            timing = clock(partial(peer, arrays))
        except Exception as error:
            outcome.absent_peers[name] = _summary(error)
            continue
        if outcome.peer is None or timing.microseconds < outcome.peer.microseconds:
            # Ours takes the faster peer's arrays, so that both pay for the same allocator.
            outcome.peer_name, outcome.peer, inputs = name, timing, arrays
    outcome.ours = clock(partial(operation.ours, inputs))


def measure(call: Call, device: str, clock: Clock | None) -> Outcome:
    """Without a clock, the call is only verified."""
    outcome = Outcome(call)
    operation = FAMILIES[call.family].operations[call.operation]
    stage = "making the inputs"
    try:
        generator = torch.Generator(device).manual_seed(call.data_seed)
        inputs = make_inputs(call.arguments, generator)

        stage = "our call"
        results: list[Any] = []
        outcome.routes = ww.routes_of(lambda: results.append(operation.ours(inputs)))
        ww.synchronize(inputs.x)

        stage = "the check"
        operation.check(inputs, results.pop(), generator)

        stage = "timing our call"
        if clock is not None:
            with np.errstate(all="ignore"):
                _time(outcome, operation, inputs, clock)
    except WrongResult as error:
        outcome.failure = f"wrong result: {error}"
    except Exception as error:
        outcome.failure = f"{stage} raised {_summary(error)}"
    return outcome
