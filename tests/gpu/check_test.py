"""The verdicts and exit statuses of tests/gpu/check, over scripts that end as its programs can."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

PASSES = "echo '[  PASSED  ] 1 test.'"
SKIPS = "printf '%s\\n' 'a_test.cpp:7: Skipped' 'no such card' '[  PASSED  ] 1 test.' '[  SKIPPED ] 1 test'"


class CheckTest(unittest.TestCase):
    def check(self, parts: list[str], scripts: dict[str, str], **variables: str) -> tuple[int, str]:
        """Returns the status, and the report or else the complaint."""
        with tempfile.TemporaryDirectory() as name:
            tree = Path(name)
            (tree / "tests/gpu").mkdir(parents=True)
            check = shutil.copy(Path(__file__).with_name("check"), tree / "tests/gpu")
            usual = {
                "bin/nvidia-smi": "echo 'GPU 0: A card'",
                "bin/train": "",
                "bin/bench": 'echo "bench $*"',
            }
            usual |= {f"tests/{program}_tests": PASSES for program in ("gpu", "ops_device", "training")}
            for program, script in (usual | scripts).items():
                path = tree / "build" / program
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(f"#!/bin/sh\n{script}\n")
                path.chmod(0o755)
            environment = {"PATH": f"{tree}/build/bin:{os.defpath}", **variables}
            result = subprocess.run([check, *parts], env=environment, capture_output=True, text=True)
            report = tree / "build/gpu-report.txt"
            return result.returncode, report.read_text() if report.exists() else result.stderr

    def test_quick_goes_on_after_a_failure(self) -> None:
        status, report = self.check(["quick"], {"tests/ops_device_tests": "exit 1"})
        self.assertEqual(status, 1)
        self.assertRegex(report, r"kernels: FAILED.*\niteration: passed.*\nresume: passed.*\nprofile: passed")

    def test_a_part_that_did_not_run_is_no_pass(self) -> None:
        for script, reason in (
            (SKIPS, "no such card"),
            ("echo '[  PASSED  ] 0 tests.'", "gpu_tests has no test"),
        ):
            status, report = self.check(["nccl", "kernels"], {"tests/gpu_tests": script})
            self.assertEqual(status, 3)
            self.assertIn(f"nccl: NOT RUN ({reason}", report)

    def test_a_failure_outweighs_it(self) -> None:
        scripts = {"tests/ops_device_tests": "exit 1", "tests/gpu_tests": SKIPS}
        self.assertEqual(self.check(["kernels", "nccl"], scripts)[0], 1)

    def test_the_sanitizer_decides_its_parts(self) -> None:
        for finding, expected in (("", 0), ("exit 1", 1)):
            sanitizer = {"bin/compute-sanitizer": f"{PASSES}\n{finding}"}
            self.assertEqual(self.check(["memcheck"], sanitizer)[0], expected)

    def test_a_caveat_stands_beside_its_verdict(self) -> None:
        status, report = self.check(["nccl"], {"tests/gpu_tests": f"echo 'Caveat: weak'\n{PASSES}"})
        self.assertEqual(status, 0)
        self.assertIn("nccl: passed (weak)", report)

    def test_a_mock_passes_for_no_real_card(self) -> None:
        for card, expected in (("Mock GPU", 3), ("NVIDIA H100", 0)):
            status, report = self.check(["quick"], {"bin/nvidia-smi": f"echo 'GPU 0: {card}'"})
            self.assertEqual(status, expected)
            for words in ("profile: NOT RUN (a mock", "These were mock GPUs"):
                self.assertEqual(words in report, card == "Mock GPU", words)

    def test_a_part_out_of_time_fails(self) -> None:
        status, report = self.check(["resume"], {"tests/gpu_tests": "exec sleep 60"}, TOPGAN_PART_SECONDS="1")
        self.assertEqual(status, 1)
        self.assertIn("resume: FAILED (out of time", report)

    def test_a_step_that_hangs_is_named_and_leaves_time_for_the_others(self) -> None:
        hangs = "echo '[ RUN      ] KernelTest.Warp'; exec sleep 60"
        report = self.check(["quick"], {"tests/ops_device_tests": hangs}, TOPGAN_PART_SECONDS="12")[1]
        self.assertIn("The last test that it began: KernelTest.Warp", report)
        self.assertRegex(report, r"kernels: FAILED \(out of time.*\n.*\n.*\nprofile: passed")

    def test_refusals(self) -> None:
        self.assertEqual(self.check(["quik"], {})[0], 2)
        self.assertEqual(self.check(["quick"], {}, TOPGAN_PART_SECONDS="soon")[0], 2)
        status, complaint = self.check(["quick"], {"bin/nvidia-smi": "exit 9"})
        self.assertEqual(status, 1)
        self.assertIn("nothing was checked", complaint)


if __name__ == "__main__":
    unittest.main()
