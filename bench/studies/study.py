"""What the studies share: running the built commands side by side, and showing results over seeds."""

import argparse
import json
import os
import statistics
import subprocess
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes

ROOT = Path(__file__).resolve().parents[2]

Record = dict[str, Any]
Runs = dict[str, list[list[Record]]]  # For each variant and seed, the records in the order of training.


def parser_of(description: str | None, name: str, seeds: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--outdir",
        type=Path,
        default=Path("studies", name),
        help="finished work is kept here; empty it after changing the code",
    )
    parser.add_argument("--bin", type=Path, default=ROOT / "build/bin", help="the built commands")
    parser.add_argument("--seeds", type=int, default=seeds)
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="runs at a time")
    return parser


def records_of(command: Sequence[str | Path], kept: Path) -> list[Record]:
    """The JSON lines that a command prints. It runs only if `kept` doesn't hold them yet."""
    if not kept.exists():
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(output)
    return [json.loads(line) for line in kept.read_text().splitlines() if line.startswith("{")]


def run_all(
    variants: Collection[str], options: argparse.Namespace, run: Callable[[str, int], list[Record]]
) -> Runs:
    with ThreadPoolExecutor(options.jobs) as pool:
        pending = {
            (name, seed): pool.submit(run, name, seed) for seed in range(options.seeds) for name in variants
        }
    return {name: [pending[name, seed].result() for seed in range(options.seeds)] for name in variants}


def print_table(runs: Runs, keys: Collection[str]) -> None:
    """The last value of each key as Markdown: mean and standard deviation over the seeds, then each seed."""
    print("| |", " | ".join(keys), "|\n|---|" + "---|" * len(keys))
    for variant, seeds in runs.items():
        cells = []
        for key in keys:
            values = [records[-1][key] for records in seeds]
            spread = statistics.stdev(values) if len(values) > 1 else float("nan")
            each = ", ".join(f"{value:.4g}" for value in values)
            cells.append(f"{statistics.mean(values):.4g} ± {spread:.3g} ({each})")
        print("|", variant, "|", " | ".join(cells), "|")


def plot_curves(axes: Axes, runs: Runs, x: str, y: str) -> None:
    """A line for the mean over the seeds, in a band from the least to the greatest."""
    for variant, seeds in runs.items():
        positions = [record[x] for record in seeds[0]]
        values = [[record[y] for record in records] for records in zip(*seeds, strict=True)]
        axes.plot(positions, [statistics.mean(at) for at in values], label=variant)
        axes.fill_between(positions, [min(at) for at in values], [max(at) for at in values], alpha=0.15)
    axes.set(xlabel=x, ylabel=y)
    axes.grid(alpha=0.3)
    axes.legend()
