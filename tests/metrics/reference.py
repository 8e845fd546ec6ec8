"""What other libraries compute, for the tests to compare with.

reference.py TASK FOLDER [MODEL] reads FOLDER/in.safetensors and writes FOLDER/out.safetensors.
"""

import json
import sys
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

Tensors = dict[str, torch.Tensor]


def dinov2(inputs: Tensors, model_name: str) -> Tensors:
    """The class token of each batch of bytes [N, H, W, C], and the tokens of its processed pictures."""
    from PIL import Image
    from transformers import AutoImageProcessor, AutoModel

    processor = AutoImageProcessor.from_pretrained(model_name)
    model = AutoModel.from_pretrained(model_name, dtype=torch.float32)
    outputs = {}
    for name, pixels in inputs.items():
        pictures = [Image.fromarray(picture.squeeze(2).numpy()) for picture in pixels]
        values = processor(images=pictures, return_tensors="pt").pixel_values
        result = model(values, output_hidden_states=True)
        mean, std = (torch.tensor(x).view(3, 1, 1) for x in (processor.image_mean, processor.image_std))
        outputs[name] = result.pooler_output
        outputs[f"{name}.images"] = (values * std + mean) * 2 - 1
        outputs[f"{name}.layer2"] = result.hidden_states[2][:, 1:]
    return outputs


def gated_dinov2(inputs: Tensors, folder: str) -> Tensors:
    """The same for a small random model of the giant one's design, which it saves in half precision."""
    from transformers import BitImageProcessor, Dinov2Config, Dinov2Model

    sizes = {"hidden_size": 24, "num_hidden_layers": 3, "num_attention_heads": 3, "image_size": 70}
    model = Dinov2Model(Dinov2Config(use_swiglu_ffn=True, **sizes))
    for parameter in model.parameters():
        parameter.add_(torch.randn_like(parameter) / 8)
    model.half().save_pretrained(folder)
    BitImageProcessor(size={"shortest_edge": 64}, crop_size=56).save_pretrained(folder)
    return dinov2(inputs, folder)


def resnet(inputs: Tensors, folder: str) -> Tensors:
    """torchvision's pooled features of bytes [N, H, W, C]. An empty folder first gets a random ResNet-50."""
    import torchvision

    weights, settings = Path(folder, "model.safetensors"), Path(folder, "config.json")
    if not weights.exists():
        model = torchvision.models.resnet50(width_per_group=8)
        model.train()(torch.randn(4, 3, 32, 32))  # Moves the running statistics.
        save_file(model.state_dict(), weights)
        sizes = {"input_size": [3, 100, 100], "mean": [0.5, 0.4, 0.3], "std": [0.2, 0.3, 0.4]}
        settings.write_text(json.dumps({"architecture": "resnet50", "pretrained_cfg": sizes}))
    else:
        model = torchvision.models.resnet18()
    model.load_state_dict(load_file(weights))
    model.fc = torch.nn.Identity()
    config = json.loads(settings.read_text())["pretrained_cfg"]
    mean, std = (torch.tensor(config[name]).view(3, 1, 1) for name in ("mean", "std"))
    outputs = {}
    for name, pixels in inputs.items():
        side = min(3 * pixels.shape[1], config["input_size"][1])
        images = pixels.permute(0, 3, 1, 2) / 255
        images = torch.nn.functional.interpolate(images, side, mode="bicubic", antialias=True).clamp(0, 1)
        outputs[name] = model.eval()((images - mean) / std)
    return outputs


def torchmetrics(inputs: Tensors) -> Tensors:
    """FID, and KID on one subset of all rows, of the features `real` and `generated`."""
    from torchmetrics.image.fid import FrechetInceptionDistance
    from torchmetrics.image.kid import KernelInceptionDistance

    unchanged = torch.nn.Identity()
    rows, unchanged.num_features = inputs["real"].shape
    fid = FrechetInceptionDistance(unchanged)
    kid = KernelInceptionDistance(unchanged, subsets=1, subset_size=rows)
    for metric in (fid, kid):
        metric.update(inputs["real"].double(), real=True)
        metric.update(inputs["generated"].double(), real=False)
    return {"fid": fid.compute(), "kid": kid.compute()[0]}


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    torch.set_num_threads(1)
    task, place = globals()[sys.argv[1]], Path(sys.argv[2])
    results = task(load_file(place / "in.safetensors"), *sys.argv[3:])
    copies = {name: value.contiguous().clone() for name, value in results.items()}
    save_file(copies, place / "out.safetensors")
