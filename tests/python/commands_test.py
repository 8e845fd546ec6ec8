"""topgan.train, generate and metrics, on the real commands."""

import contextlib
import io
import json
import os
import signal
import subprocess
import sys
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from support import PICTURES, ROOT, TINY, InScratchFolder, python

import topgan

INTERRUPTED = """
import signal, topgan
from support import TINY
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    topgan.train(**TINY, gpus=2, kimg=1000, tick=0.016, metrics="none")
except topgan.Interrupted as stop:
    print("SAVED", stop.run.snapshot.name, stop.run.stats[-1]["Progress/kimg"])
"""


class Commands(InScratchFolder):
    def test_a_run_gives_its_statistics_pictures_and_scores(self) -> None:
        outdir = "my runs; $(touch hacked) \udcff"
        flags = {"gpus": 2, "topk": np.float64(0.97), "kimg": 0.032, "tick": 0.016, "auto_resume": True}
        with contextlib.redirect_stdout(io.StringIO()) as shown:
            run = topgan.train(
                **TINY, **flags, outdir=outdir, metrics=["fd_pixels_20"], mirror=False, seed=None
            )
        self.assertIn("tick 1 ", shown.getvalue())
        self.assertEqual(os.listdir(), [outdir])
        self.assertEqual(run.snapshot.name, "network-snapshot-000000.032.safetensors")
        self.assertEqual((run.grid.name, run.options["topk"]), ("fakes000000.032.png", 0.97))

        table = pd.DataFrame(run.stats)
        self.assertEqual(list(table["Progress/kimg"]), [0.008, 0.024, 0.032])
        self.assertTrue(all(kind.kind in "fi" for kind in table.dtypes))
        scores = topgan.metrics(run, "fd_pixels_20", threads=1)
        self.assertEqual(scores, {"fd_pixels_20": table["Metrics/fd_pixels_20"].iloc[-1]})

        pictures = topgan.generate(run, np.array([10000, 3, 3]), outdir="kept")
        self.assertEqual(sorted(os.listdir("kept")), ["seed0003.png", "seed10000.png"])
        self.assertEqual(pictures[1:], topgan.generate(run.snapshot, range(3, 5))[:1] * 2)
        self.assertNotEqual(pictures[0], pictures[1])
        self.assertEqual(topgan.load(run).img_resolution, pictures[0].width)
        self.assertEqual(topgan.load(run.snapshot, "D").img_resolution, pictures[0].width)
        finished = topgan.train(**TINY, **flags, outdir=outdir, metrics="none")
        self.assertEqual(finished.folder, run.folder)

    def test_generate_returns_only_what_this_call_has_written(self) -> None:
        self.make_models()
        mode = os.stat(".").st_mode | 0o755
        os.chmod(".", mode)
        flags = {"network": "rectangle.safetensors", "outdir": ".", "directions": {0: 2.5}}
        both = topgan.generate(seeds=[2, 1], classes=[0, "class 1"], **flags)
        self.assertEqual(both[1:], topgan.generate(seeds=1, class_=1, **flags))
        for frames in (3, 2):
            path = topgan.generate(seeds=[1, 2], class_=0, process="interpolation", frames=frames, **flags)
            self.assertEqual(len(path), frames)
        self.assertEqual(os.stat(".").st_mode, mode)
        self.assertRaises(TypeError, topgan.generate, "plain.safetensors", [1.5])

    def test_calls_that_share_a_folder_each_get_their_own_pictures(self) -> None:
        self.make_models()

        def generate(label: int, outdir: str | None = "out") -> list:
            return topgan.generate("rectangle.safetensors", range(300), class_=label, outdir=outdir)

        with ThreadPoolExecutor() as pool:
            together = list(pool.map(generate, (0, 1)))
        self.assertTrue(together == [generate(0, None), generate(1, None)])
        self.assertEqual(len(list(Path("out").rglob("seed*.png"))), 600)

    def test_a_list_may_be_longer_than_a_command_line(self) -> None:
        model = PICTURES.parent / "snapshot.safetensors"
        seeds = [4_000_000_000 + 7 * i for i in range(12_500)]
        self.assertGreater(len(",".join(map(str, seeds))), 128 << 10)
        pictures = topgan.generate(model, seeds, threads=1)
        self.assertEqual(len(pictures), len(seeds))
        ends = np.asarray([pictures[0], pictures[-1]], int)
        self.assertLessEqual(np.abs(ends - topgan.generate(model, [seeds[0], seeds[-1]])).max(), 1)

    def test_a_run_stops_when_python_dies(self) -> None:
        with subprocess.Popen(
            [sys.executable, "-B", "-c", INTERRUPTED], stdout=subprocess.PIPE, text=True
        ) as process:
            next(line for line in process.stdout if line.startswith("tick 2 "))
            process.kill()
        (log,) = Path("training-runs").glob("*/log.txt")
        deadline = time.monotonic() + 120
        while "Saved in" not in log.read_text():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.05)

    def test_a_refusal_has_the_commands_message(self) -> None:
        printed = subprocess.run(["topgan", "train", "--gama=1"], capture_output=True, text=True).stderr
        with self.assertRaises(topgan.CommandError) as refusal:
            topgan.train(gama=1)
        self.assertIn("--gamma", printed)
        self.assertEqual((f"Error: {refusal.exception}\n", refusal.exception.status), (printed, 2))
        self.assertRaisesRegex(topgan.CommandError, "absent", topgan.train, data="absent")
        with mock.patch.dict(os.environ, PATH=""):
            self.assertRaisesRegex(topgan.InstallationError, "Install the wheel", topgan.train)

    def test_data_that_names_nothing_does_not_train_the_demo(self) -> None:
        for more in ({}, {"resume": "noresume"}, {"config": "settings.json"}):
            self.assertRaisesRegex(TypeError, "data is None", topgan.train, data=None, kimg=0.001, **more)
        for data in ("", b"", [], [""], (), {}, set(), range(0), iter([])):
            self.assertRaisesRegex(topgan.CommandError, "--data needs", topgan.train, data=data, kimg=0.001)
        self.assertEqual(os.listdir(), [])

    def test_a_notebook_gets_a_progress_bar(self) -> None:
        with mock.patch.dict(sys.modules, ipykernel=None), contextlib.redirect_stdout(io.StringIO()) as shown:
            topgan.train(**TINY, kimg=1000, max_hours=4 / 3600, metrics="none")
        self.assertRegex(shown.getvalue(), r"\rTraining \[.* left")
        self.assertNotIn("\033", shown.getvalue())

    def test_an_interrupt_returns_after_the_save(self) -> None:
        # A terminal and Jupyter signal the whole group; other callers, Python alone.
        for send in (os.killpg, os.kill):
            command = [sys.executable, "-B", "-c", INTERRUPTED]
            options = {"stdout": subprocess.PIPE, "text": True, "start_new_session": True}
            with self.subTest(send.__name__), subprocess.Popen(command, **options) as process:
                next(line for line in process.stdout if line.startswith("tick 2 "))
                send(process.pid, signal.SIGINT)
                word, name, kimg = process.stdout.read().splitlines()[-1].split()
                self.assertEqual(word, "SAVED")
                self.assertEqual(name, f"network-snapshot-{float(kimg):010.3f}.safetensors")
                self.assertGreater(float(kimg), 0.032)

    def test_the_example_plots_a_sweep(self) -> None:
        result = python(
            ROOT / "examples/plot_sweep.py", PICTURES, 0.032, "sweep.png", CUDA_VISIBLE_DEVICES=""
        )
        self.assertEqual(result.returncode, 0, result.stderr)
        settings = sorted(Path("training-runs").glob("*/training_options.json"))
        self.assertEqual([json.loads(file.read_text())["options"]["gamma"] for file in settings], [0.1, 1])
        self.assertGreater(Path("sweep.png").stat().st_size, 5000)


if __name__ == "__main__":
    unittest.main()
