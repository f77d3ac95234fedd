"""Adding into an array by an index, against rational arithmetic and PyTorch."""

import numpy as np
import pytest
from exact import fractions, rounded
from hypothesis import given, settings
from hypothesis import strategies as st
from places import FLOATS, INTEGERS, SMALL_SHAPES, arrays, assert_same, indices_for

import warpwright as ww


@st.composite
def additions(draw, dtypes, kind="finite"):
    """A destination, an index of either form, the items and an axis."""
    x = draw(arrays(dtypes, SMALL_SHAPES.filter(len), kind))
    axis, groups = draw(st.integers(-x.ndim, x.ndim - 1)), draw(st.sampled_from([1, 3, 30]))
    shape = list(x.shape)
    shape[axis] = groups
    destination = draw(arrays([x.dtype], st.just(tuple(shape)), kind))
    index = draw(indices_for(draw(st.sampled_from([x.shape, (x.shape[axis],)])), groups))
    return destination.copy(draw(st.sampled_from("CCF"))), index, x, axis


def exact_totals(destination, index, x, axis):
    totals = np.array(fractions(destination.ravel()), object).reshape(destination.shape)
    for place, item in zip(np.ndindex(x.shape), fractions(x.ravel()), strict=True):
        target = list(place)
        target[axis] = int(index[place] if index.shape == x.shape else index[place[axis]])
        totals[tuple(target)] += item
    return totals.ravel()


@given(additions(FLOATS))
def test_the_old_value_and_the_items_are_rounded_once(changeable, addition):
    destination, index, x, axis = addition
    totals = [rounded(each, x.dtype) for each in exact_totals(*addition)]
    wanted = np.array(totals).astype(x.dtype).reshape(destination.shape)
    assert_same(changeable.call(ww.index_add, destination.copy("K"), index, x, axis=axis), wanted)


@settings(max_examples=30)
@given(additions(INTEGERS))
def test_integers_wrap_in_their_own_dtype(changeable, addition):
    destination, index, x, axis = addition
    totals = np.array([int(each) % 2**64 for each in exact_totals(*addition)], np.uint64)
    wanted = totals.astype(x.dtype).reshape(destination.shape)
    assert_same(changeable.call(ww.index_add, destination.copy("K"), index, x, axis=axis), wanted)


@settings(max_examples=30)
@given(additions(FLOATS[:2], "small"))
def test_both_forms_are_pytorchs(in_torch, addition):
    *given_arrays, axis = addition
    destination, index, x = map(in_torch.put, given_arrays)
    theirs = destination.index_add if index.ndim == 1 else destination.scatter_add
    wanted = in_torch.get(theirs(axis, index.long(), x))
    assert ww.index_add(destination, index, x, axis) is destination
    assert_same(in_torch.get(destination), wanted)


def test_a_destination_with_gaps_keeps_them(changeable):
    memory = changeable.put(np.full((2, 4), 1e16))
    ww.index_add(memory[:, ::2], [1, 1], changeable.put(np.ones((2, 2))))
    assert (changeable.get(memory) - 1e16).tolist() == [[0, 0, 0, 0], [2, 0, 2, 0]]


@pytest.mark.parametrize("index", [[1, 1], [[1, 1], [1, 1]]])
def test_complex_items_add_in_both_parts(changeable, index):
    destination, x = np.full((2, 2), 1j), np.array([[1, 2j], [3, 4j]])
    got = changeable.call(ww.index_add, destination, np.array(index), x)
    assert got.tolist() == [[1j, 1j], [4 + 1j, 7j]]


def test_autograd_notices_the_write(in_torch):
    weight = in_torch.put(np.ones(2)).requires_grad_()
    saved = in_torch.put(np.ones(2))
    product = (weight * saved).sum()
    ww.index_add(saved, in_torch.put(np.array([0])), in_torch.put(np.ones(1)))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()


def test_a_destination_that_cannot_be_written_is_refused():
    for destination in np.frombuffer(bytes(16)), [0.0, 0.0], np.zeros(2, ">f8"):
        with pytest.raises((TypeError, ValueError), match=r"^index_add: destination cannot be"):
            ww.index_add(destination, np.array([0]), np.ones(1))
    with pytest.raises(ValueError, match="destination is broadcast"):
        ww.index_add(
            np.lib.stride_tricks.as_strided(np.zeros(1), (2,), (0,)), np.array([0]), np.ones(1)
        )


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda d, x: ww.index_add(d, [0, 2], x), ValueError, r"^index_add: index\[1\]"),
        (lambda d, x: ww.index_add(d, [0, 1, -1], x, 1), ValueError, r"^index_add: index\[2\]"),
        (lambda d, x: ww.index_add(d.T, [0, 1, 3], x.T), ValueError, r"^index_add: index\[2\]"),
        (lambda d, x: ww.index_add(d, [[0] * 3, [0, 7, 0]], x), ValueError, r"index\[4\]"),
        (lambda d, x: ww.index_add(d, [0], x), ValueError, "index has 1 items"),
        (lambda d, x: ww.index_add(d, [0, 0], x[:, :2]), ValueError, "the input's shape"),
        (lambda d, x: ww.index_add(d, [0, 0], x, 2), ValueError, "axis is 2"),
        (lambda d, x: ww.index_add(d, [0, 0], x > 0), TypeError, "numbers of one dtype"),
        (lambda d, x: ww.index_add(d, x[:, 0] > 0, x), TypeError, "index is bool"),
        (lambda d, x: ww.index_add(d, ww.argsort(x), x), ValueError, r"^index_add: index\[2\]"),
        (lambda d, x: ww.index_add(d, x, x), TypeError, "index is float32"),
        (lambda d, x: ww.index_add(d, [1, 0], d), ValueError, "overlaps"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(changeable, call, error, words):
    destination, x = (changeable.put(np.ones((2, 3), np.float32)) for _ in range(2))
    with pytest.raises(error, match=words):
        call(destination, x)
    assert (changeable.get(destination) == 1).all()


def test_a_bad_index_of_complex_items_is_named_by_its_own_place(changeable):
    x = changeable.put(np.ones((2, 3), np.complex64))
    index = changeable.put(np.int64([[0, 0, 0], [0, 7, 0]]))
    with pytest.raises(ValueError, match=r"index\[4\]"):
        ww.index_add(changeable.put(np.zeros((2, 3), np.complex64)), index, x)
