"""Checks an installed package, in an environment that has nothing else."""

import array
import importlib.metadata
import sys
from pathlib import Path

import warpwright as ww

package = Path(ww.__file__).parent
assert package.is_relative_to(sys.prefix), package
assert ww.__version__ == importlib.metadata.version("warpwright")
assert {"py.typed", "_core.pyi"} <= {each.name for each in package.iterdir()}
assert sys.version_info < (3, 12) or (package / "_core.abi3.so").exists()

# The libraries that not every Linux has came with it.
loaded = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
ours = [path for path in loaded if "libhwy" in path or "libgomp" in path]
assert ours
assert all(Path(path).is_relative_to(package.resolve()) for path in ours), ours

items, total = array.array("f", [1e30, 1, -1e30]), array.array("f", [0])
ww.sum(memoryview(items), keepdims=True, out=memoryview(total))
assert total[0] == 1
print(ww.this_build())
