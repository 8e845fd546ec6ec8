#!/usr/bin/env python3
"""Trains on a few hundred photographs at 32 pixels, and judges each arm by pictures that it has not seen."""

import argparse
import json
import math
import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure
from study import (
    Commands,
    Record,
    Runs,
    kimg_of,
    parser_of,
    plot_curves,
    print_changes,
    print_table,
    run_all,
    show_samples,
    snapshot_at,
)

NETWORK = ["--cbase=1024", "--cmax=64"]
PRETRAINING = [*NETWORK, "--batch=16", "--gamma=0.5", "--lrate=0.006", "--mirror", "--kimg=120"]
JUDGE = "kd_resnet_400_full,pr_resnet_400_full"
HELD_OUT_JUDGE = "kd_resnet_1k_full,pr_resnet_400_full"
HORSE = 7  # Its class in CIFAR-10.
HELD_OUT_SHARE = 5  # One picture in this many.


@dataclass(frozen=True)
class Arm:
    flags: str = ""
    kimg: int = 10
    from_scratch: bool = False
    scores_every: int = 10


# The first is the control. A pair's CPU times are within a quarter of each other.
COMPARISONS = {
    "short": {
        "small-data": Arm("--cfg=small-data", kimg=12, scores_every=6),
        "limited-data": Arm("--cfg=limited-data", kimg=32, scores_every=16),
    },
    "long": {
        "long-small-data": Arm("--cfg=small-data", kimg=48, scores_every=12),
        "long-limited-data": Arm("--cfg=limited-data", kimg=128, scores_every=32),
    },
    "scratch": {
        "scratch-small-data": Arm("--cfg=small-data", kimg=12, from_scratch=True, scores_every=6),
        "scratch-limited-data": Arm("--cfg=limited-data", kimg=40, from_scratch=True, scores_every=20),
    },
}


def add_data_flags(parser: argparse.ArgumentParser, required: bool) -> None:
    parser.add_argument("--cifar", type=Path, required=required, help="10,000 pictures of CIFAR-10")
    parser.add_argument("--flowers", type=Path, required=required, help="a folder of 500 JPEG photographs")


def part_of(index: int) -> str:
    return "held-out" if index % HELD_OUT_SHARE == HELD_OUT_SHARE - 1 else "train"


def split_flowers(photographs: Path, folder: Path) -> None:
    """In the order of their paths."""
    for index, file in enumerate(sorted(photographs.rglob("*.jpg"))):
        copy = folder / part_of(index) / file.relative_to(photographs)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if not copy.exists():
            shutil.copy(file, copy)


def split_cifar(archive: Path, folder: Path) -> None:
    """The horses are a set of their own, so the other classes alone serve for pretraining."""
    with zipfile.ZipFile(archive) as files:
        labels = json.loads(files.read("dataset.json"))["labels"]
        horses = [name for name, label in labels if label == HORSE]
        parts = {name: f"horses/{part_of(index)}" for index, name in enumerate(horses)}
        for name, _ in labels:
            copy = folder / parts.get(name, "others") / Path(name).name
            copy.parent.mkdir(parents=True, exist_ok=True)
            if not copy.exists():
                copy.write_bytes(files.read(name))


class Benchmark:
    def __init__(self, options: argparse.Namespace, pictures: str = "flowers") -> None:
        self.commands = Commands(options.bin)
        self.outdir: Path = options.outdir / pictures
        data = options.outdir / "data"
        self.data = data / pictures
        split_flowers(options.flowers, data / "flowers")
        split_cifar(options.cifar, data)
        self.commands.train(options.outdir / "cifar", [f"--data={data / 'others'}", *PRETRAINING])
        self.pretrained = snapshot_at(options.outdir / "cifar", math.inf)

    def run(self, name: str, arm: Arm, seed: int) -> list[Record]:
        folder = self.outdir / f"{name}-{seed}"
        flags = [f"--data={self.data / 'train'}", f"--seed={seed}", *arm.flags.split()]
        start = NETWORK if arm.from_scratch else [f"--resume={self.pretrained}", "--resume-mode=finetune"]
        length = [f"--kimg={arm.kimg}", "--tick=1", f"--snap={arm.scores_every}", "--image-snap=1000"]
        seconds = self.commands.train(folder, [*flags, *start, "--resolution=32", *length])

        records = []
        for kimg in range(arm.scores_every, arm.kimg + 1, arm.scores_every):
            snapshot = snapshot_at(folder, kimg)
            seen = self.commands.scores(snapshot, JUDGE)
            unseen = self.commands.scores(snapshot, HELD_OUT_JUDGE, self.data / "held-out")
            records.append(
                {
                    "kimg": kimg_of(snapshot),
                    "CPU seconds": seconds * kimg_of(snapshot) / arm.kimg,
                    "distance": 1000 * seen["kd_resnet_400_full"],
                    "precision": seen["pr_resnet_400_full_precision"],
                    "recall": seen["pr_resnet_400_full_recall"],
                    "held-out distance": 1000 * unseen["kd_resnet_1k_full"],
                    "held-out recall": unseen["pr_resnet_400_full_recall"],
                }
            )
        return records


def draw(runs: Runs, outdir: Path, name: str) -> None:
    figure = Figure(figsize=(13, 3.4), layout="constrained")
    panels = figure.subplots(1, 2 + len(runs))
    for axes, score in zip(panels, ["held-out distance", "held-out recall"], strict=False):
        plot_curves(axes, runs, "CPU seconds", score)
    for axes, arm in zip(panels[2:], runs, strict=True):
        show_samples(axes, outdir, arm)
    figure.savefig(outdir / f"{name}.png")


def main() -> None:
    parser = parser_of(__doc__, "small_data", seeds=3)
    parser.add_argument("comparison", choices=COMPARISONS)
    parser.add_argument("--pictures", choices=["flowers", "horses"], default="flowers")
    add_data_flags(parser, required=True)
    options = parser.parse_args()
    benchmark = Benchmark(options, options.pictures)
    arms = COMPARISONS[options.comparison]
    runs = run_all(arms, options, lambda name, seed: benchmark.run(name, arms[name], seed))

    control, candidate = arms
    halfway = f"{candidate}, halfway"
    rows = runs | {halfway: [records[: len(records) // 2] for records in runs[candidate]]}
    keys = list(runs[control][0][-1])
    print_table(rows, keys)
    if options.seeds > 1:
        print_changes(rows, [(halfway, control), (candidate, control)], keys)
    draw(runs, benchmark.outdir, options.comparison)


if __name__ == "__main__":
    main()
