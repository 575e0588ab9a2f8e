"""Races the peers to the same accuracy. Each side runs at its loosest setting that gets there."""

import contextlib
import math
import multiprocessing
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from transport_peers import TOLERANCES, Call, Case, peers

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
# A variant is given up once a call that is still too loose takes this many times the best peer's.
PATIENCE = 1.5
# The same, before any peer has a time.
LIMIT_SECONDS = 10.0
REPEAT_SECONDS = 0.3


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


def run_peer(case: Case, peer: str, exact: float, best: float) -> tuple[float, str]:
    warnings.simplefilter("ignore")
    results = [(math.inf, "")]
    with contextlib.redirect_stdout(sys.stderr):
        for variant, calls in peers(case)[peer](case):
            limit = min(LIMIT_SECONDS, PATIENCE * min(best, min(results)[0]))
            results.append((race(calls, exact, case.accuracy, limit), f"{peer} {variant}"))
    return min(results)


def run_ours(program: str, case: Case) -> tuple[float, float]:
    """The converged f64 value, and the time to come within the case's accuracy of it."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in "xy"]
        for file, cloud in zip(files, case.clouds(), strict=True):
            cloud.tofile(file)

        def run(tolerance: float) -> list[float]:
            wanted = "gradient" if case.gradient else "value"
            problem = [*files, case.dimension, case.metric, case.p, case.epsilon, tolerance, wanted]
            return list(map(float, subprocess.check_output([program, *map(str, problem)]).split()))

        exact = run(1e-9)[0]
        results = map(run, TOLERANCES)
        return exact, next(s for value, s in results if abs(value / exact - 1) <= case.accuracy)


def main() -> None:
    program, wanted = sys.argv[1:]
    print("| Case | sobolev, ms | Best peer, ms | Ratio | Best peer | Others, ms |")
    print("|---|--:|--:|--:|---|---|")
    ratios = []
    for case in (case for case in CASES if wanted in case.name):
        exact, ours = run_ours(program, case)
        results: dict[str, tuple[float, str]] = {}
        for peer in peers(case):
            best = min(results.values(), default=(math.inf, ""))[0]
            # A process for each, so that no peer's threads are still spinning in another's turn.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                results[peer] = pool.submit(run_peer, case, peer, exact, best).result()
        winner = min(results, key=lambda peer: results[peer])
        theirs, name = results.pop(winner)
        others = ", ".join(
            f"{peer} {1e3 * seconds:.3g}"
            for peer, (seconds, _) in results.items()
            if seconds < math.inf
        )
        times = f"{1e3 * ours:.3g} | {1e3 * theirs:.4g} | {theirs / ours:.1f}×"
        print(f"| {case.name} | {times} | {name.strip()} | {others} |", flush=True)
        if case.name.startswith("main"):
            ratios.append(theirs / ours)
    print(f"\nA peer that is not listed had not got there in {PATIENCE} times the best one's time.")
    if ratios:
        print(f"Geometric mean of the main cases: {math.prod(ratios) ** (1 / len(ratios)):.1f}×")


if __name__ == "__main__":
    main()
