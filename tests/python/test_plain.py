"""Calls that are done wholly in the bindings must give what the general path gives."""

import numpy as np
import pytest
from places import assert_same

import warpwright as ww
from warpwright._operation import OPERATIONS, as_list

RANDOM = np.random.default_rng(0)
MATRIX = RANDOM.standard_normal((6, 4)).astype(np.float32)
VECTOR = MATRIX[:, 0].copy()
BY_OFFSETS = {"offsets": np.array([1, 3, 3, 5])}
BY_INDEX = {"index": np.array([2, 0, 2, 3, 0, 0]), "groups": 5}

#: A function, its arrays, and its keywords.
CALLS = [
    ("sum", [MATRIX], {}),
    ("sum", [MATRIX], {"axis": (0, -1), "keepdims": True, "dtype": "float64"}),
    ("sum", [MATRIX], {**BY_OFFSETS, "take": np.array([5, 0, 0, 1, 4])}),
    ("mean", [MATRIX], {**BY_INDEX, "fill": 7, "check": False}),
    ("max", [MATRIX], {"axis": 1, "where": MATRIX > 0, "fill": -0.5}),
    ("var", [MATRIX], {"axis": 0, "ddof": 1, "skip_nan": True}),
    ("dot", [MATRIX, MATRIX[0]], {"axis": 1}),
    ("softmax", [MATRIX], {}),
    ("softmax", [MATRIX.astype(np.float16)], {"axis": 0, "dtype": "float32"}),
    ("softmax", [MATRIX], BY_OFFSETS),
    ("log_softmax", [MATRIX], BY_INDEX),
    ("logsumexp", [VECTOR], {}),
    ("logsumexp", [MATRIX], {"axis": 0, "keepdims": True}),
    ("logsumexp", [MATRIX], BY_OFFSETS),
    ("logsumexp", [MATRIX], BY_INDEX),
    ("cumsum", [MATRIX], {"axis": 0, "exclusive": True, "reverse": True}),
    ("cummax", [VECTOR], BY_OFFSETS),
    ("sort", [VECTOR], {**BY_OFFSETS, "descending": True}),
    ("argsort", [MATRIX], {"dtype": "int32"}),
    ("sort_pairs", [MATRIX, np.arange(24).reshape(4, 6).T], {"axis": 0}),
    ("sort_pairs", [VECTOR, VECTOR > 0], {**BY_OFFSETS, "descending": True}),
    ("topk", [VECTOR], {**BY_OFFSETS, "k": 3}),
    ("quantile", [MATRIX], {"q": 0.3, "axis": 0}),
    ("searchsorted", [np.sort(VECTOR), MATRIX], {"side": "right"}),
    ("sample", [abs(MATRIX), RANDOM.random(6)], {"top_k": 3}),
    ("bincount", [], {**BY_INDEX, "weights": VECTOR}),
    ("matmul", [MATRIX, MATRIX.T], {"bias": VECTOR, "precision": "ieee"}),
    ("matmul", [MATRIX, np.stack([MATRIX.T, -MATRIX.T, MATRIX.T])], BY_OFFSETS),
    ("matmul", [MATRIX.T, MATRIX], BY_OFFSETS),
]


@pytest.fixture
def plain(changeable):
    if changeable.library == "cupy":
        pytest.skip("CuPy's calls take the general path")
    ww.sum(changeable.put(VECTOR))  # The first call tells the bindings of the library.
    return changeable


def placed(place, arrays, keywords):
    moved = {k: place.put(v) if isinstance(v, np.ndarray) else v for k, v in keywords.items()}
    return [place.put(each) for each in arrays], moved


@pytest.mark.parametrize(("name", "arrays", "keywords"), CALLS)
def test_a_plain_call_gives_the_general_result(plain, name, arrays, keywords):
    operation = OPERATIONS[name]
    arrays, keywords = placed(plain, arrays, keywords)
    got, wanted = operation.attempt(*arrays, **keywords), operation.general(*arrays, **keywords)
    assert type(got) is type(wanted)
    for one, other in zip(as_list(got), as_list(wanted), strict=True):
        assert_same(plain.get(one), plain.get(other))


@pytest.mark.parametrize(
    ("name", "arrays", "keywords"), [c for c in CALLS if c[0] not in ("sort_pairs", "topk")]
)
def test_a_plain_call_writes_the_same_items_of_out(plain, name, arrays, keywords):
    operation = OPERATIONS[name]
    arrays, keywords = placed(plain, arrays, keywords)
    like = plain.get(operation.general(*arrays, **keywords))
    got, wanted = plain.put(np.full_like(like, 9)), plain.put(np.full_like(like, 9))
    assert operation.attempt(*arrays, **keywords, out=got) is got
    operation.general(*arrays, **keywords, out=wanted)
    assert_same(plain.get(got), plain.get(wanted))


def test_a_plain_call_may_work_in_place(plain):
    a, c = plain.put(np.float32([[1, 2], [3, 4]])), plain.put(np.ones((2, 2), np.float32))
    assert OPERATIONS["gemm"].attempt(a, a, c, 2, -0.5) is c
    assert plain.get(c).tolist() == [[13.5, 19.5], [29.5, 43.5]]
    assert OPERATIONS["index_add"].attempt(c, plain.put([1, 1]), a) is c
    assert plain.get(c).tolist() == [[13.5, 19.5], [33.5, 49.5]]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x: ww.sum(), "missing 1 required"),
        (lambda x: ww.sum(x, x=x), "multiple values"),
        (lambda x: ww.sum(x, dim=0), "unexpected keyword"),
        (lambda x: ww.sum(x, None, None, None, None, None), "positional arguments"),
        (lambda x: ww.var(x, ddof=None), "ddof is None"),
        (lambda x: ww.dot(x, None), "b cannot be used"),
        (lambda x: ww.quantile(x, None), "q cannot be used"),
    ],
)
def test_an_ill_formed_call_is_refused(plain, call, words):
    with pytest.raises(TypeError, match=words):
        call(plain.put(VECTOR))


@pytest.mark.parametrize("name", ["sum", "softmax", "cumsum", "sort"])
def test_bad_offsets_are_reported_at_once(plain, name):
    x, function = plain.put(VECTOR), getattr(ww, name)
    with pytest.raises(ValueError, match=rf"^{name}: .*offsets\[2\]"):
        function(x, offsets=plain.put([0, 4, 2]))
    assert plain.get(ww.sum(x, offsets=plain.put([0, 1]))) == VECTOR[0]


def test_each_numpy_scalar_keeps_its_own_value():
    sums = [ww.sum(np.full(3, each, np.float32)) for each in (1, 2, 3)]
    assert sums == [3, 6, 9]
    assert {type(each) for each in sums} == {np.float32}
