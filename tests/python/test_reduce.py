import math
from fractions import Fraction
from itertools import pairwise

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from places import BFLOAT16, FLOATS, INTEGERS, arrays, assert_same, offsets_for, shapes

import warpwright as ww


def rounded(exact, dtype):
    """A fraction to the nearest float, ties to even, in one rounding."""
    info = ml_dtypes.finfo(dtype)
    exponent = math.frexp(exact)[1] - 1
    exponent -= abs(exact) < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    return float(round(exact / unit) * unit)


def over_slices(x, axis, reduce, dtype):
    axes = range(x.ndim) if axis is None else np.atleast_1d(axis).astype(int) % max(x.ndim, 1)
    moved = np.moveaxis(x, sorted(axes), range(-len(axes), 0))
    result = np.empty(moved.shape[: x.ndim - len(axes)], dtype)
    for index in np.ndindex(result.shape):
        result[index] = reduce(np.ravel(moved[index]))
    return result


def axes_of(x):
    single = st.integers(-x.ndim, x.ndim - 1) if x.ndim else st.nothing()
    return st.none() | single | hnp.valid_tuple_axes(x.ndim)


def fractions(items):
    return [Fraction(item) for item in items.astype(np.float64).tolist()]


@given(arrays(FLOATS), st.data())
def test_a_float_sum_is_fsum(place, x, data):
    axis = data.draw(axes_of(x))
    wanted = over_slices(x.astype(np.float64), axis, math.fsum, np.float64)
    assert_same(place.get(ww.sum(place.put(x), axis, dtype="float64")), wanted)


@given(arrays(FLOATS, shapes(min_side=1)), st.data())
def test_moments_are_rounded_once(place, x, data):
    axis = data.draw(axes_of(x))
    dtype = np.float64 if x.dtype == np.float64 else np.float32

    def variance(items):
        return sum(v * v for v in items) / len(items) - (sum(items) / len(items)) ** 2

    operation, exact = data.draw(
        st.sampled_from(
            [
                (ww.sum, sum),
                (ww.sum_of_squares, lambda items: sum(v * v for v in items)),
                (ww.mean, lambda items: sum(items) / len(items)),
                (ww.var, variance),
            ]
        )
    )
    wanted = over_slices(x, axis, lambda row: rounded(exact(fractions(row)), dtype), dtype)
    assert_same(place.get(operation(place.put(x), axis)), wanted)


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


@given(arrays(FLOATS, st.tuples(st.integers(0, 3000)), "special") | arrays(FLOATS), st.data())
def test_states_of_any_split_add_up_to_the_sum(place, x, data):
    bounds = data.draw(offsets_for(x.size))
    parts = [place.put(x.ravel()[begin:end]) for begin, end in pairwise(bounds)]
    total = place.put(sum(place.get(ww.sum_state(part)) for part in parts))
    whole = place.put(x)
    assert_same(place.get(ww.round_sum(total)), place.get(ww.sum(whole, dtype="f64")))
    assert_same(place.get(ww.round_mean(total, "f32")), place.get(ww.mean(whole, dtype="f32")))


def test_a_state_takes_chunks_of_any_dtype(changeable):
    state = changeable.put(np.zeros(ww.SUM_STATE_WORDS, np.int64))
    for chunk in np.array([1e300]), np.array([3], np.int8), np.float16([0.5]), np.array([-1e300]):
        assert ww.accumulate(changeable.put(chunk), state) is state
    assert changeable.get(ww.round_sum(state)) == 3.5
