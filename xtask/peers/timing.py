"""What the timed PyTorch programs share."""

import statistics
import time
from collections.abc import Callable

import torch


def prepare(threads: int) -> None:
    torch.manual_seed(0)
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)


def median_seconds(step: Callable[[], object], steps: int, device: str = "cpu") -> float:
    seconds = []
    for _ in range(steps):
        started = time.perf_counter()
        step()
        if device == "cuda":
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)
