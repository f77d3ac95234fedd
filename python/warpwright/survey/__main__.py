"""The survey's command line."""

import argparse
import os
import random
import sys
from collections.abc import Callable
from pathlib import Path

import warpwright as ww

_USUAL_MAX_ITEMS = {"cuda": 2**28, "cpu": 2**22}


def _at_least(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
        return int(text)

    return parse


def _call_name(text: str) -> tuple[str, int]:
    family, _, index = text.partition(":")
    if not index.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a call's name, such as sort:12")
    return family, int(index)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m warpwright.survey",
        description="Verifies random calls, and times them beside PyTorch and NumPy.",
    )
    add = parser.add_argument
    add("families", nargs="*", metavar="FAMILY", help="such as reduce or sort; by default all")
    add("--seed", type=_at_least(0), help="by default a new one, which is printed")
    add("--device", choices=["cpu", "cuda"], help="by default cuda, if there is a GPU")
    add("--calls", type=_at_least(1), default=150, help="in each family; by default %(default)s")
    add("--threads", type=_at_least(1), help="on the CPU; by default one for each usable CPU")
    add("--max-items", type=_at_least(10), help="in an array; by default 2^28, or 2^22 on the CPU")
    add("--repeat", type=_call_name, metavar="FAMILY:INDEX", help="run only this call of the seed")
    add("--json", type=Path, metavar="FILE", help="also write every call's figures here")
    return parser


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    if options.repeat and options.seed is None:
        parser.error("--repeat needs the --seed that drew the call")
    if options.repeat and options.families:
        parser.error("--repeat names its own family, so no other may be given")
    if options.device == "cuda" and not ww.gpus():
        parser.error("--device is cuda, but no GPU was found")
    if options.seed is None:
        options.seed = random.randrange(10**6)
    options.device = options.device or ("cuda" if ww.gpus() else "cpu")
    options.threads = options.threads or len(os.sched_getaffinity(0))
    options.max_items = options.max_items or _USUAL_MAX_ITEMS[options.device]

    # NumPy's BLAS reads its thread count as it loads, so the frameworks are imported only now.
    for name in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS":
        os.environ[name] = str(options.threads)
    from .operations import FAMILIES
    from .run import run

    if options.repeat:
        family, index = options.repeat
        indices = {family: range(index, index + 1)}
    else:
        indices = dict.fromkeys(options.families or FAMILIES, range(options.calls))
    for family in indices:
        if family not in FAMILIES:
            parser.error(f"there is no family {family!r}; there are {', '.join(FAMILIES)}")
    if options.json:
        try:
            options.json.write_text("")
        except OSError as error:
            parser.error(f"--json cannot be written: {error}")
    return 1 if run(options, indices) else 0


if __name__ == "__main__":
    sys.exit(main())
