"""StyleGAN2's networks in plain PyTorch, and the loading of topgan's snapshots into them.

This file stands alone: copy it anywhere that has torch, NumPy and safetensors. So it imports nothing of
the package, and topgan.load hands it StyleGAN3's synthesis network.

    G = load_snapshot("network-snapshot-000200.000.safetensors")
    images = G(latents([0, 1], G.z_dim), None, truncation_psi=0.7, noise_mode="const")

Weights are stored with unit variance, and scaled where they are used. The arguments force_fp32,
fused_modconv and skip_w_avg_update change nothing; scripts for StyleGAN2-ADA pass them.
"""

import json
import math
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torch.nn import functional

NEWEST_FORMAT_VERSION = 2
MOST_MAPPING_LAYERS = 1000
MOST_PIXELS = 250_000_000
LATENT_PAIRS = 128  # For the mean w of a label. They must be those of inference/truncation.cpp.
SQRT_HALF = math.sqrt(0.5)
SLOPE = 0.2  # Of the leaky ReLU.

NoiseMode = Literal["random", "const", "none"]
TruncationCenter = Literal["class", "global"]
Translation = Sequence[float] | Tensor | None
Rotation = float | Tensor | None


class LimitError(ValueError):
    """A small file must not cost unlimited time or memory. The limits are those of topgan's commands."""


class FamilyError(ValueError):
    """The generator is of a family that the loader was not given."""


@dataclass(frozen=True)
class ImageSpec:
    """The smallest block is b4 whatever its size, the next b8, and so on up to `resolution`."""

    resolution: int
    channels: int = 3
    label_dim: int = 0
    base_width: int = 4
    base_height: int = 4
    is_alpha_data: bool = False  # The fourth channel is then not transparency.

    def __post_init__(self) -> None:
        sizes = (self.resolution, self.base_width, self.base_height)
        if not all(isinstance(size, int) and size > 0 for size in sizes):
            raise ValueError("A size is not a positive whole number.")
        if math.prod(self.size_at(self.resolution)) > MOST_PIXELS:
            raise LimitError(f"its pictures have more than {MOST_PIXELS} pixels")

    def size_at(self, block: int) -> tuple[int, int]:
        """Height and width."""
        return self.base_height * block // 4, self.base_width * block // 4

    def blocks(self) -> list[int]:
        return [2**power for power in range(2, self.resolution.bit_length())]


@dataclass(frozen=True)
class MappingSpec:
    layers: int = 8
    embed_features: int | None = None
    layer_features: int | None = None
    lr_multiplier: float = 0.01

    def __post_init__(self) -> None:
        if self.layers > MOST_MAPPING_LAYERS:
            raise LimitError(f"its mapping has more than {MOST_MAPPING_LAYERS} layers")


@dataclass(frozen=True)
class BlocksSpec:
    topology: str
    channel_base: int = 32768
    channel_max: int = 512
    half_resolutions: int = 0  # Unused: the networks compute in the type of their weights.
    conv_clamp: float | None = None

    def channels(self, block: int) -> int:
        return min(self.channel_base // block, self.channel_max)


def clamped(x: Tensor, limit: float | None) -> Tensor:
    return x if limit is None else x.clamp(-limit, limit)


def activated(x: Tensor, clamp: float | None = None, gain: float = 1) -> Tensor:
    return clamped(functional.leaky_relu(x, SLOPE) * math.sqrt(2), clamp) * gain


def normalised(x: Tensor) -> Tensor:
    return x * (x.square().mean(1, keepdim=True) + 1e-8).rsqrt()


def fan_in_gain(weight: Tensor) -> float:
    return 1 / math.sqrt(math.prod(weight.shape[1:]))


def modulated(x: Tensor, weight: Tensor, styles: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A convolution's input and kernel, and what to divide its output by.

    The styles scale the input, so that all samples share one kernel.
    """
    # Demodulation cancels this factor, which keeps half precision in range.
    scale = fan_in_gain(weight)
    styles = styles * scale
    taps = weight.square().flatten(2)
    squares = taps @ taps.new_ones(taps.shape[2])  # Faster than a sum over so few values.
    norms = (styles.square() @ squares.T + 1e-8 * scale**2).sqrt()
    return x * styles[:, :, None, None], weight, norms[:, :, None, None]


class Resampling(nn.Module):
    """A module with the low-pass filter of every change of resolution."""

    resample_filter: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("resample_filter", torch.empty(4, 4))

    def depthwise_filter(self, x: Tensor) -> Tensor:
        return self.resample_filter.repeat(x.shape[1], 1, 1, 1)

    def blur(self, x: Tensor, padding: int, stride: int = 1, gain: float = 1) -> Tensor:
        return functional.conv2d(x, self.depthwise_filter(x) * gain, None, stride, padding, groups=x.shape[1])

    def upsample(self, x: Tensor) -> Tensor:
        return functional.conv_transpose2d(x, self.depthwise_filter(x) * 4, None, 2, 1, groups=x.shape[1])

    def convolve(self, x: Tensor, weight: Tensor, up: bool = False, down: bool = False) -> Tensor:
        """Keeps the size, apart from a factor of 2 up or down."""
        margin = weight.shape[2] // 2
        if down:
            return functional.conv2d(self.blur(x, 1 + margin), weight, stride=2)
        if up and margin == 0:
            return self.upsample(functional.conv2d(x, weight))
        if up:
            return self.blur(functional.conv_transpose2d(x, weight.transpose(0, 1), stride=2), 1, gain=4)
        return functional.conv2d(x, weight, padding=margin)


class Linear(nn.Module):
    def __init__(self, inputs: int, outputs: int, lr_multiplier: float = 1) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(outputs, inputs))
        self.bias = nn.Parameter(torch.empty(outputs))
        self.lr_multiplier = lr_multiplier

    def forward(self, x: Tensor) -> Tensor:
        gain = self.lr_multiplier * fan_in_gain(self.weight)
        return functional.linear(x * gain, self.weight, self.bias * self.lr_multiplier)


class ActivatedLinear(Linear):
    def forward(self, x: Tensor) -> Tensor:
        return activated(super().forward(x))


class Conv2d(Resampling):
    def __init__(
        self, inputs: int, outputs: int, size: int, clamp: float | None, down: bool = False, gain: float = 1
    ) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(outputs, inputs, size, size))
        self.bias = nn.Parameter(torch.empty(outputs))
        self.clamp, self.down, self.gain = clamp, down, gain

    def forward(self, x: Tensor) -> Tensor:
        y = self.convolve(x, self.weight * fan_in_gain(self.weight), down=self.down)
        return activated(y + self.bias[:, None, None], self.clamp, self.gain)


class Skip(Resampling):
    """The linear branch of a residual block, which doubles or halves the size."""

    def __init__(self, inputs: int, outputs: int, up: bool) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(outputs, inputs, 1, 1))
        self.up = up

    def forward(self, x: Tensor) -> Tensor:
        return self.convolve(x, self.weight * (fan_in_gain(self.weight) * SQRT_HALF), self.up, not self.up)


class Mapping(nn.Module):
    """Latents, labels or both to one vector."""

    def __init__(self, spec: MappingSpec, z_dim: int, c_dim: int, w_dim: int) -> None:
        super().__init__()
        self.z_dim, self.c_dim, self.w_dim, self.num_layers = z_dim, c_dim, w_dim, spec.layers
        width = z_dim
        if c_dim > 0:
            self.embed = Linear(c_dim, spec.embed_features or w_dim)
            width += spec.embed_features or w_dim
        for i in range(spec.layers):
            outputs = (spec.layer_features or w_dim) if i + 1 < spec.layers else w_dim
            self.add_module(f"fc{i}", ActivatedLinear(width, outputs, spec.lr_multiplier))
            width = outputs

    def forward(self, z: Tensor | None, c: Tensor | None) -> Tensor:
        parts = [] if z is None else [normalised(z)]
        if self.c_dim > 0:
            if c is None or c.shape[1:] != (self.c_dim,):
                raise ValueError(
                    f"This model needs labels c of shape [N, {self.c_dim}], such as one-hot rows."
                )
            parts.append(normalised(self.embed(c.to(self.embed.weight))))
        x = torch.cat(parts, 1)
        for i in range(self.num_layers):
            x = self.get_submodule(f"fc{i}")(x)
        return x


class GeneratorMapping(Mapping):
    w_avg: Tensor
    trunc_center: TruncationCenter = "class"

    def __init__(self, spec: MappingSpec, z_dim: int, c_dim: int, w_dim: int, num_ws: int) -> None:
        super().__init__(spec, z_dim, c_dim, w_dim)
        self.num_ws = num_ws
        self.register_buffer("w_avg", torch.empty(w_dim))

    def center(self, c: Tensor | None) -> Tensor:
        """What truncation pulls towards, [N or 1, w_dim]: the mean w for each label, or else w_avg."""
        if self.trunc_center not in ("class", "global"):
            raise ValueError(f'trunc_center is "class" or "global", and not {self.trunc_center!r}.')
        if c is None or self.c_dim == 0 or self.trunc_center == "global":
            return self.w_avg[None]
        # Equal labels share the work, but unique() has no derivative.
        if c.requires_grad:
            labels, rows = c, torch.arange(len(c))
        else:
            labels, rows = torch.unique(c, dim=0, return_inverse=True)
        half = latents([0], LATENT_PAIRS * self.z_dim).reshape(LATENT_PAIRS, self.z_dim)
        z = torch.cat([half, -half]).to(self.w_avg)
        each_label = labels[:, None].expand(-1, len(z), -1).flatten(0, 1)
        w = super().forward(z.repeat(labels.shape[0], 1), each_label)
        return w.reshape(-1, len(z), self.w_dim).mean(1)[rows.long()]  # The ONNX exporter needs the cast.

    def forward(
        self,
        z: Tensor | None,
        c: Tensor | None = None,
        truncation_psi: float | Tensor = 1,
        truncation_cutoff: int | None = None,
        skip_w_avg_update: bool = True,
    ) -> Tensor:
        """z [N, z_dim] to ws [N, num_ws, w_dim], with the rows below the cutoff drawn towards center(c)."""
        if z is None or z.shape[1:] != (self.z_dim,):
            raise ValueError(f"z must have the shape [N, {self.z_dim}].")
        ws = super().forward(z.to(self.w_avg), c).unsqueeze(1).repeat(1, self.num_ws, 1)
        if not isinstance(truncation_psi, Tensor) and truncation_psi == 1:
            return ws
        center = self.center(c)[:, None]
        truncated = center + truncation_psi * (ws - center)
        if truncation_cutoff is None:
            return truncated
        return torch.cat([truncated[:, :truncation_cutoff], ws[:, truncation_cutoff:]], 1)


class StyleLayer(Resampling):
    noise_const: Tensor

    def __init__(
        self,
        channels: tuple[int, int],
        w_dim: int,
        noise_size: tuple[int, int] | None,
        clamp: float | None,
        up: bool = False,
        gain: float = 1,
    ) -> None:
        super().__init__()
        inputs, outputs = channels
        self.affine = Linear(w_dim, inputs)
        self.weight = nn.Parameter(torch.empty(outputs, inputs, 3, 3))
        self.bias = nn.Parameter(torch.empty(outputs))
        self.clamp, self.up, self.gain, self.use_noise = clamp, up, gain, noise_size is not None
        if noise_size is not None:
            self.noise_strength = nn.Parameter(torch.empty(()))
            self.register_buffer("noise_const", torch.empty(noise_size))

    def forward(self, x: Tensor, w: Tensor, noise_mode: NoiseMode = "random") -> Tensor:
        x, weight, norms = modulated(x, self.weight, self.affine(w))
        x = self.convolve(x, weight, up=self.up)
        # The leaky ReLU commutes with its gain, which so needs no pass of its own.
        gain = math.sqrt(2) * self.gain
        x = torch.addcmul(self.bias[:, None, None] * gain, x, gain / norms)
        if self.use_noise and noise_mode != "none":
            noise = self.noise_const if noise_mode == "const" else torch.randn_like(x[:, :1])
            x += noise * (self.noise_strength * gain)
        if self.clamp is not None:  # Before the leaky ReLU, since autograd needs that one's result unchanged.
            x.clamp_(-self.clamp * self.gain / SLOPE, self.clamp * self.gain)
        return functional.leaky_relu_(x, SLOPE)


class ToRgb(nn.Module):
    def __init__(self, inputs: int, outputs: int, w_dim: int, clamp: float | None) -> None:
        super().__init__()
        self.affine = Linear(w_dim, inputs)
        self.weight = nn.Parameter(torch.empty(outputs, inputs, 1, 1))
        self.bias = nn.Parameter(torch.empty(outputs))
        self.clamp = clamp

    def forward(self, x: Tensor, w: Tensor) -> Tensor:
        styles = self.affine(w) * fan_in_gain(self.weight)
        colours = x.flatten(2).mT @ (styles[:, :, None] * self.weight.flatten(1).T) + self.bias
        return clamped(colours.mT.unflatten(2, x.shape[2:]), self.clamp)


class SynthesisBlock(Resampling):
    def __init__(self, image: ImageSpec, spec: BlocksSpec, block: int, w_dim: int, use_noise: bool) -> None:
        super().__init__()
        self.is_first = block == 4
        self.is_residual = spec.topology == "resnet" and not self.is_first
        self.has_torgb = spec.topology == "skip" or block == image.resolution
        self.resolution, self.num_conv, self.num_torgb = block, 1 if self.is_first else 2, int(self.has_torgb)
        inputs, outputs = spec.channels(block // 2), spec.channels(block)
        # That layout costs a copy of the weights, which pays only beside enough pixels.
        self.is_channels_last = math.prod(image.size_at(block)) >= outputs
        noise_size = image.size_at(block) if use_noise else None
        if self.is_first:
            self.const = nn.Parameter(torch.empty(outputs, *image.size_at(4)))
        else:
            self.conv0 = StyleLayer((inputs, outputs), w_dim, noise_size, spec.conv_clamp, up=True)
        gain = SQRT_HALF if self.is_residual else 1
        self.conv1 = StyleLayer((outputs, outputs), w_dim, noise_size, spec.conv_clamp, gain=gain)
        if self.has_torgb:
            self.torgb = ToRgb(outputs, image.channels, w_dim, spec.conv_clamp)
        if self.is_residual:
            self.skip = Skip(inputs, outputs, up=True)

    def forward(
        self,
        x: Tensor | None,
        image: Tensor | None,
        ws: Tensor,
        noise_mode: NoiseMode = "random",
        force_fp32: bool = False,
        fused_modconv: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """The features and the image so far, from those before and a row of ws for each layer."""
        row = self.num_conv - 1
        if x is not None and self.is_channels_last:
            x = x.contiguous(memory_format=torch.channels_last)
        y = self.const.unsqueeze(0) if self.is_first else self.conv0(x, ws[:, row - 1], noise_mode)
        y = self.conv1(y.expand(ws.shape[0], -1, -1, -1), ws[:, row], noise_mode)
        if self.is_residual:
            y = y + self.skip(x)
        if self.has_torgb:
            colours = self.torgb(y, ws[:, row + 1])
            image = colours if image is None else self.upsample(image) + colours
        return y, image


class Synthesis(nn.Module):
    """What the synthesis networks of all families have."""

    num_ws: int

    def __init__(self, image: ImageSpec, w_dim: int) -> None:
        super().__init__()
        self.w_dim = w_dim
        self.img_resolution, self.img_channels = max(image.size_at(image.resolution)), image.channels

    def draw(self, ws: Tensor, noise_mode: NoiseMode, translate: Translation, rotate: Rotation) -> Tensor:
        raise NotImplementedError

    def forward(
        self,
        ws: Tensor,
        noise_mode: NoiseMode = "random",
        force_fp32: bool = False,
        fused_modconv: bool = False,
        *,
        translate: Translation = None,
        rotate: Rotation = None,
    ) -> Tensor:
        """ws to images [N, C, H, W], nominally in [-1, 1].

        StyleGAN3 turns them anticlockwise by `rotate` degrees, and then moves them right and down by
        `translate`, which is (x, y) in widths. Tensors [N] and [N, 2] give each image its own values.
        """
        if noise_mode not in ("random", "const", "none"):
            raise ValueError(f"noise_mode is random, const or none, and not {noise_mode!r}.")
        if ws.shape[1:] != (self.num_ws, self.w_dim):
            raise ValueError(
                f"ws must have the shape [N, {self.num_ws}, {self.w_dim}], not {list(ws.shape)}."
            )
        return self.draw(ws.to(next(self.parameters())), noise_mode, translate, rotate).contiguous()


SynthesisMaker = Callable[[ImageSpec, dict[str, Any], int], Synthesis]


class BlockSynthesis(Synthesis):
    def __init__(self, image: ImageSpec, spec: dict[str, Any], w_dim: int) -> None:
        super().__init__(image, w_dim)
        blocks = BlocksSpec(**{"topology": "skip", **spec.get("blocks", {})})
        use_noise = spec.get("use_noise", True)
        self.block_resolutions = image.blocks()
        self.num_ws = 2 * len(self.block_resolutions)
        for block in self.block_resolutions:
            self.add_module(f"b{block}", SynthesisBlock(image, blocks, block, w_dim, use_noise))

    def draw(self, ws: Tensor, noise_mode: NoiseMode, translate: Translation, rotate: Rotation) -> Tensor:
        if translate is not None or rotate is not None:
            raise ValueError("Only StyleGAN3 can move its pictures. Leave out translate and rotate.")
        x = image = None
        for index, block in enumerate(self.block_resolutions):
            # A block's toRGB shares its row with the next block's first layer.
            rows = ws[:, max(2 * index - 1, 0) : 2 * index + 2]
            x, image = self.get_submodule(f"b{block}")(x, image, rows, noise_mode)
        assert isinstance(image, Tensor)
        return image


class Network(nn.Module):
    def __init__(self, image: ImageSpec) -> None:
        super().__init__()
        self.img_height, self.img_width = image.size_at(image.resolution)
        self.img_resolution = max(self.img_height, self.img_width)
        self.img_channels = image.channels
        self.is_alpha_data = image.is_alpha_data
        self.c_dim = image.label_dim
        self.class_names: list[str] = []


class Generator(Network):
    def __init__(
        self, image: ImageSpec, spec: dict[str, Any], make_synthesis: SynthesisMaker = BlockSynthesis
    ) -> None:
        super().__init__(image)
        self.z_dim: int = spec.get("z_dim", 512)
        self.w_dim: int = spec.get("w_dim", 512)
        self.synthesis = make_synthesis(image, spec, self.w_dim)
        self.num_ws = self.synthesis.num_ws
        mapping = MappingSpec(**spec.get("mapping", {}))
        self.mapping = GeneratorMapping(mapping, self.z_dim, self.c_dim, self.w_dim, self.num_ws)

    def forward(
        self,
        z: Tensor,
        c: Tensor | None = None,
        truncation_psi: float | Tensor = 1,
        truncation_cutoff: int | None = None,
        noise_mode: NoiseMode = "random",
        force_fp32: bool = False,
        fused_modconv: bool = False,
        *,
        translate: Translation = None,
        rotate: Rotation = None,
    ) -> Tensor:
        ws = self.mapping(z, c, truncation_psi, truncation_cutoff)
        images: Tensor = self.synthesis(ws, noise_mode, translate=translate, rotate=rotate)
        return images


class DiscriminatorBlock(Resampling):
    def __init__(self, image: ImageSpec, spec: BlocksSpec, block: int) -> None:
        super().__init__()
        inputs, outputs = spec.channels(block), spec.channels(block // 2)
        self.topology = spec.topology
        if block == image.resolution or spec.topology == "skip":
            self.fromrgb = Conv2d(image.channels, inputs, 1, spec.conv_clamp)
        self.conv0 = Conv2d(inputs, inputs, 3, spec.conv_clamp)
        gain = SQRT_HALF if spec.topology == "resnet" else 1
        self.conv1 = Conv2d(inputs, outputs, 3, spec.conv_clamp, down=True, gain=gain)
        if spec.topology == "resnet":
            self.skip = Skip(inputs, outputs, up=False)

    def forward(self, x: Tensor | None, image: Tensor | None) -> tuple[Tensor, Tensor | None]:
        if image is not None:
            x = self.fromrgb(image) if x is None else x + self.fromrgb(image)
            image = self.blur(image, 1, stride=2) if self.topology == "skip" else None
        y = self.conv1(self.conv0(x))
        return (y + self.skip(x) if self.topology == "resnet" else y), image


class Epilogue(nn.Module):
    def __init__(self, image: ImageSpec, spec: BlocksSpec, statistics: int, outputs: int) -> None:
        super().__init__()
        channels = spec.channels(4)
        self.mbstd_channels = statistics
        self.mbstd_group_size = 4
        if spec.topology == "skip" or image.resolution == 4:
            self.fromrgb = Conv2d(image.channels, channels, 1, None)
        self.conv = Conv2d(channels + statistics, channels, 3, spec.conv_clamp)
        self.fc = ActivatedLinear(channels * math.prod(image.size_at(4)), channels)
        self.out = Linear(channels, outputs)

    def minibatch_stddev(self, x: Tensor) -> Tensor:
        """Maps of how much the features vary within each group. Groups are strided, as in StyleGAN2-ADA."""
        group = max(size for size in range(1, min(self.mbstd_group_size, len(x)) + 1) if len(x) % size == 0)
        deviation = (x.reshape(group, -1, *x.shape[1:]).var(0, correction=0) + 1e-8).sqrt()
        means = deviation.reshape(len(deviation), self.mbstd_channels, -1).mean(2)
        return means[:, :, None, None].repeat(group, 1, *x.shape[2:])

    def forward(self, x: Tensor | None, image: Tensor | None) -> Tensor:
        if image is not None:
            x = self.fromrgb(image) if x is None else x + self.fromrgb(image)
        assert x is not None
        outputs: Tensor = self.out(self.fc(self.conv(torch.cat([x, self.minibatch_stddev(x)], 1)).flatten(1)))
        return outputs


class Discriminator(Network):
    def __init__(self, image: ImageSpec, spec: dict[str, Any]) -> None:
        super().__init__(image)
        blocks = BlocksSpec(**{"topology": "resnet", **spec.get("blocks", {})})
        self.block_resolutions = image.blocks()[:0:-1]
        for block in self.block_resolutions:
            self.add_module(f"b{block}", DiscriminatorBlock(image, blocks, block))
        outputs = (spec.get("cmap_dim") or blocks.channels(4)) if self.c_dim > 0 else 1
        if self.c_dim > 0:
            self.mapping = Mapping(MappingSpec(**spec.get("mapping", {})), 0, self.c_dim, outputs)
        self.b4 = Epilogue(image, blocks, spec.get("mbstd_channels", 1), outputs)

    def forward(self, img: Tensor, c: Tensor | None = None, force_fp32: bool = False) -> Tensor:
        """Images [N, C, H, W] in [-1, 1] to logits [N, 1]."""
        shape = (self.img_channels, self.img_height, self.img_width)
        if img.shape[1:] != shape:
            raise ValueError(f"Each image must have the shape {list(shape)}, not {list(img.shape[1:])}.")
        x, image = None, img.to(self.b4.out.weight)
        for block in self.block_resolutions:
            x, image = self.get_submodule(f"b{block}")(x, image)
        outputs: Tensor = self.b4(x, image)
        if self.c_dim == 0:
            return outputs
        projected: Tensor = (outputs * self.mapping(None, c)).sum(1, keepdim=True)
        return projected / math.sqrt(outputs.shape[1])


def latents(seeds: Iterable[int], z_dim: int) -> Tensor:
    """z [len(seeds), z_dim] in float32, as `generate` makes it from each seed."""
    rows = [np.random.RandomState(seed).standard_normal(z_dim) for seed in seeds]
    return torch.from_numpy(np.array(rows, np.float32).reshape(-1, z_dim))


def empty_network(
    network: str, metadata: dict[str, str], families: dict[str, SynthesisMaker]
) -> Generator | Discriminator:
    """Without memory for its tensors, so that a file can't claim more than it holds."""
    architecture = json.loads(metadata["architecture"])
    base = {f"base_{side}": size for side, size in architecture["image"].pop("base", {}).items()}
    image = ImageSpec(**architecture["image"], **base)
    module: Generator | Discriminator
    with torch.device("meta"):
        if network == "D":
            module = Discriminator(image, architecture.get("discriminator", {}))
            options = json.loads(metadata.get("training_options", "{}"))
            flags = options.get("derived", {}) | options.get("options", {})
            module.b4.mbstd_group_size = flags.get("mbstd-group", module.b4.mbstd_group_size)
        else:
            spec = architecture.get("generator", {})
            family = spec.get("family", "stylegan2")
            if family not in families:
                raise FamilyError(family)
            module = Generator(image, spec, families[family])
            # A model from another trainer keeps that trainer's rule, so that its seeds keep their pictures.
            module.mapping.trunc_center = "global" if "origin" in metadata else "class"
    module.class_names = json.loads(metadata.get("class_names", "[]"))
    return module


def checked_network(
    path: str | os.PathLike[str],
    network: str,
    metadata: dict[str, str],
    shapes: dict[str, list[int]],
    families: dict[str, SynthesisMaker],
) -> Generator | Discriminator:
    """The empty network, if it has just the tensors that the file's header lists."""
    if "format_version" not in metadata or "architecture" not in metadata:
        raise ValueError(f"{path} is not a topgan snapshot. Give a network-snapshot-*.safetensors file.")
    if metadata["format_version"] not in map(str, range(1, NEWEST_FORMAT_VERSION + 1)):
        raise ValueError(f"{path} has the later format version {metadata['format_version']}. Update topgan.")
    if not shapes:
        raise ValueError(f"{path} does not hold the network {network}. Use a full snapshot.")
    damage = ValueError(f"{path} is damaged: its tensors and its architecture don't agree.")
    try:
        module = empty_network(network, metadata, families)
    except FamilyError as error:
        remedy = "Use topgan.load, for which a copy of the folder python/topgan is enough"
        raise ValueError(
            f"{path} holds a {error} generator, and this loader has only {' and '.join(families)}."
            f" {remedy if str(error) == 'stylegan3' else 'Update topgan'}."
        ) from None
    except LimitError as error:
        raise ValueError(f"{path} exceeds a limit: {error}. Use another copy.") from None
    except (ArithmeticError, AttributeError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise damage from error
    if shapes != {name: list(tensor.shape) for name, tensor in module.state_dict().items()}:
        raise damage
    return module


def load_snapshot(
    path: str | os.PathLike[str], network: str = "G_ema", **other_families: SynthesisMaker
) -> Generator | Discriminator:
    """G_ema, G or D of a .safetensors snapshot: on the CPU, in float32, with frozen weights."""
    if network not in ("G_ema", "G", "D"):
        raise ValueError(f'The network is "G_ema", "G" or "D", and not {network!r}.')
    prefix = f"{network}."
    families = {"stylegan2": BlockSynthesis, **other_families}
    try:
        with safe_open(path, "pt") as file:
            names = [name.removeprefix(prefix) for name in file.keys() if name.startswith(prefix)]  # noqa: SIM118
            shapes = {name: file.get_slice(prefix + name).get_shape() for name in names}
            module = checked_network(path, network, file.metadata() or {}, shapes, families)
            # Copies, so that the file may change or go.
            tensors = {name: file.get_tensor(prefix + name).to(torch.float32, copy=True) for name in names}
    except SafetensorError as error:
        raise ValueError(f"{path} is damaged, or no snapshot ({error}). Use another copy.") from None
    module.load_state_dict(tensors, assign=True)
    return module.eval().requires_grad_(False)
