"""Per-event sums over ragged lists, as in particle physics. CuPy or PyTorch arrays work alike."""

import math

import numpy as np

import warpwright as ww

random = np.random.default_rng(1)
particles = random.poisson(4, 100_000)  # Some events have none.
offsets = np.concatenate([[0], ww.cumsum(particles)])
momenta = random.exponential(20, offsets[-1])

totals = ww.sum(momenta, offsets=offsets)
hardest = ww.max(momenta, offsets=offsets, fill=0)
ranked = ww.sort(momenta, offsets=offsets, descending=True)

busiest = int(ww.argmax(particles))
assert totals[busiest] == math.fsum(momenta[offsets[busiest] : offsets[busiest + 1]])
assert hardest[busiest] == ranked[offsets[busiest]]
print(f"{ww.sum(totals > 100)} of {len(totals)} events pass the cut")
