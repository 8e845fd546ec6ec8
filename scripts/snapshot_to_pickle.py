"""Turns a topgan snapshot into a pickle of your own StyleGAN2-ADA or StyleGAN3 checkout.

    python snapshot_to_pickle.py snapshot.safetensors model.pkl --checkout ~/stylegan2-ada-pytorch

Run it with the Python that runs the checkout. It needs nothing that the checkout doesn't.
"""

from __future__ import annotations

import argparse
import importlib
import json
import pickle
import sys
import warnings
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

NETWORKS = ("G", "D", "G_ema")


def read_snapshot(path: Path) -> tuple[dict[str, Any], dict[str, dict[str, torch.Tensor]]]:
    """The architecture, and each network's tensors. Read by hand, to need no further package."""
    warnings.filterwarnings("ignore", "TypedStorage")  # Its replacement is missing before torch 1.10.
    contents = path.read_bytes()
    start = 8 + int.from_bytes(contents[:8], "little")
    header = json.loads(contents[8:start])
    architecture = json.loads(header.pop("__metadata__")["architecture"])
    networks: dict[str, dict[str, torch.Tensor]] = {}
    for key, entry in header.items():
        network, _, name = key.partition(".")
        if network in NETWORKS:
            begin, end = entry["data_offsets"]
            values = contents[start + begin : start + end]
            storage = torch.FloatStorage.from_buffer(values, "little")  # type: ignore[no-untyped-call]
            networks.setdefault(network, {})[name] = torch.FloatTensor(storage).reshape(entry["shape"])
    return architecture, networks


def block_arguments(blocks: dict[str, Any]) -> dict[str, Any]:
    return {
        "architecture": blocks["topology"],
        "num_fp16_res": blocks["half_resolutions"],
        **{key: blocks[key] for key in ("channel_base", "channel_max", "conv_clamp")},
    }


def mapping_arguments(mapping: dict[str, Any]) -> dict[str, Any]:
    return {
        "num_layers": mapping["layers"],
        **{key: mapping[key] for key in ("embed_features", "layer_features", "lr_multiplier")},
    }


def make_network(module: ModuleType, name: str, architecture: dict[str, Any]) -> torch.nn.Module:
    image = architecture["image"]
    common = {
        "c_dim": image["label_dim"],
        "img_resolution": image["resolution"],
        "img_channels": image["channels"],
    }
    network: torch.nn.Module
    if name == "D":
        spec = architecture["discriminator"]
        network = module.Discriminator(
            **common,
            **block_arguments(spec["blocks"]),
            cmap_dim=spec["cmap_dim"],
            mapping_kwargs=mapping_arguments(spec["mapping"]),
            epilogue_kwargs={"mbstd_num_channels": spec["mbstd_channels"]},
        )
        return network
    spec = architecture["generator"]
    synthesis = {**block_arguments(spec["blocks"]), "use_noise": spec["use_noise"]}
    network = module.Generator(
        **common,
        z_dim=spec["z_dim"],
        w_dim=spec["w_dim"],
        mapping_kwargs={**mapping_arguments(spec["mapping"]), "w_avg_beta": spec["w_avg_beta"]},
        **(synthesis if module.__name__.endswith("stylegan2") else {"synthesis_kwargs": synthesis}),
    )
    return network


def import_networks(checkout: Path) -> ModuleType:
    for name in ("networks_stylegan2", "networks"):
        if (checkout / "training" / f"{name}.py").is_file():
            sys.path.insert(0, str(checkout))
            return importlib.import_module(f"training.{name}")
    sys.exit(f"{checkout} has no training/networks.py. Give the checkout's top folder as --checkout.")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("snapshot", type=Path)
    parser.add_argument("pickle", type=Path)
    parser.add_argument("--checkout", type=Path, default=Path(), help="by default, the current folder")
    arguments = parser.parse_args()
    if arguments.pickle.exists():
        sys.exit(f"{arguments.pickle} already exists. Remove it, or choose another name.")
    module = import_networks(arguments.checkout)
    try:
        architecture, networks = read_snapshot(arguments.snapshot)
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        sys.exit(f"{arguments.snapshot} is not a whole topgan snapshot: {error}")

    if "base" in architecture["image"]:
        sys.exit(
            "These trainers' networks are squares with a power of two as their side, and this model is not."
            " topgan's own commands take it."
        )

    # Python's loader insists on all three networks, though a stripped snapshot has only G_ema.
    networks.setdefault("G", networks["G_ema"])
    result: dict[str, Any] = {"training_set_kwargs": None, "augment_pipe": None}
    for name in NETWORKS:
        network = make_network(module, name, architecture).eval().requires_grad_(False)
        if name in networks:
            network.load_state_dict(networks[name])
        else:
            print(f"The snapshot has no {name}, so the pickle's is untrained.")
        result[name] = network
    arguments.pickle.write_bytes(pickle.dumps(result, protocol=4))
    print(f"Wrote {arguments.pickle}")


if __name__ == "__main__":
    main()
