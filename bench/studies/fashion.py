#!/usr/bin/env python3
"""Trains a small network on Fashion-MNIST with and without top-k or LeCam, and scores it."""

import subprocess
from pathlib import Path

from matplotlib.figure import Figure
from study import Record, parser_of, plot_curves, print_table, records_of, run_all, show_samples

SETTINGS = ["--cfg=auto", "--cbase=512", "--cmax=64", "--batch=16", "--gamma=1", "--lrate=0.008", "--kimg=60"]
SNAPSHOT_EVERY_10_KIMG = ["--tick=2", "--snap=5"]
STUDIES = {
    "topk": {"plain": [], "topk": ["--topk=0.97"]},
    "lecam": {"few": ["--subset=1000"], "few-lecam": ["--subset=1000", "--lecam=0.3"]},
}
DINOV2_METRICS = "fd_dinov2_1k,pr_dinov2_1k"


def newest_run(outdir: Path) -> Path:
    return max(outdir.glob("[0-9]*"))


def main() -> None:
    parser = parser_of(__doc__, "fashion", seeds=3)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("--data", required=True, help="the first 10,000 pictures, at 32 pixels")
    options = parser.parse_args()
    variants = STUDIES[options.study]
    shared = [f"--data={options.data}", "--threads=1"]

    def scores(snapshot: Path, metrics: str) -> Record:
        command = [
            options.bin / "calc_metrics",
            *shared,
            "--verbose=0",
            f"--network={snapshot}",
            f"--metrics={metrics}",
        ]
        lines = records_of(command, snapshot.with_suffix(f".{metrics}.jsonl"))
        return {name: value for line in lines for name, value in line["results"].items()}

    def run(variant: str, seed: int) -> list[Record]:
        folder = options.outdir / f"{variant}-{seed}"
        own = [*variants[variant], f"--seed={seed}", f"--outdir={folder}", "--auto-resume", "--metrics=none"]
        subprocess.run(
            [options.bin / "train", *shared, *SETTINGS, *SNAPSHOT_EVERY_10_KIMG, *own],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        snapshots = newest_run(folder).glob("network-*.safetensors")
        saved = {float(file.stem.split("-")[-1]): file for file in snapshots}
        # Rolling snapshots, which follow the clock, would differ from run to run.
        steps = [min(saved, key=lambda kimg: abs(kimg - wanted)) for wanted in range(10, 61, 10)]
        records = [{"kimg": kimg, **scores(saved[kimg], "fd_pixels")} for kimg in steps]
        if options.study == "topk":
            records[-1] |= scores(saved[steps[-1]], DINOV2_METRICS)
        return records

    runs = run_all(variants, options, run)
    print_table(runs, [key for key in next(iter(runs.values()))[0][-1] if key != "kimg"])

    figure = Figure(figsize=(10, 3.2), layout="constrained")
    curves, *grids = figure.subplots(1, 1 + len(variants), width_ratios=[1.5] + [1] * len(variants))
    plot_curves(curves, runs, "kimg", "fd_pixels")
    curves.set(yscale="log")
    for axes, variant in zip(grids, variants, strict=True):
        show_samples(axes, options.outdir, variant)
    figure.savefig(options.outdir / f"{options.study}.png")


if __name__ == "__main__":
    main()
