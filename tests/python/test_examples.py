"""Each example checks its own answer."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_event_sums():
    assert "events" in subprocess.check_output(
        [sys.executable, EXAMPLES / "event_sums.py"], text=True
    )


def test_invariant_linear(in_torch):
    command = [sys.executable, EXAMPLES / "invariant_linear.py", in_torch.device]
    assert "the same bits" in subprocess.check_output(command, text=True)


def test_distributed_sum_shows_its_usage():
    pytest.importorskip("torch")
    command = [sys.executable, EXAMPLES / "distributed_sum.py"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert "Usage: torchrun" in done.stderr


def test_distributed_sum_has_one_answer_for_any_ranks(in_torch, tmp_path):
    printed = set()
    for ranks in [1] if in_torch.device == "cuda" else [1, 2, 3]:
        loopback = {
            "GLOO_SOCKET_IFNAME": "lo",
            "NCCL_SOCKET_IFNAME": "lo",
            "WORLD_SIZE": str(ranks),
        }
        store = f"file://{tmp_path}/{ranks}"
        running = [
            subprocess.Popen(
                [sys.executable, EXAMPLES / "distributed_sum.py", in_torch.device, store],
                env={**os.environ, **loopback, "RANK": str(rank)},
                stdout=subprocess.PIPE,
                text=True,
            )
            for rank in range(ranks)
        ]
        try:
            printed |= {each.communicate(timeout=200)[0].splitlines()[-1] for each in running}
        finally:
            for each in running:
                each.kill()
        assert [each.returncode for each in running] == [0] * ranks
    assert len(printed) == 1
