"""Times the text GAN's step in PyTorch, and prints the fastest variant's median as JSON."""

import argparse
import itertools
import json
from collections.abc import Callable

import torch
from text_gan import Critic, Generator, Loss, Sizes, own_points
from timing import median_seconds, prepare


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ["symbols", "length", "hidden", "blocks", "batch", "critic-steps", "steps"]:
        parser.add_argument(f"--{name}", type=int, required=True)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--loss", required=True)
    parser.add_argument("--mu", required=True)
    parser.add_argument("--critic", default="resnet")
    parser.add_argument("--generator", default="resnet")
    parser.add_argument("--curriculum", action="store_true")
    parser.add_argument("--curriculum-steps", type=int, default=1)
    parser.add_argument("--layout", choices=["conv1d", "channels-last"], nargs="+", required=True)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    return parser.parse_args()


def trainer(args: argparse.Namespace, layout: str, graph: bool) -> Callable[[], None]:
    """A function that takes one step of new networks."""
    channels_last = layout == "channels-last"
    sizes = Sizes(
        args.symbols,
        args.length,
        args.hidden,
        args.blocks,
        channels_last,
        args.critic,
        args.generator,
    )
    critic, generator = Critic(sizes), Generator(sizes)
    critic_weights, generator_weights = list(critic.parameters()), list(generator.parameters())
    critic_adam, generator_adam = (
        torch.optim.Adam(weights, 1e-4, (0.5, 0.9), fused=True, capturable=graph)
        for weights in (critic_weights, generator_weights)
    )
    corpus = torch.randint(args.symbols, (10_000, args.length))
    loss, multiplier = Loss(args.loss, args.mu, rho=1e-5), torch.zeros(())

    lengths = (1 + step // args.curriculum_steps for step in itertools.count())

    def draw_real() -> torch.Tensor:
        lines = corpus[torch.randint(len(corpus), (args.batch,))].unsqueeze(2)
        return torch.zeros(args.batch, args.length, args.symbols).scatter_(2, lines, 1.0)

    def step() -> None:
        given = max(args.length - next(lengths), 0) if args.curriculum else 0
        for _ in range(args.critic_steps):
            real = draw_real()
            with torch.no_grad():
                fake = generator(generator.noise(args.batch), real[:, :given] if given else None)
            noise = torch.rand(args.batch) if args.mu == "gp" else torch.randn_like(real)
            own = own_points(args.mu, real, fake, noise, sigma=1.5)
            value, omega = loss(critic, real, fake, own, multiplier)
            critic_adam.zero_grad()
            torch.autograd.backward(value, inputs=critic_weights)
            if args.critic != "resnet":
                torch.nn.utils.clip_grad_value_(critic_weights, 0.5, foreach=True)
            critic_adam.step()
            multiplier.add_(loss.rho * (omega.detach() - 1))
        critic.requires_grad_(False)
        generator_adam.zero_grad()
        prefixes = draw_real()[:, :given] if given else None
        (-critic(generator(generator.noise(args.batch), prefixes)).mean()).backward()
        generator_adam.step()
        critic.requires_grad_(True)

    return captured(step) if graph else step


def captured(step: Callable[[], None]) -> Callable[[], None]:
    """`step` as one CUDA graph, which leaves no Python between the kernels."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(3):
            step()
    with torch.cuda.graph(graph, stream=stream):
        step()

    def replay(_alive: object = step) -> None:
        graph.replay()

    return replay


def main() -> None:
    args = parse()
    prepare(args.threads)
    graphs = [False]
    if args.device == "cuda":
        torch.set_default_device("cuda")
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = True
        graphs.append(True)
    variants = {
        layout + graph * ", CUDA graph": median_seconds(
            trainer(args, layout, graph), args.steps, args.device
        )
        for layout in args.layout
        for graph in graphs
    }
    best = min(variants.values())
    print(json.dumps({"seconds_per_step": best, "variants": variants, "torch": torch.__version__}))


if __name__ == "__main__":
    main()
