"""Times each feature through each interface, on a small and a large input, beside a peer in Python."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import onnxruntime
import peers
import torch
from inputs import Inputs

import topgan

# Work takes an empty folder. It may return its own time, to leave out what it had to prepare.
Work = Callable[[Path], object]


@dataclass
class Case:
    name: str
    work: Work
    peer_name: str = ""
    peer: Work | None = None


def run(*words: object) -> None:
    subprocess.run(list(map(str, words)), check=True, stdout=subprocess.DEVNULL)


def seconds_of(work: Work) -> float:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        own_time = work(Path(folder))
        return own_time if isinstance(own_time, float) else time.perf_counter() - start


def run_onnx(model: Path, count: int, out: Path) -> float:
    run("topgan", "export", f"--network={model}", "--format=onnx", f"--output={out}/model.onnx")
    z = topgan.latents(range(count), 512)

    def work(_: Path) -> None:
        session = onnxruntime.InferenceSession(out / "model.onnx")
        for batch in torch.split(z, 4):
            session.run(None, {"z": batch.numpy(), "truncation_psi": torch.tensor(1.0).numpy()})

    return seconds_of(work)


def explore(model: Path, count: int) -> None:
    command = ["topgan", "explore", f"--network={model}", "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            address = next(found[0] for line in server.stdout if (found := re.search(r"http://\S+/", line)))
            browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            for seed in range(count):
                browser.open(f"{address}picture?seeds={seed}").read()
        finally:
            server.terminate()


def generating(inputs: Inputs, side: int, rows: int) -> Iterator[Case]:
    count = rows * rows

    def model() -> Path:
        return inputs.model(side)

    def tool(name: str, *flags: str) -> Work:
        return lambda out: run("topgan", name, f"--network={model()}", f"--outdir={out}", *flags)

    def case(name: str, work: Work, peer: Work) -> Case:
        return Case(f"{name}: {count} pictures of {side} px", work, "`topgan.load`", peer)

    def pngs(out: Path) -> None:
        peers.write_pngs(peers.generated(model(), count), out)

    def tensors(_: Path) -> object:
        return list(peers.generated(model(), count))

    def grid(out: Path) -> None:
        peers.write_grid(peers.generated(model(), count), rows, out / "grid.png")

    seeds = f"--seeds=0-{count - 1}"
    script = "import sys, topgan; topgan.load(sys.argv[1])(topgan.latents([0], 512))"
    yield Case(
        f"starting `generate`: 1 picture of {side} px",
        tool("generate", "--seeds=0"),
        "a Python script",
        lambda _: run(sys.executable, "-c", script, model()),
    )
    yield case("`generate`", tool("generate", seeds), pngs)
    yield case("`topgan.generate`", lambda _: topgan.generate(model(), range(count)), tensors)
    yield case("C++", lambda out: run("generate_with_library", model(), count, out), pngs)
    yield case("ONNX", lambda out: run_onnx(model(), count, out), tensors)
    yield case(
        "`explore`",
        lambda _: explore(model(), count),
        lambda out: peers.write_pngs(peers.generated(model(), count, batch=1), out),
    )
    yield case("a grid", tool("generate", seeds, f"--grid={rows}x{rows}"), grid)
    yield case(
        "a video",
        tool("generate", "--seeds=0,1", "--process=interpolation", f"--frames={count}", "--save-frames=0"),
        lambda out: peers.write_video(peers.generated(model(), count), side, out / "video.mp4"),
    )
    yield case("`style_mixing`", tool("style_mixing", f"--rows=2-{rows}", f"--cols=52-{50 + rows}"), grid)
    target = f"--target={inputs.pictures(1, side, side)}"
    yield Case(
        f"`projector`: {count} steps at {side} px",
        tool("projector", target, "--dinov2=facebook/dinov2-small", f"--num-steps={count}", "--save-video=0"),
    )


def model_files(inputs: Inputs, side: int) -> Iterator[Case]:
    def copy(out: Path) -> None:
        peers.copy_snapshot(inputs.model(side), out / "model.safetensors")

    def blend(out: Path) -> None:
        networks = [f"--network={inputs.model(side)}"] * 2
        run("topgan", "blend_models", *networks, "--split-res=16", f"--output-path={out}/model.safetensors")

    yield Case(
        f"opening and saving a snapshot of {side} px",
        lambda out: run("topgan", "convert", f"--network={inputs.model(side)}", f"--outdir={out}"),
        "safetensors",
        copy,
    )
    yield Case(f"`blend_models` at {side} px", blend, "safetensors", copy)
    yield Case(
        f"factors at {side} px",
        lambda out: run(
            "topgan", "closed_form_factorization", f"--network={inputs.model(side)}", f"--out={out}/f.pt"
        ),
        "PyTorch",
        lambda out: peers.factorise(inputs.model(side), out / "f.pt"),
    )


def data(inputs: Inputs, count: int, width: int, height: int, side: int) -> Iterator[Case]:
    def folder() -> Path:
        return inputs.pictures(count, width, height)

    def pack(out: Path) -> None:
        size = [f"--width={side}", f"--height={side}", "--transform=center-crop"]
        run("topgan", "dataset_tool", f"--source={folder()}", f"--dest={out}/set.zip", *size)

    def check(out: Path) -> None:
        flags = [f"--outdir={out}", f"--cache-dir={out}", f"--resolution={side}", "--metrics=none"]
        run("topgan", "train", "--dry-run", "--cfg=auto", f"--data={folder()}", *flags)

    pictures = f"{count:,} JPEGs of {width}×{height}"
    yield Case(
        f"`dataset_tool`: {pictures}", pack, "Pillow", lambda out: peers.pack(folder(), side, out / "z")
    )
    yield Case(f"opening {pictures}", check, "Pillow", lambda _: peers.check_pictures(folder()))


def scoring(inputs: Inputs, side: int, counts: dict[str, int], detector: str | None) -> Iterator[Case]:
    def of_folders(name: str, scores: list[str], library: str, make: Callable[[], peers.Features]) -> Case:
        def sets() -> list[Path]:
            return [inputs.pictures(counts[name], side, side, seed) for seed in (0, 1)]

        def work(out: Path) -> None:
            metrics = "--metrics=" + ",".join(f"{score}_{name}" for score in scores)
            folders = [f"--images={sets()[0]}", f"--data={sets()[1]}", f"--cache-dir={out}"]
            run("topgan", "calc_metrics", *folders, metrics, "--verbose=0")

        def peer(_: Path) -> None:
            features = make()
            first, second = (peers.features_of(peers.stored(folder), features) for folder in sets())
            peers.frechet_distance(first, second)
            peers.covered_share(first, second)
            peers.covered_share(second, first)

        label = ", ".join(f"`{score}_{name}`" for score in scores)
        return Case(f"{label}: 2 × {counts[name]:,} pictures of {side} px", work, library, peer)

    def of_model(metrics: str, *flags: str) -> Case:
        def work(out: Path) -> None:
            model = (out / "model.safetensors", inputs.model(side, *flags))  # A run folder would keep scores.
            model[0].hardlink_to(model[1])
            reals = [f"--data={inputs.pictures(count, side, side)}", f"--cache-dir={out}"]
            given = [f"--detector={detector}"] if detector else []
            run("topgan", "calc_metrics", f"--network={model[0]}", *reals, *given, f"--metrics={metrics}")

        return Case(f"`{metrics}` of a model of {side} px", work)

    yield of_folders("pixels", ["fd", "dc"], "PyTorch", peers.pixel_features)
    yield of_folders("resnet", ["fd", "kd", "pr", "dc"], "torchvision", peers.resnet_features)
    yield of_folders("dinov2", ["fd", "kd", "pr", "dc"], "transformers", peers.dinov2_features)
    count = counts["dinov2"]
    yield of_model(f"mem_pixels_{count}")
    if side == 64:
        yield of_model(f"eqt{count}_int,eqt{count}_frac,eqr{count}", "--generator=stylegan3-t")
    if detector:
        yield of_model(f"fid{count},kid{count},pr{count}3,is{count},ppl2_wend_{count}")


def training(inputs: Inputs, side: int, width: list[str], kimg: float) -> Iterator[Case]:
    def train(*flags: str, is_busy: bool = False) -> Work:
        """The seconds of a second tick, since the first one includes the start."""

        def work(out: Path) -> float:
            data = [f"--data={inputs.pictures(64, side, side)}", f"--outdir={out}", "--metrics=none"]
            length = [f"--tick={kimg}", f"--kimg={2.2 * kimg}", "--aug=fixed", "--p=0.3"]
            with subprocess.Popen([sys.executable, "-c", f"while {is_busy}: pass"]) as other:
                try:
                    run("topgan", "train", "--cfg=auto", *data, *width, *length, *flags)
                finally:
                    other.kill()
            ticks = [json.loads(line) for line in next(out.glob("*/stats.jsonl")).read_text().splitlines()]
            return float(ticks[-2]["Timing/sec_per_kimg"]["mean"]) * kimg

        return work

    size = f"{kimg} kimg at {side} px"
    yield Case(f"`train`: {size}", train(), "`--threads=1`", train("--threads=1"))
    yield Case(
        f"`train` beside a busy process: {size}",
        train(is_busy=True),
        "`--threads=1`",
        train("--threads=1", is_busy=True),
    )
    yield Case(f"`--vision-aided`: {size}", train("--vision-aided"), "without it", train())


def all_cases(inputs: Inputs, detector: str | None) -> Iterator[Case]:
    yield from generating(inputs, 64, rows=32)
    yield from generating(inputs, 512, rows=6)
    yield from model_files(inputs, 64)
    yield from model_files(inputs, 1024)
    yield from data(inputs, 100_000, 32, 32, side=32)
    yield from data(inputs, 300, 1600, 1200, side=512)
    yield from scoring(inputs, 64, {"pixels": 5000, "resnet": 1000, "dinov2": 50}, detector)
    yield from scoring(inputs, 512, {"pixels": 300, "resnet": 300, "dinov2": 50}, detector)
    yield from training(inputs, 64, ["--cbase=1024", "--cmax=64", "--batch=16"], kimg=0.256)
    yield from training(inputs, 192, ["--cbase=4096", "--cmax=192", "--batch=4"], kimg=0.064)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the names of the cases")
    parser.add_argument("--repeats", type=int, default=2, help="each side counts with its best time")
    parser.add_argument("--inputs", type=Path, required=True, help="a folder that keeps the inputs")
    parser.add_argument("--detector", help="adds the metrics that need NVIDIA's networks, from this folder")
    options = parser.parse_args()
    options.inputs.mkdir(parents=True, exist_ok=True)
    tempfile.tempdir = str(options.inputs.resolve())
    torch.set_grad_enabled(False)
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    print("| what | seconds | peer | its seconds | speed |\n|---|---|---|---|---|", flush=True)
    inputs = Inputs(options.inputs)
    for case in all_cases(inputs, options.detector):
        if not re.search(options.only, case.name):
            continue
        sides = [case.work, case.peer] if case.peer else [case.work]
        times: list[list[float]] = []
        while len(times) < options.repeats:
            made_before = inputs.made_count
            both = [seconds_of(side) for side in sides]
            if inputs.made_count == made_before:  # Making an input is no part of the work.
                times.append(both)
        own, *peer = map(min, zip(*times, strict=True))
        beside = f"{case.peer_name} | {peer[0]:.2f} | {peer[0] / own:.2f}×" if peer else "| |"
        print(f"| {case.name} | {own:.2f} | {beside} |", flush=True)


if __name__ == "__main__":
    main()
