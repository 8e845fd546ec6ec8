#!/usr/bin/env python3
"""Trains on 400 photographs at 32 pixels, from a CIFAR-10 model and from scratch, and scores each arm."""

import argparse
import math
import shutil
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.image import imread
from study import Commands, Record, Runs, kimg_of, parser_of, plot_curves, print_table, run_all, snapshot_at

NETWORK = ["--cbase=1024", "--cmax=64"]
PRETRAINING = [*NETWORK, "--batch=16", "--gamma=0.5", "--lrate=0.006", "--mirror", "--kimg=120"]
JUDGE = "kd_resnet_400_full,pr_resnet_400_full"
HELD_OUT_SHARE = 5  # One picture in this many.
SHOWN_PIXELS = 8 * 32


@dataclass(frozen=True)
class Arm:
    flags: str = ""
    kimg: int = 10
    from_scratch: bool = False
    kimg_at_16_pixels: int = 0  # Before the others, for growing.
    scores_every: int = 5


# These take about the same CPU time.
MAIN_ARMS = {
    "auto": Arm(kimg=60, scores_every=10),
    "small-data": Arm("--cfg=small-data", kimg=12, scores_every=2),
    "small-data-plain": Arm("--cfg=small-data --vision-aided=0", kimg=50, scores_every=10),
    "scratch-auto": Arm(kimg=60, from_scratch=True, scores_every=10),
    "scratch-small-data": Arm("--cfg=small-data", kimg=12, from_scratch=True, scores_every=2),
}

# Each changes one thing in the first. Of a repeated flag, the last applies.
BASE = "--batch=16 --ema-kimg=0.5 --mirror --gamma=0.5 --lrate=0.006"
SCREENING_ARMS = {
    "base": Arm(BASE),
    "slow-ema": Arm(f"{BASE} --ema-kimg=5"),
    "batch8": Arm(f"{BASE} --batch=8 --lrate=0.004"),
    "low-gamma": Arm(f"{BASE} --gamma=0.05"),
    "low-rate": Arm(f"{BASE} --lrate=0.003"),
    "fast-d": Arm(f"{BASE} --glr=0.003 --dlr=0.012"),
    "no-path-length": Arm(f"{BASE} --pl-weight=0 --mixing=0"),
    "fast-ada": Arm(f"{BASE} --ada-kimg=10"),
    "no-mirror": Arm(f"{BASE} --mirror=0"),
    "freeze-d": Arm(f"{BASE} --freezed=4"),
    "scratch-base": Arm(BASE, kimg=20, from_scratch=True, scores_every=10),
    "scratch-grown": Arm(BASE, from_scratch=True, kimg_at_16_pixels=20),
}
ARMS = MAIN_ARMS | SCREENING_ARMS


def add_data_flags(parser: argparse.ArgumentParser, required: bool) -> None:
    parser.add_argument("--cifar", type=Path, required=required, help="10,000 pictures of CIFAR-10")
    parser.add_argument("--flowers", type=Path, required=required, help="a folder of 500 JPEG photographs")


def split(photographs: Path, folder: Path) -> None:
    """Every fifth picture, in the order of their paths, is held out."""
    for index, file in enumerate(sorted(photographs.rglob("*.jpg"))):
        part = "held-out" if index % HELD_OUT_SHARE == HELD_OUT_SHARE - 1 else "train"
        copy = folder / part / file.relative_to(photographs)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if not copy.exists():
            shutil.copy(file, copy)


class Benchmark:
    def __init__(self, options: argparse.Namespace) -> None:
        self.commands = Commands(options.bin)
        self.outdir: Path = options.outdir
        self.data = self.outdir / "data"
        split(options.flowers, self.data)
        self.commands.train(self.outdir / "cifar", [f"--data={options.cifar}", *PRETRAINING])
        self.pretrained = snapshot_at(self.outdir / "cifar", math.inf)

    def run(self, name: str, arm: Arm, seed: int) -> list[Record]:
        folder = self.outdir / f"{name}-{seed}"
        flags = [f"--data={self.data / 'train'}", f"--seed={seed}", *arm.flags.split()]
        start = NETWORK if arm.from_scratch else [f"--resume={self.pretrained}", "--resume-mode=finetune"]
        seconds_before = 0.0
        if arm.kimg_at_16_pixels:
            small = [*flags, *start, "--resolution=16", f"--kimg={arm.kimg_at_16_pixels}"]
            seconds_before = self.commands.train(folder / "small", small)
            start = [f"--resume={snapshot_at(folder / 'small', math.inf)}", "--resume-mode=finetune"]
        length = [f"--kimg={arm.kimg}", "--tick=1", f"--snap={arm.scores_every}", "--image-snap=1000"]
        seconds = self.commands.train(folder, [*flags, *start, "--resolution=32", *length])

        records = []
        for kimg in range(arm.scores_every, arm.kimg + 1, arm.scores_every):
            snapshot = snapshot_at(folder, kimg)
            scores = self.commands.scores(snapshot, JUDGE)
            records.append(
                {
                    "kimg": arm.kimg_at_16_pixels + kimg_of(snapshot),
                    "CPU seconds": seconds_before + seconds * kimg_of(snapshot) / arm.kimg,
                    "distance": scores["kd_resnet_400_full"],
                    "precision": scores["pr_resnet_400_full_precision"],
                    "recall": scores["pr_resnet_400_full_recall"],
                }
            )
        last = snapshot_at(folder, math.inf)
        held_out = self.commands.scores(last, "kd_resnet_400_full", self.data / "held-out")
        records[-1]["held-out distance"] = held_out["kd_resnet_400_full"]
        return records


def draw(runs: Runs, outdir: Path) -> None:
    columns = min(len(runs), 4)
    rows = math.ceil(len(runs) / columns)
    figure = Figure(figsize=(11, 3.6 + 2.9 * rows), layout="constrained")
    parts = figure.add_gridspec(2, 1, height_ratios=[3.6, 2.9 * rows])
    curves, sheets = figure.add_subfigure(parts[0]), figure.add_subfigure(parts[1])
    for axes, x in zip(curves.subplots(1, 2, sharey=True), ["kimg", "CPU seconds"], strict=True):
        plot_curves(axes, runs, x, "distance")
        axes.set(yscale="log")
    for index, name in enumerate(runs):
        grid = imread(max((outdir / f"{name}-0").glob("[0-9]*/fakes0*.png")))
        axes = sheets.add_subplot(rows, columns, index + 1, title=f"{name}, seed 0", xticks=[], yticks=[])
        axes.imshow(grid[:SHOWN_PIXELS, :SHOWN_PIXELS])
    figure.savefig(outdir / "small-data.png")


def main() -> None:
    parser = parser_of(__doc__, "small_data", seeds=3)
    add_data_flags(parser, required=True)
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=list(MAIN_ARMS), metavar="ARM")
    parser.epilog = f"The arms are {', '.join(ARMS)}. The first {len(MAIN_ARMS)} are the default."
    options = parser.parse_args()
    benchmark = Benchmark(options)
    runs = run_all(options.arms, options, lambda name, seed: benchmark.run(name, ARMS[name], seed))
    print_table(runs, list(next(iter(runs.values()))[0][-1]))
    draw(runs, options.outdir)


if __name__ == "__main__":
    main()
