"""`warpwright run sort` and `argsort` against NumPy."""

import numpy as np
import pytest


@pytest.fixture
def run(warpwright, saved, tmp_path, device):
    def call(operation, keys, *options):
        out = tmp_path / "out.npy"
        warpwright("run", operation, saved(keys), "-o", out, "--device", device, *options)
        return np.load(out)

    return call


@pytest.mark.parametrize(("dtype", "axis"), [("f4", -1), ("f2", 0), ("i8", 1), ("bool", 2)])
def test_any_axis_sorts_as_in_numpy(run, dtype, axis):
    keys = np.random.default_rng(1).integers(-9, 9, (5, 40, 300)).astype(dtype)
    if keys.dtype.kind == "f":
        keys.flat[::7] = -np.nan
        keys.flat[::11] = -0.0
    np.testing.assert_array_equal(
        run("sort", keys, "--axis", axis), np.sort(keys, axis), strict=True
    )
    np.testing.assert_array_equal(
        run("argsort", keys, "--axis", axis), np.argsort(keys, axis, kind="stable"), strict=True
    )


def test_segments_sort_descending_with_indices_from_their_starts(run, saved):
    offsets = saved(np.uint8([0, 3, 3, 5]), "offsets.npy")
    options = "--offsets", offsets, "--descending", "--dtype", "i32"
    got = run("argsort", np.int16([1, 5, 1, 7, 8]), *options)
    np.testing.assert_array_equal(got, np.int32([1, 0, 2, 1, 0]), strict=True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["sum", "--descending"], "--descending applies to sort and argsort"),
        (["sort", "--dtype", "f32"], "it must be f64"),
        (["argsort", "--dtype", "u8"], "indices are u8"),
        (["sort", "--axis", "1"], "no axis 1"),
    ],
)
def test_bad_usage_names_the_cause(warpwright, saved, arguments, cause):
    done = warpwright("run", arguments[0], saved(np.ones(3)), *arguments[1:], status=2)
    assert cause in done.stderr
