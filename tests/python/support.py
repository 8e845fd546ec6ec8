"""What the tests of the Python package share."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("TOPGAN_SHARED", ROOT.parent / "shared"))
PICTURES = ROOT / "tests/tools/version1/data"
TINY = {"data": PICTURES, "cbase": 64, "cmax": 8, "batch": 8, "device": "cpu", "threads": 1}

os.environ["HF_HUB_OFFLINE"] = "1"  # Or the default metric would download its network.


def python(*arguments: object, **variables: str) -> subprocess.CompletedProcess:
    command = [sys.executable, "-B", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)


class InScratchFolder(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(scratch.name)

    def make_models(self) -> None:
        subprocess.run([os.environ["MAKE_MODELS"], "."], check=True)

    def assert_within_one_level(self, images: object, pictures: list) -> None:
        """Images [N, C, H, W] in [-1, 1] against Pillow's."""
        levels = np.floor(np.clip(np.asarray(images) * 127.5 + 128, 0, 255)).transpose(0, 2, 3, 1)
        expected = np.stack([np.atleast_3d(np.asarray(picture)) for picture in pictures])
        self.assertEqual(levels.shape, expected.shape)
        self.assertGreater(expected.std(), 5, "flat pictures would show nothing")
        self.assertLessEqual(np.abs(levels - expected).max(), 1)
