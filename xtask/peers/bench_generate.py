"""Times the Sinkhorn model's step in PyTorch with GeomLoss, and prints its median as JSON."""

import argparse
import itertools
import json

import torch
from geomloss import SamplesLoss
from timing import median_seconds, prepare
from torch import Tensor, nn


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ["dimension", "latent", "hidden", "batch", "p", "steps", "threads"]:
        parser.add_argument(f"--{name}", type=int, required=True)
    parser.add_argument("--epsilon", type=float, required=True)
    parser.add_argument("--cost", choices=["fixed", "learned"], required=True)
    parser.add_argument("--pixels", action="store_true")
    parser.add_argument(
        "--layout", choices=["tensorized", "tensorized, scaling 0.1"], required=True
    )
    return parser.parse_args()


def perceptron(widths: list[int]) -> nn.Sequential:
    layers = [(nn.Linear(*pair), nn.ReLU(inplace=True)) for pair in itertools.pairwise(widths)]
    return nn.Sequential(*list(itertools.chain(*layers))[:-1])


def main() -> None:
    args = parse()
    prepare(args.threads)
    hidden, learned = [args.hidden] * 2, args.cost == "learned"
    generator = perceptron([args.latent, *hidden, args.dimension])
    generator.append(nn.Sigmoid() if args.pixels else nn.Identity())
    critic = perceptron([args.dimension, *hidden, 100])
    critic_adam, generator_adam = (
        torch.optim.Adam(network.parameters(), 1e-3, fused=True) for network in (critic, generator)
    )
    # GeomLoss anneals by a factor of 0.5 unless told otherwise. 0.1 takes three or four iterations.
    scaling = 0.1 if "scaling" in args.layout else 0.5
    blur = (args.epsilon / args.p) ** (1 / args.p)
    loss = SamplesLoss(p=args.p, blur=blur, scaling=scaling, backend="tensorized")
    data = torch.rand(2_000, args.dimension)

    def divergence() -> Tensor:
        real = data[torch.randint(len(data), (args.batch,))]
        fake = generator(torch.rand(args.batch, args.latent))
        value: Tensor = loss(critic(fake), critic(real)) if learned else loss(fake, real)
        return value

    def step() -> None:
        if learned:
            generator.requires_grad_(False)
            critic_adam.zero_grad()
            torch.autograd.backward(-divergence())
            critic_adam.step()
            with torch.no_grad():
                for weight in critic.parameters():
                    weight.clamp_(-0.01, 0.01)
            generator.requires_grad_(True)
        critic.requires_grad_(False)
        generator_adam.zero_grad()
        torch.autograd.backward(divergence())
        generator_adam.step()
        critic.requires_grad_(True)

    print(json.dumps({"seconds_per_step": median_seconds(step, args.steps)}))


if __name__ == "__main__":
    main()
