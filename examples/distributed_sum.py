"""A sum with the same bits for any number of ranks, by NCCL on GPUs or gloo on CPUs.

Usage: torchrun --nproc-per-node 2 distributed_sum.py cpu|cuda [INIT_METHOD]
"""

import os
import sys

import torch
import torch.distributed as dist

import warpwright as ww

if len(sys.argv) < 2 or sys.argv[1] not in ("cpu", "cuda"):
    sys.exit(__doc__)
device, init_method = (*sys.argv[1:], "env://")[:2]
rank, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
if device == "cuda":
    torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
backend = "nccl" if device == "cuda" else "gloo"
dist.init_process_group(backend, init_method, rank=rank, world_size=ranks)

torch.manual_seed(1)
everything = (torch.randn(1_000_000) * 10 ** (5 * torch.randn(1_000_000))).to(device)
mine = everything[rank::ranks]

state = ww.sum_state(mine)
dist.all_reduce(state)
total = ww.round_sum(state)

assert total == ww.sum(everything, dtype=torch.float64)
dist.destroy_process_group()
print(total.item().hex())
