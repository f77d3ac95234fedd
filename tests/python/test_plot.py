import json
import os
import subprocess
import sys

import pytest

pytest.importorskip("matplotlib")


def plot(*arguments):
    command = [sys.executable, "-m", "warpwright.plot", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(scope="module")
def results():
    command = [os.environ.get("WARPWRIGHT", "build/warpwright"), "bench", "--full", "--device=cpu"]
    quick = ["--size=5000", "--trials=1", "--benchmark_format=json", "--benchmark_filter=[fu]32"]
    return json.loads(subprocess.run([*command, *quick], capture_output=True, check=True).stdout)


def test_every_panel_is_drawn_and_the_files_text_stays_text(results, tmp_path):
    odd = r"a $\nonsense$ <card>"
    rows = [{**row, "label": odd} for row in results["benchmarks"]]
    path = tmp_path / "results.json"
    path.write_text(json.dumps({"context": {"device": odd}, "benchmarks": rows}), "utf-8-sig")
    assert plot(path).stdout == f"{tmp_path / 'results.png'}\n"
    assert (tmp_path / "results.png").read_bytes().startswith(b"\x89PNG")
    assert plot(path, "-o", tmp_path / "out.svg").returncode == 0
    drawn = (tmp_path / "out.svg").read_text()
    for words in (
        "Exact f32 sum",
        "scan",
        "u32 keys",
        "of segments",
        "u32 segments",
        "70 cubed",
        "nonsense",
    ):
        assert words in drawn


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "cannot read"),
        ("name,real_time", "is not the JSON of"),
        ("[]", "is not the JSON of"),
        ('{"context": {"device": "cpu"}, "benchmarks": []}', "has no row that is drawn"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, words):
    if text is not None:
        (tmp_path / "results.json").write_text(text)
    done = plot(tmp_path / "results.json")
    assert (done.returncode, words in done.stderr) == (2, True)
