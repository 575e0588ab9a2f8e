"""Times the text GAN's step in PyTorch, and prints `{"seconds_per_step": median}`."""

import argparse
import json
import statistics
import time

import torch
from text_gan import LATENT, Critic, Generator, Loss, Sizes, own_points


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ["symbols", "length", "hidden", "blocks", "batch", "critic-steps", "steps"]:
        parser.add_argument(f"--{name}", type=int, required=True)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--loss", required=True)
    parser.add_argument("--mu", required=True)
    parser.add_argument("--layout", choices=["conv1d", "channels-last"], required=True)
    return parser.parse_args()


def main() -> None:
    args = parse()
    torch.manual_seed(0)
    torch.set_num_threads(args.threads)
    torch.set_flush_denormal(True)
    channels_last = args.layout == "channels-last"
    sizes = Sizes(args.symbols, args.length, args.hidden, args.blocks, channels_last)
    critic, generator = Critic(sizes), Generator(sizes)
    critic_weights, generator_weights = list(critic.parameters()), list(generator.parameters())
    critic_adam = torch.optim.Adam(critic_weights, 1e-4, (0.5, 0.9), fused=True)
    generator_adam = torch.optim.Adam(generator_weights, 1e-4, (0.5, 0.9), fused=True)
    corpus = torch.randint(args.symbols, (10_000, args.length))
    loss, multiplier = Loss(args.loss, args.mu, rho=1e-5), torch.zeros(())

    def step() -> None:
        for _ in range(args.critic_steps):
            lines = corpus[torch.randint(len(corpus), (args.batch,))].unsqueeze(2)
            real = torch.zeros(args.batch, args.length, args.symbols).scatter_(2, lines, 1.0)
            with torch.no_grad():
                fake = generator(torch.randn(args.batch, LATENT))
            noise = torch.rand(args.batch) if args.mu == "gp" else torch.randn_like(real)
            own = own_points(args.mu, real, fake, noise, sigma=1.5)
            value, omega = loss(critic, real, fake, own, multiplier)
            critic_adam.zero_grad()
            torch.autograd.backward(value, inputs=critic_weights)
            critic_adam.step()
            multiplier.add_(loss.rho * (omega.detach() - 1))
        critic.requires_grad_(False)
        generator_adam.zero_grad()
        (-critic(generator(torch.randn(args.batch, LATENT))).mean()).backward()
        generator_adam.step()
        critic.requires_grad_(True)

    seconds = []
    for _ in range(args.steps):
        started = time.perf_counter()
        step()
        seconds.append(time.perf_counter() - started)
    print(json.dumps({"seconds_per_step": statistics.median(seconds), "torch": torch.__version__}))


if __name__ == "__main__":
    main()
