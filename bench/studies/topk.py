#!/usr/bin/env python3
"""Compares top-k, bottom-k, random-k and no selection, at two batch sizes and two floors."""

import argparse
import statistics
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from matplotlib.figure import Figure
from small_data import Arm, Benchmark, add_data_flags
from study import Record, Runs, interval, parser_of, records_of, run_all

RULES = ("top", "random", "bottom")
FLOORS = (0.75, 0.5)
BATCHES = {"gaussians": (64, 256), "photographs": (8, 32)}
SCORES = {
    "gaussians": ("modes", "total_variation", "high_quality"),
    "photographs": ("distance", "precision", "recall"),
}
FINE_TUNING = "--cfg=auto --lrate=0.005 --gamma=0.1 --ema-kimg=0.5 --mirror --freezed=4"
FINE_TUNING_KIMG = 10


@dataclass(frozen=True)
class Selection:
    batch: int
    rule: str = "none"
    floor: float = 1

    def __str__(self) -> str:
        return f"batch{self.batch}-{self.rule}" + (f"{self.floor}" if self.rule != "none" else "")

    def train_flags(self) -> str:
        """k reaches its floor halfway: after 50 of the run's 100 epochs."""
        topk = f"--topk={self.floor ** (1 / 50):.6f} --topk-min={self.floor} --topk-select={self.rule}"
        return f"--batch={self.batch} {topk if self.rule != 'none' else ''}"


def changes(runs: Runs, selections: list[Selection], key: str) -> list[float]:
    """For each seed, the mean change from no selection, which had the same weights and draws."""

    def change(selection: Selection, seed: int) -> float:
        chosen, plain = runs[str(selection)], runs[str(Selection(selection.batch))]
        return float(chosen[seed][-1][key] - plain[seed][-1][key])

    seeds = range(len(runs[str(selections[0])]))
    return [statistics.mean(change(selection, seed) for selection in selections) for seed in seeds]


def report(runs: Runs, selections: list[Selection], keys: tuple[str, ...], plot: Path) -> None:
    print("| |", " | ".join(keys), "|\n|---|" + "---|" * len(keys))
    for plain in (selection for selection in selections if selection.rule == "none"):
        intervals = (interval([records[-1][key] for records in runs[str(plain)]]) for key in keys)
        cells = [f"{mean:.3g} ± {reach:.2g}" for mean, reach in intervals]
        print(f"| no selection, batch {plain.batch} |", " | ".join(cells), "|")

    figure = Figure(figsize=(10, 4.5), layout="constrained")
    panels = dict(zip(keys, figure.subplots(1, len(keys), sharey=True), strict=True))
    for colour, rule in enumerate(RULES):
        settings = [selection for selection in selections if selection.rule == rule]
        rows = {f"{rule}-k, batch {each.batch}, floor {each.floor}": [each] for each in settings}
        for label, pooled in (rows | {f"{rule}-k, mean of all": settings}).items():
            cells = []
            for key, axes in panels.items():
                mean, reach = interval(changes(runs, pooled, key))
                cells.append(f"{mean:+.2g} ± {reach:.2g}")
                axes.errorbar(mean, label, xerr=reach, fmt="D" if pooled is settings else ".", c=f"C{colour}")
            print("|", label, "|", " | ".join(cells), "|")
    for key, axes in panels.items():
        axes.axvline(0, color="grey", linewidth=1)
        axes.set(xlabel=f"change in {key.replace('_', ' ')}")
    panels[keys[0]].invert_yaxis()
    figure.savefig(plot)


def run_gaussians(options: argparse.Namespace, selection: Selection, seed: int) -> list[Record]:
    flags = [f"--rule={selection.rule}", f"--batch={selection.batch}", f"--topk-min={selection.floor}"]
    kept = options.outdir / f"gaussians/{selection}-{seed}.jsonl"
    return records_of([options.bin / "gaussians", *flags, f"--seed={seed}"], kept)


def main() -> None:
    parser = parser_of(__doc__, "topk", seeds=8)
    parser.add_argument("study", choices=BATCHES)
    add_data_flags(parser, required=False)
    options = parser.parse_args()
    if options.seeds < 2:
        parser.error("an interval needs two --seeds or more")
    if options.study == "photographs" and not (options.cifar and options.flowers):
        parser.error("the photographs need --cifar and --flowers")
    benchmark = Benchmark(options) if options.study == "photographs" else None
    selections = {
        str(selection): selection
        for batch in BATCHES[options.study]
        for selection in (Selection(batch), *(Selection(batch, *choice) for choice in product(RULES, FLOORS)))
    }

    def run(name: str, seed: int) -> list[Record]:
        if benchmark is None:
            return run_gaussians(options, selections[name], seed)
        flags = f"{FINE_TUNING} {selections[name].train_flags()}"
        return benchmark.run(name, Arm(flags, FINE_TUNING_KIMG, scores_every=FINE_TUNING_KIMG), seed)

    runs = run_all(selections, options, run)
    report(
        runs, list(selections.values()), SCORES[options.study], options.outdir / f"topk-{options.study}.png"
    )


if __name__ == "__main__":
    main()
