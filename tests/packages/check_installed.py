"""Checks an installed package, in an environment that has nothing else."""

import array
import ctypes
import importlib.metadata
import sys
from pathlib import Path

import warpwright as ww

package = Path(ww.__file__).parent
assert package.is_relative_to(sys.prefix), package
assert ww.__version__ == importlib.metadata.version("warpwright")
assert {"py.typed", "_core.pyi"} <= {each.name for each in package.iterdir()}
assert (Path(ww.include_dir()) / "warpwright/cuda").is_dir()
assert sys.version_info < (3, 12) or (package / "_core.abi3.so").exists()


def highway_files():
    mapped = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
    return {Path(path) for path in mapped if "hwy" in Path(path).name}


# Highway came with it, and another module that asks for Highway still gets the system's.
ours = highway_files()
assert ours
assert all(path.is_relative_to(package.resolve()) for path in ours), ours
ctypes.CDLL("libhwy_contrib.so.1")
theirs = highway_files() - ours
assert len(theirs) == len(ours), theirs

items, total = array.array("f", [1e30, 1, -1e30]), array.array("f", [0])
ww.sum(memoryview(items), keepdims=True, out=memoryview(total))
assert total[0] == 1
print(ww.this_build())
