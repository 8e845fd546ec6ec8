"""A stand-in for a user's checkout: modules with StyleGAN2's tensors and attributes, pickled in the same form
as the Python trainer's, that compute nothing."""

from collections.abc import Iterator

import torch


def _reconstruct_persistent_obj(meta: dict) -> None:
    raise NotImplementedError("only topgan reads these pickles")


class Layer(torch.nn.Module):
    def __init__(self, shapes: dict | None = None, **members: object) -> None:
        super().__init__()
        for name, shape in (shapes or {}).items():
            # Training with --nhwc stores kernels like this.
            layout = torch.channels_last if len(shape) == 4 else torch.contiguous_format
            setattr(self, name, torch.nn.Parameter(torch.ones(shape).to(memory_format=layout)))
        for name, member in members.items():
            setattr(self, name, member)

    def filtered(self) -> "Layer":
        taps = torch.tensor([1.0, 3.0, 3.0, 1.0])
        self.register_buffer("resample_filter", torch.outer(taps, taps) / 64)
        return self

    def __reduce__(self) -> tuple:
        meta = {"type": "class", "version": 6, "module_src": "raise SystemExit", "state": self.__dict__}
        return _reconstruct_persistent_obj, (meta,)


def dense(inputs: int, outputs: int) -> Layer:
    return Layer({"weight": (outputs, inputs), "bias": (outputs,)})


def conv(inputs: int, outputs: int, kernel: int, **members: object) -> Layer:
    return Layer({"weight": (outputs, inputs, kernel, kernel), "bias": (outputs,)}, **members)


def skip(inputs: int, outputs: int) -> Layer:
    return Layer({"weight": (outputs, inputs, 1, 1)}, activation="linear").filtered()


def mapping(z_dim: int, c_dim: int, outputs: int, settings: dict) -> Layer:
    num_layers = settings["num_layers"]
    network = Layer(
        {"w_avg": (outputs,)} if z_dim else {}, num_layers=num_layers, w_avg_beta=settings.get("w_avg_beta")
    )
    embedded = (settings["embed_features"] or outputs) if c_dim else 0
    if c_dim:
        network.embed = dense(c_dim, embedded)
    widths = [z_dim + embedded, *[settings["layer_features"] or outputs] * (num_layers - 1), outputs]
    for i in range(num_layers):
        setattr(network, f"fc{i}", dense(widths[i], widths[i + 1]))
    return network


def pyramid(
    resolution: int, channel_base: int, channel_max: int, architecture: str, **others: int
) -> Iterator[tuple]:
    """Each block with its resolution, its width, and the width of the block below."""
    for r in (2**i for i in range(2, resolution.bit_length())):
        block = Layer(
            architecture=architecture, use_fp16=r >= max(2 * resolution >> others["num_fp16_res"], 8)
        )
        yield block, r, min(channel_base // r, channel_max), min(channel_base // (r // 2), channel_max)


def generator(
    z_dim: int, c_dim: int, w_dim: int, img_resolution: int, img_channels: int, **kwargs: dict
) -> Layer:
    network = Layer(
        z_dim=z_dim, c_dim=c_dim, w_dim=w_dim, img_resolution=img_resolution, img_channels=img_channels
    )
    network._init_kwargs = kwargs
    network.mapping = mapping(z_dim, c_dim, w_dim, kwargs["mapping_kwargs"])
    network.synthesis = Layer()
    blocks = kwargs["synthesis_kwargs"]
    use_noise = blocks["use_noise"]

    def style(inputs: int, outputs: int, r: int) -> Layer:
        layer = conv(
            inputs,
            outputs,
            3,
            affine=dense(w_dim, inputs),
            use_noise=use_noise,
            conv_clamp=blocks["conv_clamp"],
        )
        if use_noise:
            layer.noise_strength = torch.nn.Parameter(torch.ones([]))
            layer.register_buffer("noise_const", torch.ones(r, r))
        return layer.filtered()

    for block, r, width, below in pyramid(img_resolution, **blocks):
        setattr(network.synthesis, f"b{r}", block.filtered())
        block.conv1 = style(width, width, r)
        if r == 4:
            block.const = torch.nn.Parameter(torch.ones(width, 4, 4))
        else:
            block.conv0 = style(below, width, r)
        if r > 4 and block.architecture == "resnet":
            block.skip = skip(below, width)
        if r == img_resolution or block.architecture == "skip":
            block.torgb = conv(width, img_channels, 1, affine=dense(w_dim, width))
    return network


def discriminator(c_dim: int, img_resolution: int, img_channels: int, **kwargs: dict) -> Layer:
    network = Layer(c_dim=c_dim, img_resolution=img_resolution, img_channels=img_channels)
    network._init_kwargs = kwargs
    for block, r, width, below in pyramid(img_resolution, **kwargs):
        setattr(network, f"b{r}", block)
        if r == img_resolution or block.architecture == "skip":
            block.fromrgb = conv(img_channels, width, 1).filtered()
        if r > 4:
            block.filtered().conv0 = conv(width, width, 3).filtered()
            block.conv1 = conv(width, below, 3).filtered()
            if block.architecture == "resnet":
                block.skip = skip(width, below)
            continue
        block.mbstd = Layer(num_channels=kwargs["epilogue_kwargs"]["mbstd_num_channels"])
        block.conv = conv(
            width + block.mbstd.num_channels, width, 3, conv_clamp=kwargs["conv_clamp"]
        ).filtered()
        block.fc = dense(16 * width, width)
        block.out = dense(width, (kwargs["cmap_dim"] or width) if c_dim else 1)
        if c_dim:
            network.mapping = mapping(0, c_dim, kwargs["cmap_dim"] or width, kwargs["mapping_kwargs"])
    return network


Generator, Discriminator = generator, discriminator
