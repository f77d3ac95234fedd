"""Draws a benchmark's results: `python -m warpwright.plot results.json [-o results.png]`.

The file comes from `warpwright bench --full --benchmark_out=results.json`. This needs matplotlib,
which `pip install ".[plot]"` in the source tree brings.
"""

import argparse
import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

OURS, PEER, CEILING = "#0b6bcb", "#d9730d", "#6b6b6b"


@dataclass(frozen=True)
class Row:
    """A benchmark row. Its rate is in bytes, keys or FLOP a second."""

    name: str
    rate: float
    error: float
    #: The share of the memory's speed that it reaches.
    ceiling_share: float
    peer: str
    ratio: float
    peer_error: float

    @property
    def peer_rate(self) -> float:
        return self.rate / self.ratio if self.ratio else math.nan


def read_results(path: Path) -> tuple[str, list[Row]]:
    """The device, and the rows that have a time. Of repeated rows, the last."""
    results = json.loads(path.read_bytes())
    rows = {}
    for entry in results["benchmarks"]:
        if entry.get("error_occurred") or entry.get("run_type") == "aggregate":
            continue
        name = re.sub(r"/iterations:.*", "", entry["name"])
        rate = entry["flops_per_second"] or entry["keys_per_second"] or entry["bytes_per_second"]
        rows[name] = Row(
            name,
            float(rate),
            float(entry["error"]),
            float(entry["ceiling_share"]),
            str(entry.get("label", "")),
            float(entry["ratio"]),
            float(entry["peer_error"]),
        )
    return str(results["context"]["device"]), list(rows.values())


#: Rows, each with the part of its name that tells it from the others.
Series = list[tuple[str, Row]]


def draw_ceiling(axes: Any, row: Row) -> None:
    axes.axhline(row.rate / row.ceiling_share / 1e9, color=CEILING, ls="--", label="memory's limit")


def draw_by_size(unit: str, axes: Any, series: Series) -> None:
    def count(size: str) -> int:
        return 1 << int(size[2:]) if size.startswith("2^") else int(size)

    sizes, rows = zip(*sorted(series, key=lambda each: count(each[0])), strict=True)
    counts = [count(size) for size in sizes]
    axes.plot(
        counts,
        [row.rate / 1e9 for row in rows],
        "o-",
        color=OURS,
        ms=4,
        label="Warpwright",
        zorder=3,
    )
    if rows[-1].peer:
        axes.plot(
            counts,
            [row.peer_rate / 1e9 for row in rows],
            "s-",
            color=PEER,
            ms=4,
            label=rows[-1].peer,
        )
    if unit == "GB/s":  # A sort makes several passes, so one copy says little of it.
        draw_ceiling(axes, rows[-1])
    axes.set_xscale("log", base=2)
    axes.set(xlabel="items", ylabel=unit, ylim=(0, None))


def draw_by_shape(unit: str, axes: Any, series: Series) -> None:
    shapes, rows = zip(*series, strict=True)
    places = range(len(rows))
    axes.bar(
        [x - 0.2 for x in places],
        [row.rate / 1e9 for row in rows],
        0.4,
        color=OURS,
        label="Warpwright",
    )
    if rows[-1].peer:
        axes.bar(
            [x + 0.2 for x in places],
            [row.peer_rate / 1e9 for row in rows],
            0.4,
            color=PEER,
            label=rows[-1].peer,
        )
    if unit == "GB/s":
        draw_ceiling(axes, rows[-1])
    axes.set_xticks(places, shapes, rotation=50, ha="right", rotation_mode="anchor")
    axes.set(xlabel="segment lengths", ylabel=unit)
    axes.margins(y=0.35)


def draw_by_error(axes: Any, series: Series) -> None:
    ours = {label.removesuffix("/full"): (row.error, row.rate / 1e12) for label, row in series}
    peers = {row.peer: (row.peer_error, row.peer_rate / 1e12) for _, row in series if row.peer}
    # The peers' marks are hollow, since ours often lie on them.
    for points, colour, rise, style in (
        (ours, OURS, 10, {"label": "Warpwright"}),
        (peers, PEER, -17, {"label": "peers", "marker": "s", "s": 90, "facecolors": "none"}),
    ):
        axes.scatter(
            [x for x, _ in points.values()], [y for _, y in points.values()], color=colour, **style
        )
        for name, point in points.items():
            axes.annotate(
                name,
                point,
                (0, rise),
                textcoords="offset points",
                ha="center",
                color=colour,
                size=8,
            )
    axes.set(xscale="log", yscale="log", xlabel="relative error", ylabel="TFLOP/s")
    axes.margins(0.25)


Panel = tuple[str, Callable[[Any, Series], None], Series]


def panels_for(rows: list[Row]) -> list[Panel]:
    """Those that have rows to show."""

    def matching(pattern: str) -> Series:
        return [(found[1], row) for row in rows if (found := re.fullmatch(pattern, row.name))]

    size = r"(2\^\d\d?|\d+)"
    squares = [int(side) for side, _ in matching(r"gemm/f32/full/nn/(\d+)x\1x\1")]
    side = min(squares, key=lambda each: abs(each - 4096), default=0)
    in_bytes, in_keys = "GB/s", "Gkeys/s"
    panels: list[Panel] = [
        (
            "Exact f32 sum",
            partial(draw_by_size, in_bytes),
            matching(f"reduce/sum/f32/gaussian/{size}"),
        ),
        (
            "Reproducible f32 scan",
            partial(draw_by_size, in_bytes),
            matching(f"scan/whole/f32/gaussian/{size}"),
        ),
        (
            "Sort of u32 keys",
            partial(draw_by_size, in_keys),
            matching(f"sort/keys/u32/uniform/{size}"),
        ),
        (
            "Exact f32 sums of segments",
            partial(draw_by_shape, in_bytes),
            matching(r"segmented/offsets/(.+)/f32/gaussian/[^/]+"),
        ),
        (
            "Sort of u32 segments",
            partial(draw_by_shape, in_keys),
            matching(r"sort/offsets/(.+)/keys/u32/uniform/[^/]+"),
        ),
        (
            f"Matrix multiply, {side} cubed",
            draw_by_error,
            matching(rf"gemm/(f(?:16|32)/\w+)/nn/{side}x{side}x{side}"),
        ),
    ]
    return [panel for panel in panels if panel[2]]


def draw(device: str, panels: list[Panel], output: Path) -> None:
    from matplotlib.figure import Figure

    columns = min(len(panels), 3)
    lines = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(4.6 * columns, 3.9 * lines), layout="constrained")
    figure.suptitle(device, parse_math=False)
    for place, (title, draw_panel, series) in enumerate(panels, 1):
        axes = figure.add_subplot(lines, columns, place, title=title, axisbelow=True)
        axes.grid(axis="y", alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
        draw_panel(axes, series)
        legend = axes.legend(
            fontsize=8, loc="center left" if axes.lines and not axes.patches else "best"
        )
        named = axes.get_xticklabels() if axes.get_xscale() == "linear" else []
        for text in [*axes.texts, *legend.get_texts(), *named]:
            text.set_parse_math(False)  # These came from the file.
    figure.savefig(output, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m warpwright.plot", description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        help="a .png, .svg or .pdf; by default a .png beside the results",
    )
    arguments = parser.parse_args()
    try:
        device, rows = read_results(arguments.results)
    except OSError as error:
        parser.error(f"cannot read {arguments.results}: {error.strerror}")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        parser.error(f"{arguments.results} is not the JSON of `warpwright bench`: {error!r}")
    panels = panels_for(rows)
    if not panels:
        parser.error(f"{arguments.results} has no row that is drawn; try `warpwright bench --full`")
    output = arguments.output or arguments.results.with_name(f"{arguments.results.stem}.png")
    if output.exists() and output.samefile(arguments.results):
        parser.error(f"the picture would replace {arguments.results}; name another with -o")
    try:
        draw(device, panels, output)
    except ModuleNotFoundError as error:
        parser.error(f"{error}; `pip install matplotlib` brings it")
    except (OSError, ValueError) as error:
        parser.error(f"cannot write {output}: {error}")
    print(output)


if __name__ == "__main__":
    main()
