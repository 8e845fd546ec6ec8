"""A generator as an ONNX graph of standard operators, for any batch size."""

import logging
import warnings
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from .networks import Generator

OPSET = 18


class FromLatents(nn.Module):
    def __init__(self, generator: Generator) -> None:
        super().__init__()
        self.generator = generator

    def forward(self, *inputs: Tensor) -> Tensor:
        z, *labels, truncation_psi = inputs
        images: Tensor = self.generator(z, labels[0] if labels else None, truncation_psi, noise_mode="const")
        return images.clamp(-1, 1)


class FromStyles(FromLatents):
    def forward(self, *inputs: Tensor) -> Tensor:
        images: Tensor = self.generator.synthesis(inputs[0], noise_mode="const")
        return images.clamp(-1, 1)


def write_onnx(generator: Generator, path: Path, space: str) -> str:
    """Returns a description of the graph's inputs and output."""
    count = 2  # The exporter would take a size of 1 for a constant.
    if space == "w":
        inputs = {"ws": torch.zeros(count, generator.num_ws, generator.w_dim)}
    else:
        labels = {"c": torch.zeros(count, generator.c_dim)} if generator.c_dim > 0 else {}
        inputs = {"z": torch.zeros(count, generator.z_dim), **labels, "truncation_psi": torch.ones(())}
    batch = torch.export.Dim("batch")
    # The exporter remarks on its own internals, and on packages that this graph has no use for.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            (FromStyles if space == "w" else FromLatents)(generator).eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=["images"],
            dynamic_shapes=(tuple({0: batch} if value.ndim else None for value in inputs.values()),),
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # Stack traces, with the paths of this installation.
    onnx.save(model, path)
    shapes = {name: ["N", *value.shape[1:]] if value.ndim else [] for name, value in inputs.items()}
    described = [f"{name} [{', '.join(map(str, shape))}]" for name, shape in shapes.items()]
    size = f"{generator.img_channels}, {generator.img_height}, {generator.img_width}"
    return f"{', '.join(described)} to images [N, {size}] in [-1, 1]"
