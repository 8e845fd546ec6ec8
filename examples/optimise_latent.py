"""Moves a seed's latent until its picture suits a loss of your own: here, until it takes on a colour.

python optimise_latent.py MODEL OUTPUT.png
"""

import sys

import torch
from PIL import Image

import topgan

G = topgan.load(sys.argv[1]).to("cuda" if torch.cuda.is_available() else "cpu")
label = torch.eye(G.c_dim)[:1]  # The first class, if there are classes.
start = G.mapping(topgan.latents([0], G.z_dim), label, truncation_psi=0.7)
orange = torch.tensor([1.0, 0.2, -0.8, 1.0], device=start.device)[: G.img_channels]


def loss_of(images: torch.Tensor) -> torch.Tensor:
    """Any differentiable function will do, such as a distance between CLIP embeddings."""
    return (images.mean((2, 3)) - orange).square().mean()


ws = start.clone().requires_grad_()
optimiser = torch.optim.Adam([ws], lr=0.05)
for step in range(51):
    images = G.synthesis(ws, noise_mode="const")
    loss = loss_of(images) + 0.01 * (ws - start).square().mean()
    optimiser.zero_grad()
    torch.autograd.backward(loss)
    optimiser.step()
    if step % 10 == 0:
        print(f"step {step}: loss {loss.item():.5f}")

pixels = (images[0].detach() * 127.5 + 128).clamp(0, 255).byte().permute(1, 2, 0).squeeze(2)
Image.fromarray(pixels.cpu().numpy()).save(sys.argv[2])
