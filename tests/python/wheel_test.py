"""Builds the wheel from a git URL, and uses it in a new virtual environment outside the checkout."""

import os
import re
import subprocess
import sys
import tempfile
import unittest
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TORCH = Path(os.environ["TORCH_ROOT"])
OWN_LIBRARIES = re.compile(r"(ld-linux.*|lib(c|m|mvec|dl|rt|util|pthread|resolv|z|stdc\+\+|gcc_s))\.so")
USE = """
import topgan, torch
run = topgan.train(data="{data}", gpus=2, topk=0.97, cbase=64, cmax=8, batch=8, kimg=0.016, device="cpu")
G = topgan.load(run)
print(G(topgan.latents([0], G.z_dim), None).ndim, len(topgan.generate(run, [1, 2])), topgan.__file__)
"""


class Wheel(unittest.TestCase):
    def run_program(self, *command: object, status: int = 0, **variables: str) -> str:
        inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        result = subprocess.run(
            list(map(str, command)),
            cwd=self.folder,
            env=inherited | variables,
            capture_output=True,
            text=True,
        )
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result.stdout + result.stderr

    def build(self) -> Path:
        """From the sources as they are now, committed or not."""
        git = ["git", f"--git-dir={self.folder}/origin.git", f"--work-tree={ROOT}", "-C", ROOT]
        self.run_program("git", "init", "--bare", "--initial-branch=main", "origin.git")
        self.run_program(*git, "add", "--all")
        self.run_program(
            *git, "-c", "user.name=test", "-c", "user.email=test", "commit", "--no-gpg-sign", "-mtest"
        )
        # The same flags as the build under test, whose objects are in the compiler's cache.
        flags = f"-DTOPGAN_WERROR={os.environ['WERROR']} -DTOPGAN_CUDA={os.environ['WITH_CUDA']}"
        url = f"git+file://{self.folder}/origin.git"
        self.run_program(
            sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-cache-dir", url, CMAKE_ARGS=flags
        )
        return next(self.folder.glob("topgan-*.whl"))

    def test_installs_and_works(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        wheel = self.build()
        self.assertLess(wheel.stat().st_size, 50 << 20)
        with zipfile.ZipFile(wheel) as archive:
            self.assertIn("topgan/py.typed", archive.namelist())
            metadata = archive.read(next(name for name in archive.namelist() if name.endswith("/METADATA")))
            self.assertRegex(metadata.decode(), r"Requires-Dist: torch==2\.\d+\.\d+\n")

        # torch is the build's own, which saves gigabytes, and shows that it need not lie beside the package.
        venv.create(self.folder / "env", with_pip=True)
        python, topgan = self.folder / "env/bin/python", self.folder / "env/bin/topgan"
        packages = next(self.folder.glob("env/lib/*/site-packages"))
        (packages / "torch.pth").write_text(str(TORCH.parent))
        self.run_program(python, "-m", "pip", "install", wheel)

        for main in ROOT.glob("tools/*/main.cpp"):
            self.assertIn(f"topgan {main.parent.name} ", self.run_program(topgan, main.parent.name, "--help"))
        has_kernels = "CUDA kernels: none" not in self.run_program(topgan, "--version")
        self.assertEqual(has_kernels, os.environ["WITH_CUDA"] == "ON")
        self.assert_brings_its_libraries(packages)

        data = ROOT / "tests/tools/version1/data"
        flags = [
            "--gpus=2",
            "--topk=0.97",
            "--cbase=64",
            "--cmax=8",
            "--batch=8",
            "--kimg=0.016",
            "--device=cpu",
        ]
        self.assertIn("Finished at", self.run_program(topgan, "train", f"--data={data}", *flags, PATH=""))
        self.assertIn(f"4 2 {packages}", self.run_program(python, "-c", USE.format(data=data), PATH=""))
        export = [topgan, "export", f"--network={next(self.folder.glob('training-runs/0*'))}"]
        self.assertIn("pip install onnx onnxscript", self.run_program(*export, "--output=a.onnx", status=2))
        checkout = ROOT / "tests/networks/checkpoint/pickle/checkout"
        self.assertIn("Wrote a.pkl", self.run_program(*export, "--output=a.pkl", f"--checkout={checkout}"))

        (packages / "torch").mkdir()
        (packages / "torch/__init__.py").touch()
        (packages / "torch/version.py").write_text("__version__ = '2.3.1+cpu'\ncuda = None")
        refusal = self.run_program(topgan, "train", status=2)
        self.assertRegex(
            refusal, r"needs torch 2\..* has torch 2\.3\.1\+cpu without CUDA\. Run: pip install torch=="
        )

    def assert_brings_its_libraries(self, packages: Path) -> None:
        """This machine has the -dev packages, so the programs must be seen not to lean on them."""
        search_path = os.pathsep.join(map(str, [TORCH / "lib", *TORCH.parent.glob("nvidia/*/lib")]))
        programs = [
            file for file in packages.glob("topgan/native/**/*") if file.is_file() and not file.suffix
        ]
        self.assertGreater(len(programs), 2)
        for program in programs:
            listing = self.run_program("ldd", program, LD_LIBRARY_PATH=search_path)
            for name, path in re.findall(r"(\S+) => (\S+)", listing):
                is_brought = any(Path(path).resolve().is_relative_to(top) for top in (packages, TORCH.parent))
                self.assertTrue(is_brought or OWN_LIBRARIES.match(name), f"{program} loads {path}")


if __name__ == "__main__":
    unittest.main()
