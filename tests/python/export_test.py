"""topgan export, and its graphs in onnxruntime."""

import contextlib
import importlib
import io
import json
import os
import shutil
import subprocess
import sys
import unittest
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import onnxruntime
from safetensors import safe_open
from support import PICTURES, ROOT, InScratchFolder, python

import topgan
from topgan.__main__ import main
from topgan.loading import as_snapshot


def export(*flags: str) -> tuple[int, str]:
    """In this process, which has imported torch already."""
    with (
        mock.patch("sys.argv", ["topgan", "export", *flags]),
        contextlib.redirect_stderr(io.StringIO()) as errors,
    ):
        return main(), errors.getvalue()


class Export(InScratchFolder):
    def setUp(self) -> None:
        super().setUp()
        self.make_models()

    def session_of(self, *flags: str, filters: tuple = ([1, 4, 4],)) -> onnxruntime.InferenceSession:
        self.assertEqual(export("--output=out/model.onnx", *flags), (0, ""))
        self.assertEqual(os.listdir("out"), ["model.onnx"])
        self.assertNotIn(b"networks.py", Path("out/model.onnx").read_bytes())
        model = onnx.load("out/model.onnx")
        onnx.checker.check_model(model, full_check=True)
        self.assertEqual({node.domain for node in model.graph.node}, {""})
        constants = {tensor.name: tensor.dims for tensor in model.graph.initializer}
        for node in model.graph.node:
            if any(setting.name == "group" and setting.i > 1 for setting in node.attribute):
                self.assertIn(constants[node.input[1]][1:], filters, "only the fixed filters are grouped")
        return onnxruntime.InferenceSession("out/model.onnx")

    def test_onnx_gives_the_pictures_of_generate(self) -> None:
        session = self.session_of("--network=rectangle.safetensors", "--format=onnx")
        for seeds, psi in (([3], 1.0), (range(5), 0.6)):
            labels = np.tile(np.float32([0, 1, 0]), (len(seeds), 1))
            inputs = {
                "z": topgan.latents(seeds, 16).numpy(),
                "c": labels,
                "truncation_psi": np.array(psi, "f"),
            }
            pictures = topgan.generate("rectangle.safetensors", seeds, trunc=psi, class_=1)
            self.assert_within_one_level(session.run(["images"], inputs)[0], pictures)

    def test_onnx_truncates_each_row_towards_the_chosen_center(self) -> None:
        model, classes = "rectangle.safetensors", [2, 0, 2, 1]
        inputs = {
            "z": topgan.latents(range(4), 16).numpy(),
            "c": np.eye(3, dtype="f")[classes],
            "truncation_psi": np.array(0.3, "f"),
        }
        for center in ("class", "global"):
            session = self.session_of(f"--network={model}", f"--trunc-center={center}", "--overwrite")
            pictures = topgan.generate(model, range(4), trunc=0.3, classes=classes, trunc_center=center)
            self.assert_within_one_level(session.run(["images"], inputs)[0], pictures)

    def test_onnx_of_the_synthesis_alone(self) -> None:
        session = self.session_of("--network=clamped.safetensors", "--space=w")
        for seeds in ([3], range(5)):
            ws = topgan.load("clamped.safetensors").mapping(topgan.latents(seeds, 16), None)
            pictures = topgan.generate("clamped.safetensors", seeds)
            self.assert_within_one_level(session.run(["images"], {"ws": ws.numpy()})[0], pictures)

    def test_onnx_stays_in_its_range_where_the_generator_does_not(self) -> None:
        generator = topgan.load("plain.safetensors")
        z = topgan.latents(range(5), 16)
        ws = generator.mapping(z, None, truncation_psi=5)
        unclamped = generator.synthesis(ws, noise_mode="const")
        self.assertTrue(unclamped.min() < -1.1 and unclamped.max() > 1.1)
        for space, inputs in (
            ("z", {"z": z.numpy(), "truncation_psi": np.array(5, "f")}),
            ("w", {"ws": ws.numpy()}),
        ):
            session = self.session_of("--network=plain.safetensors", f"--space={space}", "--overwrite")
            (images,) = session.run(["images"], inputs)
            self.assertEqual((images.min(), images.max()), (-1, 1))

    def test_onnx_of_stylegan3(self) -> None:
        separable = ([1, 1, 12], [1, 12, 1], [1, 1, 24], [1, 24, 1])
        session = self.session_of("--network=config_t.safetensors", filters=separable)
        inputs = {
            "z": topgan.latents(range(3), 16).numpy(),
            "c": np.eye(3, dtype="f")[[2, 0, 1]],
            "truncation_psi": np.array(0.6, "f"),
        }
        pictures = topgan.generate("config_t.safetensors", range(3), trunc=0.6, classes=[2, 0, 1])
        self.assert_within_one_level(session.run(["images"], inputs)[0], pictures)

    def test_onnx_of_stylegan3_with_radial_filters(self) -> None:
        model = "config_r.safetensors"
        session = self.session_of(
            f"--network={model}", "--space=w", filters=([1, 1, 12], [1, 12, 1], [1, 12, 12])
        )
        ws = topgan.load(model).mapping(topgan.latents([3], 16))
        self.assert_within_one_level(
            session.run(["images"], {"ws": ws.numpy()})[0], topgan.generate(model, 3)
        )

    def test_stylegan3_becomes_a_pickle_of_its_own_repository(self) -> None:
        shutil.copytree(ROOT / "tests/networks/checkpoint/pickle/checkout", "checkout")
        flags = ["--output=a.pkl", "--checkout=checkout", "--overwrite"]
        status, message = export("--network=config_r.safetensors", *flags)
        self.assertEqual(status, 2)
        self.assertIn("the StyleGAN3 repository as --checkout", message)
        shutil.copy(ROOT / "tests/python/stylegan3_stand_in.py", "checkout/training/networks_stylegan3.py")
        importlib.invalidate_caches()
        for model in ("config_r.safetensors", "unusual.safetensors"):
            self.assertEqual(export(f"--network={model}", *flags), (0, ""))
            with (
                as_snapshot("a.pkl") as copy,
                safe_open(copy, "pt") as back,
                safe_open(model, "pt") as original,
            ):
                ours, theirs = (json.loads(file.metadata()["architecture"]) for file in (original, back))
                self.assertEqual(theirs["generator"], ours["generator"])
                for name in back.keys():  # noqa: SIM118
                    self.assertTrue(back.get_tensor(name).equal(original.get_tensor(name)), name)

    def test_the_other_formats_are_those_of_the_older_commands(self) -> None:
        wide = topgan.train(
            data=PICTURES, cfg="auto", batch=4, kimg=0.004, metrics="none", device="cpu"
        ).snapshot
        subprocess.run(["export_weights", wide, "old.pt"], check=True)
        Path("new.pt").touch()
        self.assertEqual(export(f"--network={wide}", "--output=new.pt", "--overwrite"), (0, ""))
        self.assertEqual(Path("new.pt").read_bytes(), Path("old.pt").read_bytes())

        checkout = f"--checkout={ROOT / 'tests/networks/checkpoint/pickle/checkout'}"
        Path("new.pkl").touch()
        flags = ["--network=plain.safetensors", "--output=new.pkl", "--overwrite", checkout]
        self.assertEqual(export(*flags), (0, ""))
        back, original = topgan.load("new.pkl").state_dict(), topgan.load("plain.safetensors").state_dict()
        self.assertTrue(all(back[name].equal(tensor) for name, tensor in original.items()))

    def test_refusals_name_the_remedy(self) -> None:
        Path("network-snapshot-000001.pkl").touch()
        for flags, words in (
            (["--output=plain.safetensors", "--format=onnx", "--overwrite"], "is an input"),
            (["--output=grey.safetensors", "--format=onnx"], "add --overwrite"),
            (["--output=network-snapshot-000001.pkl", "--overwrite"], "a run's snapshot"),
            (["--output=model"], "Give --format"),
            (["--output=a.pt", "--space=w"], "--space is only for --format=onnx"),
        ):
            status, message = export("--network=plain.safetensors", *flags)
            self.assertEqual(status, 2)
            self.assertIn(words, message)
        with mock.patch.dict(sys.modules, onnxscript=None):
            self.assertIn(
                "pip install onnxscript", export("--network=plain.safetensors", "--output=a.onnx")[1]
            )
        self.assertIn("--space", python("-m", "topgan", "help", "export").stdout)

    def test_the_compiled_topgan_exports_too(self) -> None:
        checkout = f"--checkout={ROOT / 'tests/networks/checkpoint/pickle/checkout'}"
        command = ["topgan", "export", "--network=plain.safetensors", "--output=a.pkl", checkout]
        packages = [folder for folder in sys.path if not Path(folder, "topgan/export.py").exists()]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(packages)}
        self.assertEqual(subprocess.check_output(command, env=environment, text=True), "Wrote a.pkl\n")


if __name__ == "__main__":
    unittest.main()
