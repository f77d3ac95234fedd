"""States of any split add up to the result of one call."""

from itertools import pairwise

import numpy as np
import pytest
from exact import fractions, over_groups, root, rounded, variance
from hypothesis import given, settings
from hypothesis import strategies as st
from places import FLOATS, SMALL_SHAPES, arrays, assert_same, groupings, offsets_for

import warpwright as ww


@settings(max_examples=30)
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


@settings(max_examples=30)
@given(arrays(shape=SMALL_SHAPES), st.data(), st.integers(0, 1))
def test_moments_of_groups_merge_and_round_once(changeable, x, data, ddof):
    grouping = data.draw(groupings(x))
    first = data.draw(arrays([np.dtype(bool)], st.just(x.shape)))
    call = changeable.call
    total = sum(
        call(ww.moments_state, x, where=np.asarray(half), **grouping) for half in (first, ~first)
    )

    def wanted(exact, least):
        def reduce(row):
            return rounded(exact(fractions(row)), np.float64) if len(row) >= least else np.nan

        return over_groups(x, reduce, np.float64, **grouping)

    assert_same(call(ww.round_sum, total), wanted(sum, 0))
    assert_same(call(ww.round_sum, call(ww.sum_state, x, **grouping)), wanted(sum, 0))
    assert_same(call(ww.round_mean, total), wanted(lambda items: sum(items) / len(items), 1))
    variances = wanted(lambda items: variance(items, ddof), ddof + 1)
    assert_same(call(ww.round_var, total, ddof=ddof), variances)
    deviations = wanted(lambda items: root(variance(items, ddof)), ddof + 1)
    assert_same(call(ww.round_std, total, ddof=ddof), deviations)


@settings(max_examples=30)
@given(
    arrays(FLOATS, st.tuples(st.integers(0, 300)), "special") | arrays(FLOATS, st.just((300,))),
    st.data(),
)
def test_dot_states_of_any_split_add_up_to_the_dot_product(changeable, a, data):
    b = data.draw(arrays([a.dtype], st.just(a.shape)))
    bounds = data.draw(offsets_for(len(a)))
    call = changeable.call
    parts = [call(ww.dot_state, a[begin:end], b[begin:end]) for begin, end in pairwise(bounds)]
    wanted = call(ww.dot, a, b, dtype="f64")
    assert_same(call(ww.round_sum, sum(parts)), wanted)
    assert_same(call(ww.round_sum, call(ww.dot_state, a, b, offsets=bounds).sum(0)), wanted)


def test_a_state_has_its_words_along_a_last_axis(place):
    x = np.arange(6.0).reshape(2, 3)
    assert (ww.SUM_STATE_WORDS, ww.DOT_STATE_WORDS, ww.MOMENTS_STATE_WORDS) == (73, 142, 211)
    assert place.call(ww.sum_state, x, axis=0, keepdims=True).shape == (1, 3, 73)
    assert place.call(ww.moments_state, x, offsets=[0, 2]).shape == (1, 3, 211)
    states = place.call(ww.dot_state, x, x, axis=1)
    assert states.shape == (2, 142)
    assert place.call(ww.round_sum, np.asfortranarray(states)[::-1]).tolist() == [50, 5]
    assert_same(place.call(ww.round_mean, states, dtype="f32"), np.float32([5 / 3, 50 / 3]))


def test_a_state_leaves_out_and_gathers_items(place):
    state = place.call(ww.moments_state, np.array([np.nan, 1, 4]), skip_nan=True, take=[2, 0, 1])
    assert (place.call(ww.round_mean, state), place.call(ww.round_var, state)) == (2.5, 2.25)


def test_moments_take_chunks_and_an_output(changeable):
    state = changeable.put(np.ones(ww.MOMENTS_STATE_WORDS, np.int64))
    assert ww.moments_state(changeable.put(np.array([10**9 + 1])), out=state) is state
    ww.accumulate(changeable.put(np.array([1e9 + 5])), state)
    out = changeable.put(np.zeros(()))
    assert ww.round_std(state, out=out) is out
    assert changeable.get(out) == 2


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: ww.round_var(ww.sum_state(x)), ValueError, "^round_var: .*moments_state"),
        (lambda x: ww.round_std(ww.dot_state(x, x, 1)), ValueError, "^round_std: .*no variance"),
        (lambda x: ww.round_sum(ww.sum_state(x, 1)[:, :72]), ValueError, "73, 142 or 211"),
        (lambda x: ww.round_sum(ww.sum_state(x), "int64"), ValueError, "must be a float"),
        (lambda x: ww.round_var(ww.moments_state(x), ddof=0.5), TypeError, "ddof is 0.5"),
        (lambda x: ww.dot_state(x, x), ValueError, "^dot_state: .*two vectors"),
        (lambda x: ww.moments_state(x, 2), ValueError, "^moments_state: axis is 2"),
    ],
)
def test_bad_input_is_named(place, call, error, words):
    with pytest.raises(error, match=words):
        call(place.put(np.ones((2, 3), np.float32)))
