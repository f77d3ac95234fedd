from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from places import BFLOAT16, EVERY_DTYPE, FLOATS, arrays, assert_same, offsets_for, shapes

import warpwright as ww

SHAPES = shapes(min_dims=1)


def plain(x):
    return x.astype(np.float64) if x.dtype in FLOATS else x


def axes_of(x):
    return st.none() | st.integers(-x.ndim, x.ndim - 1)


def stable_order(x, axis, descending):
    x, axis = (plain(x).ravel(), 0) if axis is None else (plain(x), axis)
    if not descending:
        return np.argsort(x, axis, kind="stable")
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, kind="stable"), axis)


@given(arrays(shape=SHAPES, kind="small"), st.data(), st.booleans(), st.booleans())
def test_cumsum_is_numpys(place, x, data, exclusive, reverse):
    axis = data.draw(axes_of(x))
    turned = (lambda array: np.flip(array, axis)) if reverse else np.asarray
    wanted = turned(np.cumsum(turned(plain(x)), axis))
    if exclusive:
        wanted = wanted - plain(x).reshape(wanted.shape).astype(wanted.dtype)
    got = ww.cumsum(place.put(x), axis, exclusive=exclusive, reverse=reverse)
    assert_same(place.get(got), wanted.astype(x.dtype) if x.dtype in FLOATS else wanted)


@given(arrays(FLOATS, st.tuples(st.integers(1, 60))))
def test_each_running_sum_is_the_sum_of_its_prefix(place, x):
    wanted = [ww.sum(x[:end], dtype=x.dtype) for end in range(1, len(x) + 1)]
    assert_same(place.get(ww.cumsum(place.put(x))), np.array(wanted, x.dtype))


def test_a_reverse_scan_keeps_to_its_segments_and_its_count(place):
    x = place.put(np.array([1.0, 2, 4, 8, 16]))
    assert place.get(ww.cumsum(x, offsets=[1, 3, 4], reverse=True)).tolist() == [0, 6, 4, 8, 0]
    live = place.put(np.array(3, np.int32))
    assert place.get(ww.cummax(x, count=live, reverse=True)).tolist() == [4, 4, 4, 0, 0]


@given(arrays(shape=SHAPES, kind="special"), st.data())
def test_running_extremes_are_numpys(place, x, data):
    axis = data.draw(st.integers(-x.ndim, x.ndim - 1))
    for ours, theirs in (ww.cummin, np.minimum), (ww.cummax, np.maximum):
        wanted = theirs.accumulate(plain(x), axis).astype(x.dtype)
        assert_same(place.get(ours(place.put(x), axis)), wanted)


@given(arrays(shape=SHAPES, kind="special"), st.data(), st.booleans())
def test_sorts_are_numpys(place, x, data, descending):
    axis = data.draw(axes_of(x))
    complex_too = [*EVERY_DTYPE, np.dtype(np.complex64), np.dtype(np.complex128)]
    values = data.draw(arrays(complex_too, st.just(x.shape), "small"))
    order = stable_order(x, axis, descending)
    keys = place.put(x)

    assert_same(place.get(ww.argsort(keys, axis, descending=descending)), order)
    wanted = np.take_along_axis(x, order, axis)
    assert_same(place.get(ww.sort(keys, axis, descending=descending)), wanted)
    pairs = ww.sort_pairs(keys, place.put(values), axis, descending=descending)
    assert_same(place.get(pairs[0]), wanted)
    assert_same(place.get(pairs[1]), np.take_along_axis(values, order, axis))


@given(arrays([np.dtype("int16"), BFLOAT16], st.tuples(st.integers(0, 20000)), "small"), st.data())
def test_segments_are_scanned_and_sorted_alone(place, x, data):
    offsets = data.draw(offsets_for(len(x)))
    parts = [plain(x)[begin:end] for begin, end in pairwise(offsets)]
    items, cut = place.put(x), place.put(offsets)
    sums = ww.cumsum(items, offsets=cut, dtype=float if x.dtype == BFLOAT16 else int)
    assert_same(place.get(sums), np.concatenate([part.cumsum() for part in parts]))
    order = np.concatenate([part.argsort(kind="stable") for part in parts])
    assert_same(place.get(ww.argsort(items, offsets=cut)), order)


def test_in_place_with_a_live_count(changeable):
    put, get = changeable.put, changeable.get
    keys, values = put(np.array([3, 1, 2, 0])), put(np.arange(4.0))
    live = put(np.array(3, np.int32))
    ww.sort_pairs(keys, values, out=(keys, values), count=live)
    assert get(values).tolist() == [1, 2, 0, 3]
    assert ww.cumsum(keys, out=keys, count=live) is keys
    assert get(keys).tolist() == [1, 3, 6, 0]


def test_a_bit_range_and_narrow_indices(place):
    keys = place.put(np.array([0x21, 0x12, 0x20, 0x11], np.uint8))
    assert place.get(ww.sort(keys, bits=(4, 8))).tolist() == [0x12, 0x11, 0x21, 0x20]
    assert_same(place.get(ww.argsort(keys, dtype=np.int32)), np.int32([3, 1, 2, 0]))


def test_what_offsets_leave_out_is_zero_or_left_alone(changeable):
    put, get = changeable.put, changeable.get
    x, offsets = put(np.arange(8, 0, -1)), [2, 5, 7]
    for call, covered in [
        (ww.cumsum, [6, 11, 15, 3, 5]),
        (ww.sort, [4, 5, 6, 2, 3]),
        (ww.argsort, [2, 1, 0, 1, 0]),
    ]:
        out = put(np.full(8, 9))
        assert get(call(x, offsets=offsets, out=out)).tolist() == [9, 9, *covered, 9]
        del out  # The next array is likely to get its memory.
        assert get(call(x, offsets=offsets)).tolist() == [0, 0, *covered, 0]


def test_a_new_output_has_zeros_past_the_count(place):
    x, live = place.put(np.arange(100, 0, -1)), place.put(np.array(2, np.int32))
    values = place.put(np.full(100, 1j))
    for call, first in [
        (lambda: ww.cumsum(x, count=live), [100, 199]),
        (lambda: ww.sort(x, count=live), [99, 100]),
        (lambda: ww.argsort(x, count=live), [1, 0]),
        (lambda: ww.sort_pairs(x, values, count=live)[1], [1j, 1j]),
    ]:
        ww.sort(x), ww.sort_pairs(x, values)  # Leaves freed memory that is not zero.
        assert place.get(call()).tolist() == first + [0] * 98


def test_bad_offsets_leave_an_input_intact_in_place(changeable):
    items = np.arange(50000.0, 0, -1)
    x = changeable.put(items.copy())
    for call in ww.cumsum, ww.sort:
        with pytest.raises(ValueError, match=rf"^{call.__name__}: offsets\[3\]"):
            call(x, offsets=[0, 10, 30000, 20000, 50000], out=x)
        assert_same(changeable.get(x), items)
