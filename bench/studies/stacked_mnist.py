#!/usr/bin/env python3
"""Counts the modes that each loss covers, with and without top-k, on pictures of three stacked digits."""

import argparse
import json
import math
import zipfile
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from PIL import Image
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
from torch import Tensor, nn

import topgan

SIDE = 16  # The digits are halved, so that a run takes minutes.
MODES = 1000
PICTURES_PER_MODE = 32
SAMPLES = 25_600  # As in Lin et al. 2018. KL depends on it.
UNSEEN_DIGITS = 2000
CLEAR_PROBABILITY = 0.9
SCORES = ("modes", "KL", "clear")

KIMG = 200
SCORES_EVERY = 100
CONTROL = "--cfg=auto --cbase=512 --cmax=32 --z-dim=64 --w-dim=64 --batch=16 --gamma=2 --lrate=0.012 "
CONTROL += "--lrate-decay=0.1 --aug=noaug --pl-weight=0 --mixing=0 --ema-kimg=2"
RELATIVISTIC = "--loss=relativistic --r2"
TOPK = "--topk=0.97"
ARMS = {
    "logistic": "",
    "logistic-topk": TOPK,
    "relativistic": RELATIVISTIC,
    "relativistic-topk": f"{RELATIVISTIC} {TOPK}",
}
PAIRS = [("logistic-topk", "logistic"), ("relativistic", "logistic"), ("relativistic-topk", "relativistic")]


def read_digits(archive: Path) -> tuple[Tensor, Tensor]:
    """Bytes [N, SIDE, SIDE], and their digits."""
    with zipfile.ZipFile(archive) as files:
        names, digits = zip(*json.loads(files.read("dataset.json"))["labels"], strict=True)
        pictures = np.stack([np.asarray(Image.open(files.open(name)).reduce(32 // SIDE)) for name in names])
    return torch.from_numpy(pictures), torch.tensor(digits)


def stack_digits(pictures: Tensor, digits: Tensor, per_mode: int) -> Tensor:
    """[N, 3, SIDE, SIDE], with each mode equally often."""
    modes = torch.arange(MODES).repeat(per_mode)
    wanted = torch.stack([modes // 100, modes // 10 % 10, modes % 10], 1)
    chosen = torch.empty_like(wanted)
    random = torch.Generator().manual_seed(0)
    for digit in range(10):
        examples, places = (digits == digit).nonzero()[:, 0], wanted == digit
        chosen[places] = examples[torch.randint(len(examples), (int(places.sum()),), generator=random)]
    return pictures[chosen]


def write_set(stacks: Tensor, archive: Path) -> None:
    unfinished = archive.with_suffix(".part")
    with zipfile.ZipFile(unfinished, "w") as files:
        for index, stack in enumerate(stacks):
            with files.open(f"{index:05}.png", "w") as file:
                Image.fromarray(stack.permute(1, 2, 0).numpy()).save(file, "PNG", compress_level=1)
    unfinished.rename(archive)


class Classifier:
    """Two convolutions and two dense layers, trained on shifted digits. It takes values from 0 to 255."""

    def __init__(self, pictures: Tensor, digits: Tensor, kept: Path) -> None:
        torch.manual_seed(0)
        self.network = nn.Sequential(
            *(nn.Conv2d(1, 16, 3, 1, 1), nn.ReLU(), nn.Conv2d(16, 32, 4, 2, 1), nn.ReLU(), nn.Flatten()),
            *(nn.Linear(32 * (SIDE // 2) ** 2, 128), nn.ReLU(), nn.Linear(128, 10)),
        )
        if not kept.exists():
            self.fit(pictures, digits)
            torch.save(self.network.state_dict(), kept)
        self.network.load_state_dict(torch.load(kept))
        self.network.requires_grad_(False)

    def logits(self, pictures: Tensor) -> Tensor:
        return torch.cat([self.network(part.unsqueeze(1) / 255) for part in torch.split(pictures, 256)])

    def fit(self, pictures: Tensor, digits: Tensor, steps: int = 3000) -> None:
        optimiser = torch.optim.Adam(self.network.parameters())
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.004, total_steps=steps)
        for _ in range(steps):
            batch = torch.randint(len(pictures), (64,))
            shifted = pictures[batch].roll(torch.randint(-1, 2, (2,)).tolist(), (1, 2))
            optimiser.zero_grad()
            torch.autograd.backward(nn.functional.cross_entropy(self.logits(shifted), digits[batch]))
            optimiser.step()
            schedule.step()

    def scores(self, stacks: Tensor) -> Record:
        """A smudge is still given some mode, so `clear` is the share of stacks with three sure digits."""
        surety, digits = self.logits(stacks.flatten(0, 1)).softmax(1).view(-1, 3, 10).max(2)
        counts = (digits * torch.tensor([100, 10, 1])).sum(1).bincount(minlength=MODES)
        shares = counts.double() / len(stacks)
        return {
            "modes": int(counts.count_nonzero()),
            "KL": float(torch.xlogy(shares, shares * MODES).sum()),
            "clear": float((surety > CLEAR_PROBABILITY).all(1).double().mean()),
        }


def scores_of(snapshot: Path, classifier: Classifier) -> Record:
    kept = snapshot.with_suffix(".modes.json")
    if not kept.exists():
        generator = topgan.load(snapshot)
        latents = torch.randn(SAMPLES, generator.z_dim, generator=torch.Generator().manual_seed(0))
        stacks = torch.cat([generator(z, None, noise_mode="const") for z in torch.split(latents, 64)])
        kept.write_text(json.dumps(classifier.scores((stacks * 127.5 + 127.5).clamp(0, 255))))
    return {"kimg": kimg_of(snapshot), **json.loads(kept.read_text())}


def draw(runs: Runs, outdir: Path) -> None:
    figure = Figure(figsize=(11, 6.2), layout="constrained")
    rows = figure.add_gridspec(2, 1)
    curves, sheets = figure.add_subfigure(rows[0]), figure.add_subfigure(rows[1])
    for axes, score in zip(curves.subplots(1, len(SCORES)), SCORES, strict=True):
        plot_curves(axes, runs, "kimg", score)
    for axes, name in zip(sheets.subplots(1, len(runs)), runs, strict=True):
        show_samples(axes, outdir, name, SIDE)
    figure.savefig(outdir / "stacked-mnist.png")


def prepare(options: argparse.Namespace) -> tuple[Path, Classifier]:
    """The training set, and a classifier whose scores on real digits have been printed."""
    options.outdir.mkdir(parents=True, exist_ok=True)
    pictures, digits = read_digits(options.mnist)
    data = options.outdir / "stacked-mnist.zip"
    if not data.exists():
        write_set(stack_digits(pictures, digits, PICTURES_PER_MODE), data)

    unseen = torch.arange(len(digits)) % (len(digits) // UNSEEN_DIGITS) == 0
    classifier = Classifier(pictures[~unseen], digits[~unseen], options.outdir / "classifier.pt")
    accuracy = (classifier.logits(pictures[unseen]).argmax(1) == digits[unseen]).double().mean()
    print(f"The classifier is right for {accuracy:.2%} of {int(unseen.sum())} unseen digits.")
    stacks = stack_digits(pictures[unseen], digits[unseen], PICTURES_PER_MODE)
    drawn = torch.randint(len(stacks), (SAMPLES,), generator=torch.Generator().manual_seed(0))
    print("Stacks of those, drawn at random, score", classifier.scores(stacks[drawn]))
    return data, classifier


def main() -> None:
    parser = parser_of(__doc__, "stacked_mnist", seeds=3)
    parser.add_argument("--mnist", type=Path, required=True, help="a zip of labelled digits at 32 pixels")
    options = parser.parse_args()
    if options.seeds < 2:
        parser.error("an interval needs two --seeds or more")
    torch.set_num_threads(1)
    data, classifier = prepare(options)
    commands = Commands(options.bin)

    def run(name: str, seed: int) -> list[Record]:
        folder = options.outdir / f"{name}-{seed}"
        length = [f"--kimg={KIMG}", f"--tick={SCORES_EVERY}", "--snap=1"]
        commands.train(
            folder, [f"--data={data}", f"--seed={seed}", *f"{CONTROL} {ARMS[name]}".split(), *length]
        )
        stages = [*range(SCORES_EVERY, KIMG, SCORES_EVERY), math.inf]
        return [scores_of(snapshot_at(folder, kimg), classifier) for kimg in stages]

    runs = run_all(ARMS, options, run)
    print_table(runs, SCORES)
    print_changes(runs, PAIRS, SCORES)
    draw(runs, options.outdir)


if __name__ == "__main__":
    main()
