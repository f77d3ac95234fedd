"""Reading .npy files: every form that NumPy saves, and clear errors for the rest."""

import numpy as np
import pytest

CODES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]


@pytest.fixture
def result(warpwright):
    return lambda operation, path: float(
        warpwright("run", operation, path, "--device", "cpu").stdout
    )


@pytest.fixture
def refusal(warpwright, tmp_path):
    def refuse(contents):
        (tmp_path / "bad.npy").write_bytes(contents)
        message = warpwright("run", "sum", tmp_path / "bad.npy", "--device", "cpu", status=2).stderr
        assert "bad.npy" in message
        return message

    return refuse


def with_header(text, data=b""):
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text.encode() + data


@pytest.mark.parametrize("code", CODES)
@pytest.mark.parametrize("byte_order", "<>")
def test_each_dtype_in_each_byte_order(result, saved, code, byte_order):
    values = np.arange(100).astype(byte_order + code)
    assert result("sum", saved(values)) == 4950


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_each_version(result, saved, version):
    assert result("sum", saved([1.5, 2], version=version)) == 3.5


@pytest.mark.parametrize("shape", [(7, 5), (3, 1, 4, 5), (2,) * 11])
def test_fortran_order_keeps_numpys_indices(result, saved, shape):
    values = np.asfortranarray(np.random.default_rng(1).normal(size=shape).astype(">f4"))
    assert result("argmax", saved(values)) == values.argmax()
    assert result("argmin", saved(values)) == values.argmin()


def test_zero_dimensions_and_zero_items(result, saved):
    assert result("sum", saved(np.float32(2.5))) == 2.5
    assert result("sum", saved(np.zeros((3, 0, 2)))) == 0


def test_bools_count_as_in_numpy(warpwright, saved, tmp_path):
    values = np.uint8([1, 0, 2, 255]).view(bool)
    for operation, wanted in [("sum", np.int64(3)), ("max", np.True_), ("mean", np.float64(0.75))]:
        warpwright("run", operation, saved(values), "-o", tmp_path / "out.npy")
        got = np.load(tmp_path / "out.npy")
        assert (got.dtype, got) == (wanted.dtype, wanted)


@pytest.mark.parametrize(
    "header",
    [
        "{'descr': '<i2', 'fortran_order': False, 'shape': (2L,), }\n",
        '{"shape":(1,2),"fortran_order":True,"descr":"=i2"}',
    ],
)
def test_headers_from_other_writers(result, tmp_path, header):
    (tmp_path / "other.npy").write_bytes(with_header(header, b"\x01\x00\x02\x00 and more"))
    assert result("sum", tmp_path / "other.npy") == 3


@pytest.mark.parametrize("descr", [*"?bBhHiIlLqQefd", "<d", ">f", "=l", "|B", "float32", "bool"])
def test_a_descr_may_be_spelled_as_numpy_dtype_takes_it(warpwright, tmp_path, descr):
    values = np.array([0, 100], descr)
    header = f"{{'descr': '{descr}', 'fortran_order': False, 'shape': (2,)}}"
    (tmp_path / "in.npy").write_bytes(with_header(header, values.tobytes()))
    warpwright("run", "max", tmp_path / "in.npy", "-o", tmp_path / "out.npy")
    got = np.load(tmp_path / "out.npy")
    assert (got.dtype, got) == (values.max().dtype, values.max())


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_of_one_array_is_that_array(result, refusal, tmp_path, save):
    values = np.asfortranarray(np.arange(60000.0).reshape(3, -1))
    save(tmp_path / "one.npz", values)
    assert result("sum", tmp_path / "one.npz") == values.sum()
    whole = bytearray((tmp_path / "one.npz").read_bytes())
    assert "damaged .npz archive" in refusal(whole[:-30])
    whole[len(whole) // 2] ^= 1
    assert "damaged .npz archive" in refusal(whole)


def test_a_file_cut_anywhere_is_truncated(refusal, saved):
    whole = saved(np.arange(3.0)).read_bytes()
    for length in [1, 5, 6, 7, 9, 10, 50, 127, 128, len(whole) - 1]:
        assert "truncated" in refusal(whole[:length])


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (np.array([None, 1]), "object"),
        (np.complex64([1j]), "complex"),
        (np.array(["text"]), "string"),
        (np.zeros(1, "datetime64[s]"), "date"),
        (np.zeros(1, [("x", "f4")]), "structured"),
        (np.zeros(1, np.longdouble), "'<f16'"),
    ],
)
def test_other_dtypes_are_named(refusal, saved, values, cause):
    assert cause in refusal(saved(values).read_bytes())


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ("(1000000000000000,)", "claims 8000000000000000 bytes"),
        ("(4294967296, 4294967296)", "more data than any file"),
        ("(99999999999999999999,)", "an extent"),
        ("(-1,)", "an extent"),
        ("(1,), 'shape': (1,)", "twice"),
        ("(1,), '\x1b[2J': 0", r"unknown key '\x1b[2J'"),
        ("(1", "expected ')'"),
    ],
)
def test_damaged_headers(refusal, shape, cause):
    header = f"{{'descr': '<f8', 'fortran_order': False, 'shape': {shape}}}"
    assert cause in refusal(with_header(header, bytes(8)))


def test_other_formats_are_named(refusal, warpwright, tmp_path):
    np.savez(tmp_path / "many.npz", a=[1], b=[2])
    assert "holds 2 arrays (a.npy, b.npy)" in refusal((tmp_path / "many.npz").read_bytes())
    assert "not a .npy file" in refusal(b"1,2,3\n4,5,6\n")
    assert "empty" in refusal(b"")
    assert "version 4.0" in refusal(b"\x93NUMPY\x04\x00")
    assert "length of 4294967295" in refusal(b"\x93NUMPY\x02\x00\xff\xff\xff\xff")
    assert "'descr' is missing" in refusal(with_header("{}"))
    assert "No such file" in warpwright("run", "sum", tmp_path / "none.npy", status=2).stderr
    assert "not a regular file" in warpwright("run", "sum", tmp_path, status=2).stderr
