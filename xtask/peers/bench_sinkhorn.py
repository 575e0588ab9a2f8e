"""Races the peers to the same accuracy. Each side runs at its loosest setting that gets there."""

import argparse
import importlib.util
import math
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from transport_peers import MODULES, TOLERANCES, Call, Case, peers
from workers import processes

CASES = [
    Case("main: 256 × 32, ε 0.5", (256, 256), 32, 0.5),
    Case("main: 4000 × 64, ε 0.5", (4000, 4000), 64, 0.5),
    Case("main: 4000 × 3, ε 0.005", (4000, 4000), 3, 0.005),
    Case("main: 1000 × 2, ε 0.001", (1000, 1000), 2, 0.001),
    Case("other: 1000 × 10, p 1.5, ε 0.05", (1000, 1000), 10, 0.05, p=1.5),
    Case("other: 300 and 3000 × 5, ε 0.02", (300, 3000), 5, 0.02),
    Case("other: 20 × 2, ε 0.05", (20, 20), 2, 0.05),
    Case("other: 1000 × 784, ε 5", (1000, 1000), 784, 5),
    Case("other: 1000 × 8 with gradients, ε 0.05", (1000, 1000), 8, 0.05, gradient=True),
    Case("other: 1000 × 3 to 1e-6, ε 0.01", (1000, 1000), 3, 0.01, accuracy=1e-6),
    Case("kernel: energy, 4000 × 3", (4000, 4000), 3, 1, p=1, metric="energy"),
    Case("kernel: energy, 2000 × 64", (2000, 2000), 64, 1, p=1, metric="energy"),
    Case("kernel: mmd, 4000 × 3", (4000, 4000), 3, 0.7, metric="mmd"),
    Case("kernel: mmd, 2000 × 64", (2000, 2000), 64, 3, metric="mmd"),
]
GPU_CASES = [
    Case(f"Sinkhorn, {count:,} × {dimension}, ε {epsilon}", (count, count), dimension, epsilon)
    for dimension, epsilon in [(3, 0.005), (64, 0.5)]
    for count in [10_000, 50_000]
]
# Software Vulkan would take hours on those.
SMALL_GPU_CASES = [
    Case("Sinkhorn, 1,000 × 3, ε 0.005", (1000, 1000), 3, 0.005),
    Case("Sinkhorn, 1,000 × 64, ε 0.5", (1000, 1000), 64, 0.5),
]
# A variant is given up once a call that is still too loose takes this many times the best peer's.
PATIENCE = 1.5
# The same, before any peer has a time.
LIMIT_SECONDS = 10.0
REPEAT_SECONDS = 0.3
# A peer that has crashed never answers.
PEER_SECONDS = 600.0


def timed(call: Call) -> tuple[float, float]:
    started = time.perf_counter()
    value = call()
    return value, time.perf_counter() - started


def race(calls: list[Call], exact: float, accuracy: float, limit: float) -> float:
    """The best time of the first call that is accurate, or infinity."""
    for call in calls:
        value, seconds = timed(call)
        if seconds > limit and call is calls[0]:
            value, seconds = timed(call)  # The first call may have compiled something.
        if abs(value / exact - 1) <= accuracy:
            times = [timed(call)[1]]
            while sum(times) < REPEAT_SECONDS:
                times.append(timed(call)[1])
            return min(seconds, *times)
        if seconds > limit or not math.isfinite(value):
            break
    return math.inf


@contextmanager
def reporting(name: str) -> Iterator[None]:
    """A dense variant may run out of memory, and another may lack a package."""
    try:
        yield
    except Exception as error:
        print(f"{name} failed: {error!r:.200}", flush=True)


def run_peer(case: Case, peer: str, exact: float, best: float) -> tuple[float, str]:
    warnings.simplefilter("ignore")
    results: list[tuple[float, str]] = []
    # Some peers' compilers print from C.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    with reporting(peer):
        for variant, calls in peers(case)[peer](case):
            limit = min(LIMIT_SECONDS, PATIENCE * min([best, *(seconds for seconds, _ in results)]))
            with reporting(f"{peer} {variant}"):
                results.append((race(calls, exact, case.accuracy, limit), f"{peer} {variant}"))
    return min(results, default=(math.inf, "failed"))


def run_package(case: Case) -> tuple[float, float]:
    import sobolev

    x, y = case.clouds()
    fixed = {"energy": {}, "mmd": {"sigma": case.epsilon}}.get(case.metric)

    def call(tolerance: float) -> float:
        options = (
            {"epsilon": case.epsilon, "p": case.p, "tolerance": tolerance}
            if fixed is None
            else fixed
        )
        function: Any = sobolev.solve if case.gradient else sobolev.distance
        found = function(x, y, case.metric, **options)
        return float(found.value if case.gradient else found)

    exact = call(1e-3 * case.accuracy)
    return exact, race([partial(call, t) for t in TOLERANCES], exact, case.accuracy, math.inf)


def run_ours(program: str, place: str, case: Case) -> tuple[float, float]:
    """The converged value, and the time to come within the case's accuracy of it."""
    if place == "python":
        return run_package(case)
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in "xy"]
        for file, cloud in zip(files, case.clouds(), strict=True):
            cloud.tofile(file)
        problem = [*files, case.dimension, case.metric, case.p, case.epsilon, case.accuracy]
        wanted = "gradient" if case.gradient else "value"
        exact, seconds = subprocess.check_output(
            [program, place, *map(str, problem), wanted]
        ).split()
        return float(exact), float(seconds)


def run_case(program: str, place: str, case: Case, peer_deadline: float | None) -> float:
    """Prints the case's row, and returns its ratio."""
    exact, ours = run_ours(program, place, case)
    results: dict[str, tuple[float, str]] = {}
    for peer in (
        peer for peer in peers(case) if peer_deadline and importlib.util.find_spec(MODULES[peer])
    ):
        best = min(results.values(), default=(math.inf, ""))[0]
        # A process for each, so that no peer's threads are still spinning in another's turn.
        with processes() as pool:
            left = min(max((peer_deadline or 0) - time.monotonic(), 0), PEER_SECONDS)
            try:
                results[peer] = pool.apply_async(run_peer, (case, peer, exact, best)).get(left)
            except multiprocessing.TimeoutError:
                pool.terminate()
                results[peer] = math.inf, "out of time"
    if min(results.values(), default=(math.inf, ""))[0] == math.inf:
        print(f"| {case.name} | {1e3 * ours:.3g} | | | no peer | |", flush=True)
        return math.nan
    theirs, name = results.pop(min(results, key=lambda peer: results[peer]))
    others = ", ".join(
        f"{peer} {1e3 * seconds:.3g}"
        if seconds < math.inf
        else f"{peer} {note if note in ('failed', 'out of time') else 'slower'}"
        for peer, (seconds, note) in results.items()
    )
    name = name.strip() + " on the CPU" * (place == "wgpu")
    times = f"{1e3 * ours:.3g} | {1e3 * theirs:.4g} | {theirs / ours:.1f}×"
    print(f"| {case.name} | {times} | {name} | {others} |", flush=True)
    return theirs / ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the example time_transport")
    parser.add_argument("place", choices=["slices", "python", "cpu", "cuda", "wgpu"])
    parser.add_argument("filter", nargs="?", default="")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--seconds", type=float, default=1e6, help="the peers' time in all")
    args = parser.parse_args()
    on_gpus = {
        "cuda": [replace(case, device="cuda") for case in GPU_CASES],
        "wgpu": SMALL_GPU_CASES,
    }
    cases = [case for case in on_gpus.get(args.place, CASES) if args.filter in case.name]
    ratios, end = {}, time.monotonic() + args.seconds
    for index, case in enumerate(cases):
        share = time.monotonic() + (end - time.monotonic()) / (len(cases) - index)
        ratios[case.name] = run_case(
            args.program, args.place, case, None if args.no_peers else share
        )
    if main_ratios := [ratio for name, ratio in ratios.items() if name.startswith("main")]:
        print(f"\nGeometric mean of the main cases: {statistics.geometric_mean(main_ratios):.1f}×")


if __name__ == "__main__":
    main()
