"""Users' own kernels, which CuPy compiles with NVRTC from the package's headers."""

import math
from pathlib import Path

import numpy as np
import pytest

import warpwright as ww

SOURCE = Path(__file__).parents[1] / "builds/pieces.cu"
THREADS = 160
TILE = THREADS * 8

in_cupy = pytest.mark.parametrize("place", ["cupy-cuda"], indirect=True)


@pytest.fixture
def launch(place):
    """Runs a kernel of `SOURCE` in one block, and copies what it wrote back to NumPy's arrays."""
    cupy = place.module

    def run(name, *arguments):
        options = ("-std=c++20", f"-I{ww.include_dir()}")
        kernel = cupy.RawKernel(SOURCE.read_text(), name, options=options)
        moved = [cupy.asarray(a) if isinstance(a, np.ndarray) else np.int32(a) for a in arguments]
        kernel((1,), (THREADS,), tuple(moved))
        for array, result in zip(arguments, moved, strict=True):
            if isinstance(array, np.ndarray):
                array[...] = result.get()

    return run


def floats_of_any_size(dtype, count):
    """Random bit patterns of finite numbers, small enough that their sum is finite too."""
    items = np.frombuffer(np.random.default_rng(1).bytes(2 * count * dtype().itemsize), dtype)
    return items[abs(items) < np.finfo(dtype).max / count][:count]


def test_the_package_holds_the_headers():
    assert (Path(ww.include_dir()) / "warpwright/cuda/block/sort.cuh").is_file()


@in_cupy
def test_warps_and_blocks_reduce_and_scan(launch):
    values = np.random.default_rng(1).integers(-(2**50), 2**50, THREADS)
    results = np.zeros((6, THREADS), np.int64)
    launch("reduce_and_scan", values, results)
    in_warps = values.reshape(-1, 32).cumsum(1).ravel()
    assert np.array_equal(results[0, ::32], in_warps[31::32])
    assert results[1, 0] == values.sum()
    scans = [in_warps, in_warps - values, values.cumsum(), values.cumsum() - values]
    assert np.array_equal(results[2:], scans)


@in_cupy
@pytest.mark.parametrize("count", [TILE, 777])
def test_a_tile_keeps_its_order_and_its_bits(launch, count):
    keys, copies = floats_of_any_size(np.float32, TILE), np.zeros(TILE, np.float32)
    launch("copy_tile", keys, count, copies)
    assert copies[:count].tobytes() == keys[:count].tobytes()
    assert not copies[count:].any()


@in_cupy
def test_ranks_are_stable(launch):
    keys = np.random.default_rng(1).integers(0, 2**32, TILE, np.uint32)
    ranks = np.zeros((4, TILE), np.int32)
    launch("rank_tile", keys, ranks)
    for found, digits in zip(ranks, [16, 16, 16, 256], strict=True):
        assert np.array_equal(found, np.argsort(np.argsort(keys % digits, kind="stable")))


@in_cupy
def test_a_block_sorts_as_numpy_does(launch):
    keys = floats_of_any_size(np.float32, TILE)
    keys[::9] = np.resize([0.0, np.nan, -0.0, np.inf, 1e-45, -np.inf, -np.nan], keys[::9].size)
    order = np.argsort(keys, kind="stable")
    wanted, places = keys[order], np.arange(TILE, dtype=np.int32)
    launch("sort_tile", keys, places)
    assert np.array_equal(places, order)
    assert keys.tobytes() == wanted.tobytes()


@in_cupy
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_sum_is_exact_though_cupy_flushes_subnormals(launch, dtype):
    large = floats_of_any_size(dtype, 500)
    subnormals = np.arange(1, 100, dtype=dtype) * np.finfo(dtype).smallest_subnormal
    ordinary = np.random.default_rng(1).integers(-999, 999, 1000).astype(dtype) / dtype(8)
    for items in ordinary, np.concatenate([large, subnormals, -large]):
        total, state = np.zeros(1, dtype), np.zeros(ww.SUM_STATE_WORDS, np.int64)
        launch(f"exact_sum_f{8 * items.itemsize}", items, items.size, total, state)
        assert total[0] == math.fsum(items.tolist())
        assert np.array_equal(state, ww.sum_state(items))
