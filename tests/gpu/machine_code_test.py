"""Reads the kernels' compiled sm_90 code: their accesses, instructions, registers and loads in flight.

Usage: machine_code_test.py LIBRARY CUOBJDUMP, where a build without CUDA gives "none". It prints the counts.
"""

import os
import re
import subprocess
import sys
import unittest
from dataclasses import dataclass
from pathlib import Path

SKIPPED = 77
BLOCK_THREADS = 256
# Of one multiprocessor of sm_90.
SM_THREADS, SM_REGISTERS, SM_SHARED_BYTES = 2048, 65536, 228 * 1024


# A new kernel counts as bound by memory until it is listed here.
NOT_BOUND_BY_MEMORY = [
    r".*<double",  # Only tests use float64.
    r"filter_tiles|warp_|fill_draws|write_parameters|fir_unrolled<float, 1, 12,",  # Arithmetic limits them.
    r"(\w+_kernel|blur_then_\w+|fir_general)<\w+, 1\b",  # The same, for single channels.
]


@dataclass
class Kernel:
    name: str
    instructions: list[tuple[int, str]]  # Each with its address.
    controls: list[int]  # Each instruction's bits from 105 on, which schedule it.
    resources: dict[str, int]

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

    def resident_threads(self) -> int:
        registers = -(-self.resources["REG"] // 8) * 8  # They are given out in eights.
        shared = self.resources["SHARED"] + 1024  # CUDA keeps 1 KB for each block.
        threads = min(SM_THREADS, SM_REGISTERS // registers, SM_SHARED_BYTES // shared * BLOCK_THREADS)
        return threads // BLOCK_THREADS * BLOCK_THREADS

    def sizes(self, kind: str, addresses: range) -> list[int]:
        """The bytes of each access of that kind."""
        found = (re.search(rf"\b{kind}\.\S+", text) for at, text in self.instructions if at in addresses)
        bits = (re.search(r"\d+", access[0]) for access in found if access)
        return [int(width[0]) // 8 if width else 4 for width in bits]

    def streaming_parts(self) -> list[range]:
        """The innermost loops that load, or else the whole kernel."""
        loops = [loop for loop in self.loops() if self.sizes("LDG", loop)]
        innermost = [loop for loop in loops if not any(other != loop and other[0] in loop for other in loops)]
        return innermost or [range(self.instructions[-1][0] + 1)]

    def round_trips(self, addresses: range) -> int:
        """How long that code takes, if a load takes 1 and all else no time.

        A load names one of six scoreboards. An instruction that waits for one waits for all of its loads.
        """
        now, ready = 0, [0] * 8
        for (address, text), control in zip(self.instructions, self.controls, strict=True):
            if address not in addresses:
                continue
            assert "DEPBAR" not in text, f"{self.name} waits in a way that is not counted"
            now = max([now] + [ready[board] for board in range(6) if control >> (11 + board) & 1])
            if re.search(r"\bLDG\.", text):
                ready[control >> 5 & 7] = now + 1
        return max(ready)


def dump(library: str, cuobjdump: str, *flags: str) -> list[tuple[str, str]]:
    """Each kernel's name, and what cuobjdump says of it."""
    # cuobjdump runs the nvdisasm beside it.
    environment = os.environ | {"NVDISASM_PATH": str(Path(cuobjdump).parent)}
    command = [cuobjdump, *flags, library]
    listing = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout
    texts = re.split(r"Function (?:: )?", subprocess.check_output(["c++filt"], input=listing, text=True))[1:]
    qualifiers = r"void |\(anonymous namespace\)::|\w+::"
    return [(re.sub(qualifiers, "", text.splitlines()[0]).split("(")[0], text) for text in texts]


def resources_in(text: str) -> dict[str, int]:
    return {key: int(value) for key, value in re.findall(r"\b(REG|STACK|SHARED):(\d+)", text)}


def disassemble(library: str, cuobjdump: str) -> list[Kernel]:
    usage = dict(dump(library, cuobjdump, "-res-usage", "-arch=sm_90"))
    kernels = []
    for name, text in dump(library, cuobjdump, "-sass", "-arch=sm_90"):
        # The low and the high 64 bits follow each instruction.
        lines = re.findall(r"/\*([0-9a-f]{4,})\*/\s+(.*?)\s*;\s*/\* \w+ \*/\s*/\* (\w+) \*/", text)
        lines = [line for line in lines if line[1] != "NOP"]
        instructions = [(int(at, 16), line) for at, line, _ in lines]
        controls = [int(high, 16) >> (105 - 64) for _, _, high in lines]
        kernels.append(Kernel(name, instructions, controls, resources_in(usage[name])))
    return kernels


def named(pattern: str) -> list[Kernel]:
    found = [kernel for kernel in KERNELS if re.match(pattern, kernel.name)]
    assert found, f"no kernel is named {pattern}"
    return found


def is_bound_by_memory(name: str) -> bool:
    return not any(re.match(pattern, name) for pattern in NOT_BOUND_BY_MEMORY)


def pack_width(kernel: Kernel) -> int:
    return int(kernel.name.split(", ")[1].rstrip(">"))


def fir_shape(kernel: Kernel) -> tuple[int, int, int]:
    """Its taps, its factor down, and the columns of a thread's tile, which has 8 rows."""
    plain = re.match(r"fir_unrolled<\w+, \d, (\d+), \d, (\d)>", kernel.name)
    taps, down = map(int, plain.groups()) if plain else (4, 1)
    return taps, down, 2 if down == 1 else 3


def instructions_per_output(kernel: Kernel) -> float:
    """Of a FIR, whose loop over the rows runs until it has stored the tile."""
    outputs = 8 * fir_shape(kernel)[2]
    total = len(kernel.instructions)
    for loop in kernel.loops():
        if stores := kernel.sizes("STG", loop).count(16):
            images = 2 if kernel.name.startswith("blur_then_bias_act") else 1
            total += (outputs * images // stores - 1) * kernel.count(loop)
    return total / (outputs * pack_width(kernel))


def bytes_in_flight(kernel: Kernel) -> float:
    """On a multiprocessor: the bytes that its threads load in a turn of their loop, over its round trips."""
    share, kind = 1.0, "LDG"
    if re.search(r"FromRgbFormula|fir_unrolled<\w+, \d, \d+, 2,", kernel.name):
        kind = "STG"  # These may read little, and are bound by what they write.
    elif re.match("fir_unrolled|blur_then", kernel.name):
        # The columns that a thread's neighbour loads too count once.
        taps, down, columns = fir_shape(kernel)
        share = columns * down / ((columns - 1) * down + taps)
    elif "Branched" in kernel.name:
        # A pixel loads four packs of the branch, which has one for every four pixels.
        share = 1.25 / 5
    elif re.search(r"BiasActFormula|pointwise_kernel.*BiasActBackwardFormula", kernel.name):
        share = 0.5  # The second input may be absent.
    if kernel.name.startswith("filtered_kernel"):
        share *= 29 / 32  # The columns that two strips load count once.
    least = float("inf")
    for part in kernel.streaming_parts():
        sizes = kernel.sizes(kind, part)
        # Beside packs of features, the noise and the colours are shared by many threads.
        moved = 16 * sizes.count(16) or sum(sizes)
        least = min(least, moved * share / kernel.round_trips(part))
    return least * kernel.resident_threads()


class MachineCode(unittest.TestCase):
    def test_the_fir_and_adam_move_nothing_but_128_bits(self) -> None:
        for kernel in named(r"(fir_\w+|update_packs)<\w+, [48]\b"):
            for kind in ["LDG", "STG"]:
                self.assertEqual(set(kernel.accesses(kind)), {f"{kind}.E.128"}, kernel.name)

    def test_the_fused_kernels_move_features_in_128_bits(self) -> None:
        # Their terms, sums and colours are single floats, and a pack's signs take one or two bytes.
        for kernel in named(r"(\w+_kernel|blur_then_\w+)<\w+, [48]\b"):
            with self.subTest(kernel.name):
                loads, stores = kernel.accesses("LDG"), kernel.accesses("STG")
                signs = f"E.U{2 * pack_width(kernel)}"
                self.assertLessEqual(set(loads), {"LDG.E", "LDG.E.128", f"LDG.{signs}"})
                self.assertLessEqual(set(stores), {"STG.E", "STG.E.128", f"STG.{signs}"})
                self.assertEqual("LDG.E.128" in loads, "FromRgbFormula" not in kernel.name)
                self.assertIn("STG.E.128", stores)
                writes_floats = re.search(r"Backward|[sS]lope|Formula<8>", kernel.name)
                self.assertTrue(writes_floats or "STG.E" not in stores)

    def test_kernels_bound_by_memory_have_25_percent_occupancy_and_16_kb_in_flight(self) -> None:
        for kernel in named(""):
            if not is_bound_by_memory(kernel.name):
                continue
            occupancy, kilobytes = kernel.resident_threads() / SM_THREADS, bytes_in_flight(kernel) / 1024
            print(
                f"{kernel.resources['REG']:4} registers, {occupancy:6.1%}, {kilobytes:5.1f} KB: {kernel.name}"
            )
            with self.subTest(kernel.name):
                self.assertGreaterEqual(occupancy, 0.25)
                self.assertGreaterEqual(kilobytes, 16)

    def test_kernels_bound_by_memory_do_not_spill(self) -> None:
        for architecture in ["sm_75", "sm_80", "sm_90"]:
            usage = dump(LIBRARY, CUOBJDUMP, "-res-usage", f"-arch={architecture}")
            spilling = [name for name, text in usage if resources_in(text)["STACK"] > 0]
            self.assertEqual(list(filter(is_bound_by_memory, spilling)), [], architecture)

    def test_the_fir_takes_at_most_25_instructions_for_an_output(self) -> None:
        for kernel in named(r"fir_unrolled<__(half|nv_bfloat16), 8, 4,|fir_unrolled<float, 4, 4,"):
            each = instructions_per_output(kernel)
            print(f"{each:6.1f} for each output of {kernel.name}")
            self.assertLessEqual(each, 25, kernel.name)

    def test_the_blur_with_bias_act_takes_at_most_40_for_an_output(self) -> None:
        for kernel in named(r"blur_then_\w+<\w+, [48]>"):
            each = instructions_per_output(kernel)
            print(f"{each:6.1f} for each output of {kernel.name}")
            self.assertLessEqual(each, 40, kernel.name)

    def test_a_formula_with_a_filter_takes_at_most_10_for_a_byte_as_the_blur_does(self) -> None:
        # The values that it reads and writes for each pixel of the formula.
        moved = {"BiasActFormula<1>, 1": 2, "BiasActFormula<1>, 2": 3.25, "Backward": 3, "FromRgb": 1.25}
        for kernel in named(r"filtered_kernel<\w+, [48],"):
            rows = 2 if "Backward" in kernel.name else 4
            [values] = (count for name, count in moved.items() if name in kernel.name)
            each = kernel.count(kernel.loops()[0]) / (16 * rows * values)
            print(f"{each:6.1f} for each byte of {kernel.name}")
            with self.subTest(kernel.name):
                self.assertLessEqual(each, 10)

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
    LIBRARY, CUOBJDUMP = sys.argv[1:]
    KERNELS = disassemble(LIBRARY, CUOBJDUMP) if LIBRARY != "none" and Path(CUOBJDUMP).is_file() else []
    if not KERNELS:
        print("This needs cuobjdump, and a build with code for sm_90.")
        sys.exit(SKIPPED)
    unittest.main(argv=sys.argv[:1])
