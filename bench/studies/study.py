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
from matplotlib.image import imread
from scipy import stats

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


def kimg_of(snapshot: Path) -> float:
    return float(snapshot.stem.split("-")[-1])


def snapshot_at(outdir: Path, kimg: float) -> Path:
    """The snapshot of the newest run under `outdir` that is nearest to this kimg; for infinity, the last."""
    files = max(outdir.glob("[0-9]*")).glob("network-*.safetensors")
    saved = {kimg_of(file): file for file in files}
    return saved[min(saved, key=lambda seen: abs(seen - min(kimg, max(saved))))]


class Commands:
    """Runs topgan's commands on one thread, unless their results are there already."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def train(self, outdir: Path, flags: Sequence[str]) -> float:
        """Returns the CPU seconds that the run has taken, over all its starts."""
        spent, finished = outdir / "cpu-seconds.txt", outdir / "finished.txt"
        if finished.exists() and finished.read_text().split("\n") != list(flags):
            raise SystemExit(f"{outdir} holds a run with other flags. Remove it, or give another --outdir.")
        if not finished.exists():
            # Checkpoints, which follow the clock, would differ from run to run.
            own = [f"--outdir={outdir}", "--auto-resume", "--metrics=none", "--save-minutes=0", "--threads=1"]
            process = subprocess.Popen([self.folder / "train", *flags, *own], stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            outdir.mkdir(parents=True, exist_ok=True)
            with spent.open("a") as file:
                print(usage.ru_utime + usage.ru_stime, file=file)
            if status != 0:
                raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), process.args)
            finished.write_text("\n".join(flags))
        return sum(float(line) for line in spent.read_text().split())

    def scores(self, snapshot: Path, metrics: str, data: Path | None = None) -> Record:
        """By default against the pictures that it was trained on."""
        flags = [f"--network={snapshot}", f"--metrics={metrics}", "--threads=1", "--verbose=0"]
        flags += [f"--data={data}"] if data else []
        kept = snapshot.with_suffix(f".{metrics}{f'.{data.stem}' if data else ''}.jsonl")
        lines = records_of([self.folder / "calc_metrics", *flags], kept)
        return {name: value for line in lines for name, value in line["results"].items()}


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


def interval(values: Sequence[float]) -> tuple[float, float]:
    """The mean, and half the width of its 95% confidence interval."""
    error = statistics.stdev(values) / len(values) ** 0.5
    return statistics.mean(values), error * stats.t.ppf(0.975, len(values) - 1)


def print_changes(runs: Runs, pairs: Collection[tuple[str, str]], keys: Collection[str]) -> None:
    """For each variant and its control, the change in the last values, paired by seed, with its interval."""
    print("| change |", " | ".join(keys), "|\n|---|" + "---|" * len(keys))
    for variant, control in pairs:
        seeds = list(zip(runs[variant], runs[control], strict=True))
        intervals = (interval([one[-1][key] - other[-1][key] for one, other in seeds]) for key in keys)
        cells = (f"{mean:+.3g} ± {reach:.2g}" for mean, reach in intervals)
        print(f"| {variant} from {control} |", " | ".join(cells), "|")


def plot_curves(axes: Axes, runs: Runs, x: str, y: str) -> None:
    """A line for the mean over the seeds, in a band from the least to the greatest."""
    for variant, seeds in runs.items():
        positions = [statistics.mean(record[x] for record in at) for at in zip(*seeds, strict=True)]
        values = [[record[y] for record in records] for records in zip(*seeds, strict=True)]
        axes.plot(positions, [statistics.mean(at) for at in values], label=variant)
        axes.fill_between(positions, [min(at) for at in values], [max(at) for at in values], alpha=0.15)
    axes.set(xlabel=x, ylabel=y)
    axes.grid(alpha=0.3)
    axes.legend()


def show_samples(axes: Axes, outdir: Path, variant: str, side: int = 32) -> None:
    """Eight by eight pictures from the last grid of the variant's seed 0."""
    grid = imread(max((outdir / f"{variant}-0").glob("[0-9]*/fakes0*.png")))
    axes.imshow(grid[: 8 * side, : 8 * side], cmap="gray")
    axes.set(title=f"{variant}, seed 0", xticks=[], yticks=[])
