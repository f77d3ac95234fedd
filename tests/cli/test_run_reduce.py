"""`warpwright run`: dot products, several axes, items left out or taken, states and softmax."""

import numpy as np
import pytest


@pytest.fixture
def as_paths(saved):
    """Replaces each array among some arguments by the path of a file that holds it."""
    return lambda arguments: [
        saved(each, f"{i}.npy") if isinstance(each, (list, np.ndarray)) else each
        for i, each in enumerate(arguments)
    ]


@pytest.fixture
def result(warpwright, as_paths, device, tmp_path):
    def run(*arguments):
        warpwright("run", *as_paths(arguments), "-o", tmp_path / "out.npy", "--device", device)
        return np.load(tmp_path / "out.npy")

    return run


def same(got, wanted):
    np.testing.assert_array_equal(got, wanted, strict=True)


def test_norm_and_std_do_not_overflow_on_the_way(result):
    same(result("norm", np.float32([3, 4]) * np.float32(2**100)), np.float32(5 * 2.0**100))
    same(result("std", np.float64([1, 3, 5]) * 2.0**600, "--ddof", 1), np.float64(2.0**601))


def test_a_reduction_takes_several_axes(result):
    values = np.random.default_rng(1).integers(-99, 99, (2, 3, 4, 5))
    same(result("sum", values, "--axis", "-1,1"), values.sum((1, 3)))
    same(result("max", "--axis", 0, "--axis", 1, values), values.max((0, 1)))
    many = values.reshape(2, 1, 1, 3, 2, 2, 1, 1, 5, 1)
    same(result("sum", many, "--axis", "3,8"), many.sum((3, 8)))


def test_dot_is_exact_and_broadcasts(result):
    same(result("dot", np.float32([1e30, 1, 1e30]), np.float32([1e30, 3, -1e30])), np.float32(3))
    matrix, vector = np.arange(6.0).reshape(2, 3), np.float64([1, 10, 100])
    same(result("dot", vector, matrix, "--axis", 1), matrix @ vector)


def test_take_gathers_rows(result):
    csr = ["--offsets", [0, 2, 2, 3], "--take", np.uint8([0, 3, 1])]
    same(result("dot", [1.0, 2.0, 3.0], [1.0, 10.0, 0.0, 100.0], *csr), np.float64([201, 0, 30]))
    table = np.arange(8.0).reshape(4, 2)
    same(result("sum", table, *csr), np.float64([[6, 8], [0, 0], [2, 3]]))
    same(result("sum", table, "--take", [3, 3, 0], "--axis", 1), np.float64([13, 13, 1]))


def test_where_and_skip_nan_leave_items_out(result):
    values = np.float32([[1, np.nan, 5], [8, 2, 4]])
    same(result("mean", values, "--skip-nan"), np.float32(4))
    same(result("sum", values, "--where", [True, False, True], "--axis", 1), np.float32([6, 12]))
    same(result("argmax", values, "--where", [[True], [False]], "--skip-nan"), np.int64(2))
    same(result("min", values, "--where", [False], "--fill", 7), np.float32(7))


def test_states_add_up_and_round(result):
    first, second = np.float64([[1e9 + 1, 1], [1e9 + 3, 1]]), np.float64([[1e9 + 5, 1]])
    moments = sum(result("moments_state", part, "--axis", 0) for part in (first, second))
    same(result("round_var", moments, "--ddof", 1), np.float64([4, 0]))
    same(result("round_std", moments, "--ddof", 1, "--dtype", "f32"), np.float32([2, 0]))
    same(result("round_mean", result("sum_state", [1, 2])), np.float64(1.5))
    same(result("round_sum", result("dot_state", [1, 2], [3, 4])), np.float64(11))


def test_softmax_and_its_logarithms_take_the_last_axis_or_offsets(result):
    values = np.random.default_rng(1).normal(size=(3, 5))
    totals = np.log(np.exp(values).sum(1))
    np.testing.assert_allclose(result("logsumexp", values), totals, 1e-14)
    np.testing.assert_allclose(result("log_softmax", values), values - totals[:, None], 1e-14)
    halves = result("softmax", np.ones((4, 2), np.float16), "--offsets", [1, 3], "--dtype", "f32")
    same(halves, np.float32([[0, 0], [0.5, 0.5], [0.5, 0.5], [0, 0]]))
    same(result("logsumexp", [2.0], "--offsets", [0, 0, 1]), np.float64([-np.inf, 2]))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["dot", [1.0]], "dot needs two inputs"),
        (["dot", [[1.0]], [[1.0]]], "matmul"),
        (["dot", [1.0, 2.0], [1.0, 2.0, 3.0]], "does not broadcast"),
        (["dot", [1.0], [1]], "must be alike"),
        (["sum", [1.0], "--where", [1.0]], "must be bool"),
        (["sum", [1.0], "--take", [0, 1]], "take[1] is 1"),
        (["sum", [1.0], "--take", [0.0]], "must be integers"),
        (["sum", [[1.0]], "--axis", "1,-1"], "axis 1 is named twice"),
        (["softmax", [1.0], "--where", [True]], "--where applies"),
        (["softmax", [1]], "must be a float type"),
        (["cumsum", [[1.0]], "--axis", "0,1"], "more than one --axis"),
        (["round_sum", [0] * 72], "73, 142 or 211"),
        (["round_var", [0] * 73], "holds no variance"),
    ],
)
def test_bad_usage_names_the_cause(warpwright, as_paths, arguments, cause):
    assert cause in warpwright("run", *as_paths(arguments), status=2).stderr
