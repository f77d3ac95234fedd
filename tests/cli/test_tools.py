"""`warpwright shmoo`, `tune` and `verify`."""

import json
import os

import numpy as np
import pytest


def tables(shown):
    """Each table's header and rows, as lists of cells."""
    blocks = shown.strip().split("\n\n")[1:]
    return [[line.split() for line in block.splitlines()[1:]] for block in blocks]


@pytest.mark.parametrize("flags", [[], ["--float"], ["--squares"], ["--float", "--squares"]])
def test_shmoo_names_each_rows_fastest_cell(warpwright, device, flags):
    threads = ["64", "128", "160"] if device == "cuda" else ["1", "2", "3"]
    limits = ["--threadMin", threads[0], "--threadMax", threads[-1], "--blocks", "7"]
    shown = warpwright("shmoo", "--device", device, "--size", "1", *limits, *flags).stdout
    header, *rows = tables(shown)[0]
    assert header == ["strategy", *threads, "best", "time"]
    assert len(rows) == (5 if device == "cuda" else 1) + bool(flags)
    for _, *times, best, time in rows:
        assert float(time) == min(map(float, times)) == float(times[threads.index(best)])
    if device == "cuda":
        assert [row[0] for row in tables(shown)[1][1:]] == [str(16 << i) for i in range(11)]


def test_shmoo_saves_the_best_for_each_size(warpwright, device, tmp_path):
    warpwright("shmoo", "--device", device, "--size", "1", "--shmooFile", tmp_path / "best.tsv")
    header, *rows = (line.split("\t") for line in (tmp_path / "best.tsv").read_text().splitlines())
    assert [int(row[0]) for row in rows] == [4096 << i for i in range(9)]
    assert {len(row) for row in rows} == {len(header)} == {11 if device == "cuda" else 3}


def test_shmoo_times_a_call_on_one_item(warpwright, device):
    shown = warpwright("shmoo", "--device", device, "--size", "1", "--float", "--overhead").stdout
    for _, call, in_graph in tables(shown)[0][1:]:
        assert float(call) > 0
        assert float(in_graph) > 0 if device == "cuda" else in_graph == "-"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["shmoo", "--size", "0"], "--size"),
        (["shmoo", "--threadMin", "64", "--threadMax", "32"], "--threadMax is 32"),
        (["shmoo", "--device", "99"], "--device 99"),
        (["tune", "everything"], "choose from reduce, segmented, indexed, scan, sort, gemm"),
        (["tune", "--device", "cpu"], "tune needs a GPU"),
        (["verify", "--seconds", "0"], "--seconds"),
        (["verify", "--seed", "x"], "--seed"),
        (["verify", "--tuning", "/no/such/file"], "cannot read /no/such/file"),
    ],
)
def test_bad_usage_is_named(warpwright, arguments, words):
    assert words in warpwright(*arguments, status=2).stderr


@pytest.mark.parametrize("command", [["shmoo", "--size", "1", "--shmooFile"], ["tune", "-o"]])
@pytest.mark.parametrize(
    ("path", "cause"),
    [(".", "Is a directory"), ("no/such", "No such file"), ("file/under", "Not a directory")],
)
def test_a_bad_output_path_is_refused_before_any_timing(warpwright, tmp_path, command, path, cause):
    (tmp_path / "file").touch()
    done = warpwright(*command, tmp_path / path, status=2)
    assert f"cannot write {tmp_path / path}: {cause}" in done.stderr
    assert done.stdout == ""


def test_output_that_is_lost_fails_the_run(warpwright):
    with open("/dev/full", "w") as full:
        done = warpwright("shmoo", "--device", "cpu", "--size", "1", stdout=full, status=1)
    assert "cannot write to standard output" in done.stderr


def test_verify_passes(warpwright, device):
    shown = warpwright("verify", "--device", device, "--seed", "1", "--cases", "400").stdout
    assert shown.startswith(device)
    assert "400 passed, 0 failed" in shown


def test_tune_updates_one_family_and_changes_no_bit_on_cuda(warpwright, has_gpu, saved, tmp_path):
    if not has_gpu:
        pytest.skip("no GPU was found")
    path = tmp_path / "tuning.json"
    assert "[ 1/1] scan.prefetch_percent" in warpwright("tune", "scan", "-o", path).stdout
    file = json.loads(path.read_text())
    file["settings"]["reduce.threads"] = 1024
    path.write_text(json.dumps(file))
    warpwright("tune", "scan", "-o", path)
    assert json.loads(path.read_text())["settings"]["reduce.threads"] == 1024

    data = saved(np.random.default_rng(1).standard_normal(1 << 22, "f"))
    tuned = {**os.environ, "WARPWRIGHT_TUNING": str(path)}
    for operation in "sum", "plain_sum":
        before = warpwright("run", operation, data).stdout
        assert warpwright("run", operation, data, env=tuned).stdout == before

    for text, words in (json.dumps({**file, "gpu": "Another"}), "'Another'"), ("{", "not JSON"):
        path.write_text(text)
        assert words in warpwright("run", "sum", data, env=tuned, status=2).stderr
        assert words in warpwright("tune", "scan", "-o", path, status=2).stderr
        assert path.read_text() == text
