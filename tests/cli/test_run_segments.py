"""`warpwright run` with --axis and --offsets, and cumsum."""

import math

import numpy as np
import pytest


@pytest.fixture
def result(warpwright, saved, device, tmp_path):
    def run(operation, values, *flags, offsets=None):
        if offsets is not None:
            flags = (*flags, "--offsets", saved(offsets, "offsets.npy"))
        output = tmp_path / "out.npy"
        warpwright("run", operation, saved(values), *flags, "-o", output, "--device", device)
        return np.load(output)

    return run


def same(got, wanted):
    np.testing.assert_array_equal(got, wanted, strict=True)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_each_axis_agrees_with_numpy(result, axis):
    values = np.asfortranarray(np.random.default_rng(1).normal(size=(3, 40, 5)))
    same(result("sum", values, "--axis", axis), np.apply_along_axis(math.fsum, axis, values))
    same(result("argmin", values, "--axis", axis), values.argmin(axis))
    counts = (values * 100).astype(np.int16)
    same(result("cumsum", counts, "--axis", axis), counts.cumsum(axis))


def test_offsets_cut_the_first_axis(result):
    values = np.float32([[1, 10], [2, 20], [4, 40]])
    offsets = np.uint32([0, 2, 2, 3, 3])
    same(result("sum", values, offsets=offsets), np.float32([[3, 30], [0, 0], [4, 40], [0, 0]]))
    same(result("max", values[:, 0], "--fill", "-1", offsets=offsets), np.float32([2, -1, 4, -1]))
    same(result("cumsum", values[:, 0], "--exclusive", offsets=offsets), np.float32([0, 1, 0]))
    backwards = result("cumsum", np.float32([1, 2, 4]), "--reverse")
    same(backwards, np.float32([7, 6, 4]))


@pytest.mark.parametrize(
    ("operation", "flags", "wanted"),
    [("min", [], 1), ("max", [], 0), ("min", ["--fill", "0"], 0), ("max", ["--fill", "7"], 1)],
)
def test_an_empty_segment_of_bools_gives_a_bool(result, operation, flags, wanted):
    got = result(operation, [False], *flags, offsets=[0, 0, 1])
    assert got.dtype == bool
    same(got.view(np.uint8), np.uint8([wanted, 0]))


def test_cumsum_takes_the_last_axis_and_numpys_types(result):
    same(result("cumsum", np.array([[True, True], [False, True]])), np.int64([[1, 2], [0, 1]]))
    same(result("cumsum", np.int8([120, 20]), "--dtype", "i32"), np.int32([120, 140]))
    same(result("cumsum", np.float16(3)), np.float16(3))
    same(result("cumsum", np.zeros((2, 0))), np.zeros((2, 0)))


def test_an_array_result_is_printed_unless_it_is_saved(warpwright, saved, tmp_path):
    path = saved([[1, 2], [3, 4]])
    assert warpwright("run", "cumsum", path).stdout == "1 3\n3 7\n"
    assert warpwright("run", "sum", path, "--axis", "0").stdout == "4\n6\n"
    assert warpwright("run", "cumsum", path, "-o", tmp_path / "out.npy").stdout == ""


@pytest.mark.parametrize(
    ("operation", "offsets", "cause"),
    [
        ("sum", [0, 3, 2, 1], "offsets[2] is 2, less than the 3 before it"),
        ("sum", [0, 5], "offsets[1] is 5, outside 0 to 4"),
        ("sum", [-1, 4], "offsets[0] is -1"),
        ("cumsum", [3, 1], "offsets[1] is 1, less than the 3 before it"),
        ("sum", [0.0, 4.0], "must be integers"),
        ("sum", [[0, 4]], "one axis"),
    ],
)
def test_bad_offsets_name_the_first_bad_index(warpwright, saved, device, operation, offsets, cause):
    flags = ["--offsets", saved(offsets, "offsets.npy"), "--device", device]
    assert cause in warpwright("run", operation, saved([1.0] * 4), *flags, status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["sum", "--axis", "2"], "no axis 2"),
        (["sum", "--exclusive"], "cumsum only"),
        (["sum", "--fill", "0"], "--fill applies"),
        (["cumsum", "--dtype", "f16"], "wider float"),
    ],
)
def test_options_that_do_not_apply_are_refused(warpwright, saved, arguments, cause):
    assert cause in warpwright("run", *arguments, saved([[1.0]]), status=2).stderr


def test_items_outside_every_segment_give_zeros(result):
    values, offsets = np.arange(8, 0, -1), [2, 5, 7]
    assert result("cumsum", values, offsets=offsets).tolist() == [0, 0, 6, 11, 15, 3, 5, 0]
    assert result("sort", values, offsets=offsets).tolist() == [0, 0, 4, 5, 6, 2, 3, 0]
