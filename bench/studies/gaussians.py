#!/usr/bin/env python3
"""Compares four rules for choosing G's samples on a mixture of 25 Gaussians."""

from matplotlib.figure import Figure
from study import Record, parser_of, plot_curves, print_table, records_of, run_all

RULES = {"no top-k": "none", "top-k": "top", "random-k": "random", "bottom-k": "bottom"}


def main() -> None:
    parser = parser_of(__doc__, "gaussians", seeds=5)
    parser.epilog = "Other flags, such as --steps=100000, go to the gaussians command."
    options, settings = parser.parse_known_args()

    def run(variant: str, seed: int) -> list[Record]:
        flags = [f"--rule={RULES[variant]}", f"--seed={seed}", *settings]
        name = "-".join(flag.lstrip("-") for flag in flags)
        return records_of([options.bin / "gaussians", *flags], options.outdir / f"{name}.jsonl")

    runs = run_all(RULES, options, run)
    print_table(runs, ["modes", "high_quality"])

    figure = Figure(figsize=(10, 5.6), layout="constrained")
    parts = figure.add_gridspec(2, 1)
    top, bottom = figure.add_subfigure(parts[0]), figure.add_subfigure(parts[1])
    for axes, key in zip(top.subplots(1, 2), ["high_quality", "modes"], strict=True):
        plot_curves(axes, runs, "step", key)
    for axes, (variant, seeds) in zip(bottom.subplots(1, len(runs)), runs.items(), strict=True):
        points = seeds[0][-1]["points"]
        axes.scatter(points[0::2], points[1::2], s=2, linewidths=0)
        axes.set(title=f"{variant}, seed 0", xlim=(-2.6, 2.6), ylim=(-2.6, 2.6), aspect="equal")
    figure.savefig(options.outdir / "gaussians.png")


if __name__ == "__main__":
    main()
