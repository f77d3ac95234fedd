import math
import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
from exact import fractions, over_slices, root, rounded, variance
from hypothesis import given
from hypothesis import strategies as st
from places import BFLOAT16, FLOATS, INTEGERS, arrays, assert_same, axes_of, offsets_for, shapes

import warpwright as ww


@given(arrays(FLOATS), st.data())
def test_a_float_sum_is_fsum(place, x, data):
    axis = data.draw(axes_of(x))
    wanted = over_slices(x.astype(np.float64), axis, math.fsum, np.float64)
    assert_same(place.get(ww.sum(place.put(x), axis, dtype="float64")), wanted)


@given(arrays(FLOATS, shapes(min_side=1)), st.data())
def test_moments_are_rounded_once(place, x, data):
    axis = data.draw(axes_of(x))
    dtype = np.float64 if x.dtype == np.float64 else np.float32

    operation, exact = data.draw(
        st.sampled_from(
            [
                (ww.sum, sum),
                (ww.sum_of_squares, lambda items: sum(v * v for v in items)),
                (ww.mean, lambda items: sum(items) / len(items)),
                (ww.var, variance),
                (ww.std, lambda items: root(variance(items))),
                (ww.norm, lambda items: root(sum(v * v for v in items))),
            ]
        )
    )
    wanted = over_slices(x, axis, lambda row: rounded(exact(fractions(row)), dtype), dtype)
    assert_same(place.get(operation(place.put(x), axis)), wanted)


def test_a_root_neither_overflows_nor_underflows_on_the_way(place):
    for scale in 2.0**1020, 2.0**-1074:
        assert place.call(ww.norm, np.array([3 * scale, -4 * scale])) == 5 * scale
        assert place.call(ww.std, np.array([-3 * scale, 3 * scale])) == 3 * scale
    assert place.call(ww.norm, np.int8([[3, 4], [-128, 0]]), axis=1).tolist() == [5, 128]
    assert place.call(ww.std, np.array([1, 3, 5]) + 2**62, ddof=1) == 2
    assert_same(place.call(ww.std, np.ones(1), offsets=[0, 0, 1]), [np.nan, 0])


def _softmax_minus_one_hot(random, shape):
    weights = np.exp(3 * random.standard_normal(shape))
    return np.float32(weights / weights.sum(1, keepdims=True) - np.eye(*shape))


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("var", lambda random, shape: 1e9 + random.standard_normal(shape)),
        ("mean", lambda random, shape: np.exp(-700 * random.random(shape))),
        ("sum", _softmax_minus_one_hot),
        ("mean", lambda random, shape: random.integers(17 * 10**17, 18 * 10**17, shape)),
    ],
)
@pytest.mark.parametrize("length", [4, 128])
def test_rows_that_are_hard_to_estimate_are_exact(changeable, name, make, length):
    x = make(np.random.default_rng(1), (4, length))
    exact = {"var": variance, "sum": sum, "mean": lambda items: sum(items) / length}[name]
    dtype = np.float32 if x.dtype == np.float32 else np.float64
    wanted = over_slices(x, 1, lambda row: rounded(exact(fractions(row)), dtype), dtype)
    assert_same(changeable.call(getattr(ww, name), x, axis=1), wanted)


def test_axes_that_lie_apart_are_reduced_without_a_copy():
    x = np.ones((8, 16, 32, 32), np.float32)
    tracemalloc.start()
    try:
        got = ww.sum(x, (0, 2, 3), dtype="f64")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert got.tolist() == [8192] * 16
    assert peak < x.nbytes / 4


@given(arrays([*INTEGERS, np.dtype(bool)]), st.data(), st.booleans())
def test_an_integer_sum_is_numpys(place, x, data, keepdims):
    axis = data.draw(axes_of(x))
    got = ww.sum(place.put(x), axis, keepdims=keepdims)
    assert_same(place.get(got), x.sum(axis, keepdims=keepdims))


@given(arrays(shape=shapes(min_side=1, min_dims=1), kind="special"), st.data())
def test_extremes_are_numpys(place, x, data):
    axis = data.draw(st.none() | st.integers(-x.ndim, x.ndim - 1))
    plain = x.astype(np.float32) if x.dtype == BFLOAT16 else x
    for name in ("min", "max", "argmin", "argmax"):
        wanted = np.asarray(getattr(np, name)(plain, axis))
        got = place.get(getattr(ww, name)(place.put(x), axis))
        assert_same(got, wanted if "arg" in name else wanted.astype(x.dtype))


@given(arrays(FLOATS, shapes(min_dims=1)), st.data())
def test_segments_are_summed_alone(place, x, data):
    offsets = data.draw(offsets_for(len(x), whole=False))
    wanted = np.zeros((len(offsets) - 1, *x.shape[1:]))
    for i, (begin, end) in enumerate(pairwise(offsets)):
        wanted[i] = over_slices(x[begin:end].astype(np.float64), 0, math.fsum, np.float64)
    got = ww.sum(place.put(x), offsets=place.put(offsets), dtype=float)
    assert_same(place.get(got), wanted)


def test_empty_segments_get_the_fill(place):
    x = place.put(np.array([5, 2], np.uint64))
    assert place.get(ww.max(x, offsets=[0, 0, 2], fill=2**64 - 1)).tolist() == [2**64 - 1, 5]
    assert place.get(ww.argmin(x, offsets=[0, 0, 2])).tolist() == [-1, 1]
    assert_same(place.get(ww.mean(x, offsets=[0, 0, 2])), [np.nan, 3.5])
    flags = place.get(ww.min(place.put(np.array([False])), offsets=[0, 0, 1]))
    assert flags.view(np.uint8).tolist() == [1, 0]


@pytest.mark.parametrize("axis", [None, 0, (0,)])
@pytest.mark.parametrize("keepdims", [False, True])
def test_an_empty_array_has_no_extreme(place, axis, keepdims):
    with pytest.raises(ValueError, match="empty"):
        ww.max(place.put(np.zeros(0, np.float32)), axis, keepdims=keepdims)


@pytest.mark.parametrize("name", ["min", "max", "argmin", "argmax"])
@pytest.mark.parametrize("dtype", [np.float32, bool])
def test_an_empty_axis_has_no_extreme_but_a_fill(place, name, dtype):
    x = place.put(np.zeros((3, 0), dtype))
    with pytest.raises(ValueError, match=f"^{name}: the axis is empty.*fill"):
        getattr(ww, name)(x, 1)
    assert place.get(getattr(ww, name)(x, 1, fill=1)).tolist() == [1, 1, 1]
    assert place.get(getattr(ww, name)(x, 0)).shape == (0,)


def test_an_index_takes_the_zeros_as_equal(place):
    assert place.get(ww.argmax(place.put(np.array([-0.0, 0.0])))) == 0
    assert place.get(ww.argmin(place.put(np.array([[0.0, -0.0]] * 2)), 1)).tolist() == [0, 0]


def test_any_byte_but_zero_is_true(changeable):
    mask = changeable.put(np.uint8([255, 0, 2, 255]).view(bool))
    get = changeable.get
    assert (get(ww.sum(mask)), get(ww.mean(mask)), get(ww.var(mask))) == (3, 0.75, 0.1875)
    assert get(ww.max(mask)).view(np.uint8) == 1
    assert get(ww.cumsum(mask)).tolist() == [1, 1, 2, 3]
    assert get(ww.cummin(mask, exclusive=True)).view(np.uint8).tolist() == [1, 1, 0, 0]
    assert get(ww.argsort(mask)).tolist() == [1, 0, 2, 3]


def test_a_whole_reduction_of_a_numpy_array_is_a_numpy_scalar():
    x = np.float32([1, 2])
    for got in ww.sum(x), ww.max(x, 0), ww.matmul(x, x), ww.round_sum(ww.sum_state(x), "f32"):
        assert type(got) is np.float32
    assert type(ww.argmax([1, 2])) is np.int64
    out = np.zeros((), np.float32)
    assert ww.sum(x, out=out) is out


@pytest.mark.parametrize("dtype", [np.longlong, np.ulonglong, np.double, "double", "<f4", "q", "e"])
def test_a_dtype_may_be_spelled_as_numpy_does(dtype):
    assert_same(ww.sum(np.int8([1, 2]), dtype=dtype), np.dtype(dtype).type(3))


def test_ddof_may_be_a_whole_float():
    assert ww.var([1, 3], ddof=1.0) == ww.var([1, 3], ddof=np.float32(1)) == 2
    with pytest.raises(TypeError, match=r"var: ddof is 0\.5"):
        ww.var([1, 3], ddof=0.5)


def test_the_other_reductions(place):
    x = place.put(np.array([[1, 2, 6], [2, 2, 2]], np.float16))
    assert place.get(ww.sum_and_squares(x)).tolist() == [15, 53]
    assert place.get(ww.sum_and_squares(x, 1)).tolist() == [[9, 41], [6, 12]]
    assert place.get(ww.var(x, 1, ddof=1)).tolist() == [7, 0]
    assert place.get(ww.plain_sum(x, strategy="two_pass_tree")) == 15
    assert place.get(ww.sum(x, 1, strategy="tensor_core")).tolist() == [9, 6]
