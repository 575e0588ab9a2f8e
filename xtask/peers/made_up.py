"""Made-up inputs for the benchmarks of commands and functions."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

Array = NDArray[np.float64]


def samples(rows: int, columns: int) -> tuple[Array, Array]:
    """Two skewed, correlated samples that differ a little."""
    random = np.random.default_rng(rows)
    mixing = np.eye(columns) + random.normal(size=(columns, columns)) / columns
    x, y = (random.gamma(3, size=(rows, columns)) @ mixing for _ in range(2))
    return x, y + 0.1


def tables(rows: int, columns: int, with_text: bool = False) -> list[pd.DataFrame]:
    frames = [pd.DataFrame(x).add_prefix("x") for x in samples(rows, columns)]
    for seed, frame in enumerate(frames if with_text else []):
        random = np.random.default_rng(seed)
        frame[:] = frame.round(2)
        frame["town"] = random.choice(["Upper Mill", "Eastgate, Old", "Ørby", "Hill"], rows)
        frame["plan"] = random.choice(["free", "basic", "team"], rows)
    return frames


def corpus(path: Path, lines: int) -> None:
    """Lines of eight words, which follow Zipf's law."""
    random = np.random.default_rng(lines)
    letters = np.array(list("etaoinshrdlucmfwypvbgkqjxzETAOIN0123456789,.'"))
    shares = 1 / np.arange(1, len(letters) + 1)
    words = [
        "".join(random.choice(letters, random.integers(2, 9), p=shares / shares.sum()))
        for _ in range(5_000)
    ]
    chosen = np.array(words, object)[random.zipf(1.2, (lines, 8)) % len(words)]
    path.write_text("\n".join(map(" ".join, chosen)) + "\n")


def photographs(folder: Path, count: int, size: tuple[int, int]) -> None:
    """JPEG files in two classes, with smooth shapes and as much grain as a camera leaves."""
    random = np.random.default_rng(count)
    grain = random.normal(0, 4, (size[1], size[0], 3)).astype(np.float32)
    for index in range(count):
        shapes = Image.fromarray(random.integers(256, size=(12, 16, 3), dtype=np.uint8))
        pixels = np.asarray(shapes.resize(size, Image.Resampling.BILINEAR)) + grain
        (folder / str(index % 2)).mkdir(parents=True, exist_ok=True)
        image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
        image.save(folder / str(index % 2) / f"{index}.jpg", quality=90)
