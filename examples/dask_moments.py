"""The exact mean and variance of each column of a Dask array, however the array is chunked."""

import dask.array as da
import numpy as np

import warpwright as ww


def mean_and_variance(table):
    """Each chunk gives a state for each of its columns, and Dask adds the states as integers."""
    states = table.map_blocks(
        ww.moments_state,
        axis=0,
        skip_nan=True,
        keepdims=True,
        new_axis=2,
        chunks=(1, table.chunks[1], ww.MOMENTS_STATE_WORDS),
        meta=np.empty((0, 0, 0), np.int64),
    )
    totals = states.sum(axis=0).compute()
    return ww.round_mean(totals), ww.round_var(totals, ddof=1)


# The noise is small beside the later columns' means, and one reading in a hundred is missing.
random = np.random.default_rng(1)
readings = np.array([0, 1e9, 1e15]) + random.standard_normal((100_000, 3))
readings[random.random(readings.shape) < 0.01] = np.nan

for chunks in (100_000, 3), (30_000, 2), (7919, 1):
    mean, variance = mean_and_variance(da.from_array(readings, chunks))
    assert (mean == ww.mean(readings, axis=0, skip_nan=True)).all()
    assert (variance == ww.var(readings, axis=0, skip_nan=True, ddof=1)).all()
    print(f"chunks of {chunks}: means {mean.tolist()}, variances {variance.tolist()}")
