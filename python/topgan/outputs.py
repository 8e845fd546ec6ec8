"""Pictures and scores from the commands, as Python's values."""

from __future__ import annotations

import json
import operator
import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from . import commands

if TYPE_CHECKING:
    from PIL.Image import Image


def pictures_in(folder: Path) -> dict[Path, tuple[int, int]]:
    """Each with what tells it from an earlier file of its name."""
    files = [*folder.glob("*.png"), *folder.glob("frames/*.png")]
    return {file: (file.stat().st_ino, file.stat().st_mtime_ns) for file in files}


def in_order(files: list[Path], seeds: list[int] | None) -> list[Path]:
    files = sorted(files, key=lambda file: [int(number) for number in re.findall(r"\d+", file.name)])
    if not seeds or not all(file.name.startswith("seed") for file in files):
        return files
    by_seed: dict[int, list[Path]] = {seed: [] for seed in seeds}
    for file in files:
        by_seed[int(file.stem.removeprefix("seed").partition("-")[0])].append(file)
    has_one_each = len(files) == len(by_seed)
    return [file for seed in (seeds if has_one_each else by_seed) for file in by_seed[seed]]


def generate(
    network: str | os.PathLike[str],
    seeds: int | str | Iterable[int] | None = None,
    *,
    outdir: str | os.PathLike[str] | None = None,
    **flags: object,
) -> list[Image]:
    """The pictures or frames of `topgan generate` with these flags. With `outdir`, its files are kept too.

    Pictures follow the order of a list of seeds, and are otherwise sorted by their numbers.
    """
    import PIL.Image  # Here, so that loading a snapshot needs no Pillow.

    if outdir is None and flags.get("save_frames") in (False, 0):
        raise TypeError("Without frames there is only a video. Give an outdir for it.")
    if seeds is not None and hasattr(seeds, "tolist"):
        seeds = seeds.tolist()
    listed = (
        None
        if isinstance(seeds, str) or not isinstance(seeds, Iterable)
        else list(map(operator.index, seeds))
    )
    given = seeds if listed is None or isinstance(seeds, range) else listed
    with tempfile.TemporaryDirectory(prefix="topgan-") as scratch:
        folder = Path(outdir or scratch).expanduser()
        earlier = pictures_in(folder)
        commands.show_warnings(
            commands.run("generate", {"network": network, "seeds": given, "outdir": folder, **flags})
        )
        written = [file for file, version in pictures_in(folder).items() if earlier.get(file) != version]
        pictures = []
        for file in in_order(written, listed):
            with PIL.Image.open(file) as picture:
                pictures.append(picture.copy())
        return pictures


def metrics(
    network: str | os.PathLike[str] | None = None, metrics: str | Iterable[str] | None = None, **flags: object
) -> dict[str, float]:
    """The results of `topgan calc_metrics` with these flags, such as {"kd_resnet_500": 0.12}."""
    output = commands.run("calc_metrics", {"network": network, "metrics": metrics, **flags})
    return {
        name: score for line in output.splitlines() for name, score in json.loads(line)["results"].items()
    }
