"""Times a sobolev run's step, or its classifier, in PyTorch, and prints the result as JSON."""

import argparse
import json
import tomllib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from safetensors import safe_open
from ssl_gan import LATENT, Critic, Generator, Loss, critic_value, no_dropout, random_dropout
from timing import median_seconds, prepare
from torch import Tensor
from torch.nn import functional

LAYOUTS = {"channels-first": torch.contiguous_format, "channels-last": torch.channels_last}


def trainer(
    sizes: dict[str, Any], settings: dict[str, Any], layout: Any, together: bool
) -> Callable[[], None]:
    """A function that takes one step of new networks, with the K + 1 critic.

    Real and generated images go through it `together` or one batch at a time.
    """
    critic, generator = (kind(sizes).to(memory_format=layout) for kind in (Critic, Generator))
    weights, batch = list(critic.parameters()), settings["batch"]
    adam = partial(torch.optim.Adam, betas=(settings["beta1"], settings["beta2"]), fused=True)
    decays = [
        {"params": weights[:-1], "weight_decay": settings["decay"]},
        {"params": weights[-1:], "weight_decay": settings["head_decay"]},
    ]
    critic_adam = adam(decays, settings["critic_rate"])
    generator_adam = adam(generator.parameters(), settings["generator_rate"])
    averages = [weight.detach().clone() for weight in weights]
    images = torch.rand(1_000, sizes["channels"], *sizes["size"]).to(memory_format=layout)
    labels = torch.randint(sizes["classes"], (len(images),))
    loss = Loss(settings["constraint"], [settings["rho_fisher"], settings["rho_sobolev"]])
    multipliers = list(torch.zeros(2))

    def generate() -> Tensor:
        return generator(torch.randn(batch, LATENT, 1, 1)).contiguous(memory_format=layout)

    def evaluate(batches: list[Tensor]) -> list[tuple[Tensor, Tensor]]:
        if not together:
            return [critic(x, random_dropout) for x in batches]
        logits, fake = critic(torch.cat(batches), random_dropout)
        return list(zip(logits.split(batch), fake.split(batch), strict=True))

    def step() -> None:
        for _ in range(settings["critic_steps"]):
            labelled, unlabelled = torch.randint(len(images), (2, batch))
            with torch.no_grad():
                batches = [images[unlabelled], generate()]
            value, omegas = loss(evaluate, batches, multipliers)
            logits, _fake = critic(images[labelled], random_dropout)
            value += settings["label_weight"] * functional.cross_entropy(logits, labels[labelled])
            critic_adam.zero_grad()
            torch.autograd.backward(value, inputs=weights)
            critic_adam.step()
            with torch.no_grad():
                for omega, multiplier, rho in zip(omegas, multipliers, loss.rhos, strict=False):
                    multiplier.add_(rho * (omega - 1))
                if settings["average"]:
                    torch._foreach_lerp_(averages, weights, 1 - settings["average"])
        critic.requires_grad_(False)
        generator_adam.zero_grad()
        (-critic_value(loss.constraint, *critic(generate(), random_dropout)).mean()).backward()
        generator_adam.step()
        critic.requires_grad_(True)

    return step


def classifier(
    sizes: dict[str, Any], folder: Path, threads: int, layout: Any
) -> Callable[[], None]:
    """A function that reads the images below `folder` and finds their classes."""
    critic = Critic(sizes).to(memory_format=layout)

    def read(files: list[Path]) -> Tensor:
        mode = "L" if sizes["channels"] == 1 else "RGB"
        pixels = np.stack([np.atleast_3d(Image.open(file).convert(mode)) for file in files])
        return (torch.tensor(pixels).permute(0, 3, 1, 2) / 127.5 - 1).to(memory_format=layout)

    def classify() -> None:
        files = sorted(folder.rglob("*.png"))
        chunks = [files[start : start + 64] for start in range(0, len(files), 64)]
        with torch.inference_mode(), ThreadPoolExecutor(max(threads - 1, 1)) as pool:
            for images in pool.map(read, chunks):
                critic(images, no_dropout)[0].softmax(1).max(1)

    return classify


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="the run whose networks and settings to use")
    parser.add_argument("--layout", choices=LAYOUTS, required=True)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--classify", type=Path, metavar="FOLDER")
    args = parser.parse_args()
    prepare(args.threads)
    with safe_open(args.run / "checkpoint.safetensors", "pt") as checkpoint:
        sizes = json.loads(checkpoint.metadata()["sobolev"])["model"]["architecture"]
    settings, layout = tomllib.loads((args.run / "config.toml").read_text()), LAYOUTS[args.layout]
    if args.classify:
        seconds = median_seconds(classifier(sizes, args.classify, args.threads, layout), args.steps)
    else:
        steps = (trainer(sizes, settings, layout, together) for together in [False, True])
        seconds = min(median_seconds(step, args.steps) for step in steps)
    print(json.dumps({"seconds_per_step": seconds}))


if __name__ == "__main__":
    main()
