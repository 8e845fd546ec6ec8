"""Pictures and scores from the commands, as Python's values."""

from __future__ import annotations

import json
import operator
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from . import commands

if TYPE_CHECKING:
    from PIL.Image import Image


def generate(
    network: str | os.PathLike[str],
    seeds: int | str | Iterable[int] | None = None,
    *,
    outdir: str | os.PathLike[str] | None = None,
    **flags: object,
) -> list[Image]:
    """The pictures or frames of `topgan generate` with these flags. With `outdir`, its files are kept too.

    Pictures follow the order of the seeds.
    """
    import PIL.Image  # Here, so that loading a snapshot needs no Pillow.

    if outdir is None and flags.get("save_frames") in (False, 0):
        raise TypeError("Without frames there is only a video. Give an outdir for it.")
    if seeds is not None and hasattr(seeds, "tolist"):
        seeds = seeds.tolist()
    if isinstance(seeds, Iterable) and not isinstance(seeds, str | range):
        seeds = list(map(operator.index, seeds))
    with tempfile.TemporaryDirectory(prefix="topgan-") as scratch:
        flags = {"network": network, "seeds": seeds, "outdir": outdir or Path(scratch, "out"), **flags}
        commands.show_warnings(commands.run("generate", flags, variables={"TOPGAN_PICTURE_FOLDER": scratch}))
        pictures = []
        for file in sorted(Path(scratch).glob("*.png"), key=lambda file: int(file.stem)):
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
