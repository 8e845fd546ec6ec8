"""scikit-build-core's backend, after which the wheel pins its torch, and takes in its other libraries.

It offers no metadata before the build, since only the build finds out which torch it uses.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from auditwheel.wheeltools import InWheel
from scikit_build_core import build
from scikit_build_core.build import build_sdist, get_requires_for_build_sdist, get_requires_for_build_wheel

__all__ = ["build_sdist", "build_wheel", "get_requires_for_build_sdist", "get_requires_for_build_wheel"]

LIBRARIES_OF_TORCH = ("libtorch*", "libc10*", "libgomp*", "libcudart*")


def pin_torch(wheel: Path, pinned: Path) -> None:
    with InWheel(wheel, pinned) as folder:
        version = json.loads(Path(folder, "topgan/native/build.json").read_text())["torch"]
        metadata = next(Path(folder).glob("*.dist-info/METADATA"))
        text = metadata.read_bytes()
        metadata.write_bytes(
            text.replace(b"Requires-Dist: torch\n", f"Requires-Dist: torch=={version}\n".encode())
        )


def build_wheel(
    wheel_directory: str, config_settings: dict[str, Any] | None = None, metadata_directory: str | None = None
) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        built, pinned, repaired = (Path(scratch, stage) for stage in ("built", "pinned", "repaired"))
        built.mkdir()
        pinned.mkdir()
        name = build.build_wheel(str(built), config_settings)
        pin_torch(built / name, pinned / name)
        excluded = [f"--exclude={pattern}" for pattern in LIBRARIES_OF_TORCH]
        repair = [
            sys.executable,
            "-m",
            "auditwheel",
            "repair",
            *excluded,
            f"--wheel-dir={repaired}",
            pinned / name,
        ]
        subprocess.run(repair, check=True)
        wheel = next(repaired.glob("*.whl"))
        Path(wheel_directory, wheel.name).write_bytes(wheel.read_bytes())
        return wheel.name
