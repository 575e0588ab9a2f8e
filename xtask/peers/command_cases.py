"""Each command's work on made-up files, and the same work in Python.

A case writes its files into the current folder, and returns sobolev's arguments and the peer.
"""

import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import made_up
import numpy as np
import ot
import pandas as pd
import pyarrow
import pyarrow.csv
import statistic_peers
import text_gan
import torch
from bench_generate import perceptron
from PIL import Image
from scipy import stats

torch.set_grad_enabled(False)
Case = tuple[str, Callable[[], object]]


def write_tables(rows: int, columns: int, with_text: bool = False, **style: Any) -> None:
    for name, frame in zip("ab", made_up.tables(rows, columns, with_text), strict=True):
        frame.to_csv(f"{name}.csv", index=False, **style)


def read_tables(**style: Any) -> list[pd.DataFrame]:
    return [pd.read_csv(f"{name}.csv", engine="pyarrow", **style) for name in "ab"]


def write_table(columns: Any, path: str) -> None:
    pyarrow.csv.write_csv(pyarrow.table({f"x{i}": x for i, x in enumerate(columns)}), path)


def first_columns(frames: list[pd.DataFrame]) -> float:
    return float(stats.wasserstein_distance(*(frame.x0 for frame in frames)))


def csv(program: str, rows: int) -> Case:
    write_tables(rows, 12)
    return "distance a.csv b.csv --metric wasserstein --p 1 --columns x0", lambda: first_columns(
        read_tables()
    )


def semicolons(program: str, rows: int) -> Case:
    style = {"sep": ";", "decimal": ","}
    write_tables(rows, 12, with_text=True, **style)
    arguments = "distance a.csv b.csv --metric wasserstein --p 1 --columns x0"
    return arguments, lambda: first_columns(read_tables(**style))


def npy(program: str, rows: int) -> Case:
    for name, x in zip("ab", made_up.samples(rows, 12), strict=True):
        np.save(name, x)
    return (
        "distance a.npy b.npy --metric wasserstein --p 1 --columns 1",
        lambda: stats.wasserstein_distance(*(np.load(f"{name}.npy")[:, 0] for name in "ab")),
    )


def compare(program: str, rows: int) -> Case:
    write_tables(rows, 12)
    return (
        "compare a.csv b.csv --report report.html",
        lambda: statistic_peers.sobolev_test(*(frame.to_numpy() for frame in read_tables())),
    )


def transport(program: str, rows: int) -> Case:
    write_tables(rows, 4)

    def peer() -> None:
        x, y = (frame.to_numpy(np.float32) for frame in read_tables())
        costs, weights = ot.dist(x, y), np.full(rows, 1 / rows, np.float32)
        plan = ot.sinkhorn(weights, weights, costs, costs.mean() / 20, stopThr=1e-3 / rows**0.5)
        write_table((rows * plan @ y).T.astype(float), "moved.csv")

    return "transport a.csv b.csv --out moved.csv", peer


def four_grams(lines: list[str]) -> tuple[Any, Any]:
    padded = "".join(line[:32].ljust(32, "\0") for line in lines).encode("utf-16-le")
    codes = np.frombuffer(padded, np.uint16).reshape(-1, 32).astype(np.uint64)
    grams = sum(codes[:, at : at + 29] << np.uint64(16 * at) for at in range(4))
    return np.unique(grams, return_counts=True)


def corpus(program: str, lines: int) -> Case:
    made_up.corpus(Path("corpus.txt"), lines)

    def peer() -> float:
        """Less than sobolev does: reading, the alphabet and one JS-4, with no network or file."""
        text = Path("corpus.txt").read_text()
        _, every = sorted(set(text)), text.splitlines()
        (own, p), (others, q) = four_grams(every[:640]), four_grams(every[640:100_640])
        _, first, second = np.intersect1d(own, others, assume_unique=True, return_indices=True)
        p, q = p[first] / p.sum(), q[second] / q.sum()
        return float(1 + (p * np.log2(p / (p + q)) + q * np.log2(q / (p + q))).sum() / 2)

    return "train-text --data corpus.txt --steps 1 --out OUT", peer


def train(program: str, arguments: str) -> None:
    subprocess.run([program, *arguments.split(), "--out", "run"], check=True, capture_output=True)


def text_sampler(program: str, count: int, hidden: int, blocks: int) -> Case:
    train(program, f"train-text --steps 1 --batch 2 --hidden {hidden} --blocks {blocks}")
    sizes = text_gan.Sizes(80, 32, hidden, blocks, channels_last=True)
    torch.save(text_gan.Generator(sizes).state_dict(), "generator.pt")

    def peer() -> None:
        with torch.device("meta"):
            generator = text_gan.Generator(sizes)
        generator.load_state_dict(torch.load("generator.pt", mmap=True), assign=True)
        with open("lines.txt", "wb") as file:
            for start in range(0, count, 128):
                lines = generator(generator.noise(min(128, count - start))).argmax(-1) + 32
                file.write(b"\n".join(map(bytes, lines.to(torch.uint8).numpy())))

    return f"sample run -n {count} --out lines.txt", peer


def lines(program: str, count: int) -> Case:
    return text_sampler(program, count, 64, 2)


def wide_lines(program: str, count: int) -> Case:
    return text_sampler(program, count, 512, 4)


def rows(program: str, count: int) -> Case:
    write_tables(2_000, 12)
    train(program, "train-sinkhorn --data a.csv --steps 1")
    generator, knots = perceptron([32, 256, 256, 12]), np.linspace(0, 1, 257)

    def peer() -> None:
        own, points = (
            torch.cat(
                [generator(part) for part in torch.rand(size, 32).split(2_048)]
            ).T.contiguous()
            for size in (1 << 15, count)
        )
        ranks = torch.searchsorted(torch.from_numpy(np.sort(own.numpy())), points) / (1 << 15)
        write_table([np.interp(x, knots, knots**2) for x in ranks.numpy()], "rows.csv")

    return f"sample run -n {count} --out rows.csv", peer


def pictures(program: str, count: int) -> Case:
    train(program, "train-sinkhorn --steps 1")
    generator = perceptron([32, 256, 256, 64])
    Path("drawn").mkdir()

    def peer() -> None:
        pixels = (255 * generator(torch.rand(count, 32)).sigmoid()).byte().view(-1, 8, 8)
        for index, image in enumerate(pixels.numpy()):
            Image.fromarray(image).save(f"drawn/{index}.png")

    return f"sample run -n {count} --out OUT", peer


def photographs(program: str, count: int) -> Case:
    made_up.photographs(Path("photos"), count, (2_000, 1_500))
    train(program, "train-ssl --data photos --steps 1")

    def read(path: Path) -> object:
        with Image.open(path) as image:
            image.draft("RGB", (128, 96))
            return np.asarray(image.resize((32, 24), Image.Resampling.BILINEAR))

    def peer() -> object:
        """Only the reading, at an eighth of the size and on every core."""
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            return list(pool.map(read, Path("photos").glob("*/*.jpg")))

    return "classify run photos --out classes.csv", peer


def checkpoint(program: str, hidden: int) -> Case:
    train(program, f"train-text --steps 1 --batch 2 --hidden {hidden} --blocks 4")
    sizes = text_gan.Sizes(80, 32, hidden, 4, channels_last=True)
    states = [kind(sizes).state_dict() for kind in (text_gan.Generator, text_gan.Critic) * 3]
    torch.save(states, "checkpoint.pt")

    def peer() -> object:
        """Loading both networks with Adam's moments, and the samples to score. No report."""
        with torch.device("meta"):
            generator = text_gan.Generator(sizes)
        generator.load_state_dict(torch.load("checkpoint.pt")[0], assign=True)
        return [generator(generator.noise(128)).argmax(-1) for _ in range(5)]

    return "train-text --resume --out run", peer
