"""Reads the kernels' compiled sm_90 code: the width of their accesses, and how many instructions they run.

Usage: machine_code_test.py LIBRARY CUOBJDUMP. It prints the counts.
"""

import os
import re
import subprocess
import sys
import unittest
from dataclasses import dataclass
from pathlib import Path

SKIPPED = 77


@dataclass
class Kernel:
    name: str
    instructions: list[tuple[int, str]]  # Each with its address.

    def accesses(self, kind: str) -> list[str]:
        return [found[0] for _, text in self.instructions if (found := re.search(rf"\b{kind}\.\S+", text))]

    def loops(self) -> list[range]:
        """The addresses that each backward branch repeats, the longest first."""
        ends = {}
        for address, text in self.instructions:
            if (branch := re.search(r"\bBRA\b.*0x(\w+)", text)) and int(branch[1], 16) < address:
                ends[int(branch[1], 16)] = address
        return sorted((range(begin, end + 1) for begin, end in ends.items()), key=len, reverse=True)

    def count(self, addresses: range) -> int:
        return sum(address in addresses for address, _ in self.instructions)


def disassemble(library: str, cuobjdump: str) -> list[Kernel]:
    # cuobjdump runs the nvdisasm beside it.
    environment = os.environ | {"NVDISASM_PATH": str(Path(cuobjdump).parent)}
    command = [cuobjdump, "-sass", "-arch=sm_90", library]
    listing = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout
    kernels = []
    for text in subprocess.check_output(["c++filt"], input=listing, text=True).split("Function : ")[1:]:
        name = re.sub(r"void |\(anonymous namespace\)::|\w+::", "", text.splitlines()[0]).split("(")[0]
        lines = re.findall(r"/\*([0-9a-f]{4,})\*/\s+(.*?)\s*;", text)
        kernels.append(Kernel(name, [(int(at, 16), line) for at, line in lines if line != "NOP"]))
    return kernels


def named(pattern: str) -> list[Kernel]:
    found = [kernel for kernel in KERNELS if re.match(pattern, kernel.name)]
    assert found, f"no kernel is named {pattern}"
    return found


def pack_width(kernel: Kernel) -> int:
    return int(kernel.name.split(", ")[1].rstrip(">"))


class MachineCode(unittest.TestCase):
    def test_the_fir_and_adam_move_nothing_but_128_bits(self) -> None:
        for kernel in named(r"(fir_\w+|update_packs)<\w+, [48]\b"):
            for kind in ["LDG", "STG"]:
                self.assertEqual(set(kernel.accesses(kind)), {f"{kind}.E.128"}, kernel.name)

    def test_the_fused_kernels_move_features_in_128_bits(self) -> None:
        # Their terms, sums and colours are single floats.
        for kernel in named(r"(pointwise_kernel|blur_first|bias_act_first\w*)<\w+, [48]\b"):
            with self.subTest(kernel.name):
                loads, stores = kernel.accesses("LDG"), kernel.accesses("STG")
                self.assertLessEqual(set(loads + stores), {"LDG.E", "LDG.E.128", "STG.E", "STG.E.128"})
                self.assertEqual("LDG.E.128" in loads, "FromRgbFormula" not in kernel.name)
                self.assertIn("STG.E.128", stores)
                writes_floats = re.search(r"[bB]ackward|Formula<8>", kernel.name)
                self.assertTrue(writes_floats or "STG.E" not in stores)

    def test_the_fir_takes_at_most_25_instructions_for_an_output(self) -> None:
        for kernel in named(r"fir_unrolled<__(half|nv_bfloat16), 8, 4,|fir_unrolled<float, 4, 4,"):
            self.assertEqual(kernel.loops(), [], kernel.name)
            each = len(kernel.instructions) / (len(kernel.accesses("STG")) * pack_width(kernel))
            print(f"{each:6.1f} for each output of {kernel.name}")
            self.assertLessEqual(each, 25, kernel.name)

    def test_the_blur_with_bias_act_takes_at_most_40_for_an_output(self) -> None:
        for kernel in named(r"(blur_first|bias_act_first\w*)<\w+, [48]>"):
            each = len(kernel.instructions) / (16 * pack_width(kernel))  # A thread makes 8 by 2 pixels.
            print(f"{each:6.1f} for each output of {kernel.name}")
            self.assertLessEqual(each, 40, kernel.name)

    def test_the_warp_takes_at_most_1000_for_a_point_and_its_adjoint_four_times_that(self) -> None:
        [forward] = named("warp_forward<float, 3>")
        [adjoint] = named("warp_adjoint<float, 3>")
        self.assertEqual(forward.loops(), [])
        per_point = len(forward.instructions)

        # The turns of each loop at 256 pixels, turned by 45°, which is the worst angle.
        copies, *inner = adjoint.loops()
        points, halfway = sorted(
            (loop for loop in inner if sum(loop[0] in other for other in inner) == 1), key=min
        )
        rows, columns = (loop for loop in inner if loop != points and loop[0] in points)
        size = adjoint.count
        per_upsampled = size(points) - size(rows) + 3 * (size(rows) - size(columns) + 3 * size(columns))
        skip = next(at for at, text in adjoint.instructions if at in copies and "BRA" in text)
        tests = size(range(copies[0], skip + 1))
        per_copy = 7 * per_upsampled + 3 * size(halfway) + size(copies) - size(points) - size(halfway)
        per_pixel = len(adjoint.instructions) - size(copies) + 9 * tests + (18 / 16) ** 2 * per_copy

        print(f"{per_point:6d} for each point of the warp\n{per_pixel:6.0f} for each pixel of its adjoint")
        self.assertLessEqual(per_point, 1000)
        # A pixel has four points, so over a whole picture the adjoint has a quarter of the threads.
        self.assertLessEqual(per_pixel, 4 * per_point)


if __name__ == "__main__":
    KERNELS = disassemble(*sys.argv[1:]) if Path(sys.argv[2]).is_file() else []
    if not KERNELS:
        print("This needs cuobjdump, and a build with code for sm_90.")
        sys.exit(SKIPPED)
    unittest.main(argv=sys.argv[:1])
