"""The pictures and untrained models that the features are timed on. Each is made once, and then kept."""

import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

# Neither is one of bench's workloads, to which the kernels are tuned.
WIDTHS = {64: ["--cbase=2048", "--cmax=96"], 512: ["--cbase=16384"], 1024: ["--cbase=32768"]}


class Inputs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.made_count = 0

    def made(self, name: str, make: Callable[[Path], object]) -> Path:
        folder, unfinished = self.folder / name, self.folder / f"{name}.unfinished"
        if not folder.exists():
            unfinished.mkdir(parents=True, exist_ok=True)
            make(unfinished)
            unfinished.rename(folder)
            self.made_count += 1
        return folder

    def pictures(self, count: int, width: int, height: int, seed: int = 0) -> Path:
        """JPEGs of enlarged noise, which compress about as photographs do."""

        def make(folder: Path) -> None:
            random = np.random.default_rng(seed)
            for number in range(count):
                noise = random.integers(256, size=(height // 8, width // 8, 3), dtype=np.uint8)
                picture = Image.fromarray(noise).resize((width, height), Image.Resampling.BICUBIC)
                picture.save(folder / f"{number:06}.jpg", quality=90)

        return self.made(f"{count}-pictures-{width}x{height}-{seed}", make)

    def model(self, side: int, *flags: str) -> Path:
        def make(folder: Path) -> None:
            data = [f"--data={self.pictures(8, side, side)}", f"--outdir={folder}"]
            short = ["--cfg=auto", "--batch=1", "--kimg=0.001", "--metrics=none"]
            command = ["topgan", "train", *data, *WIDTHS[side], *short, *flags]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

        return max(self.made("".join([f"model-{side}", *flags]), make).glob("*/network-snapshot-*"))
