"""Races `sobolev study sample-complexity` against the same study written with POT."""

import argparse
import itertools
import json
import subprocess
import tempfile
import time
import warnings
from typing import Any

import numpy as np
import ot
from scipy.spatial.distance import cdist
from workers import processes

# As in apps/studies/src/sample_complexity.rs, at the quick size and sobolev's default tolerance.
LAWS, DIMENSIONS, EPSILONS = ["uniform", "gaussian"], [2, 3, 5], [0.05, 0.25, 1, 10]
SIZES, POWER, TOLERANCE = [16, 32, 64, 128], 1.5, 1e-5


def transport_cost(x: Any, y: Any, epsilon: float) -> float:
    costs, weights = cdist(x, y) ** POWER, np.full(len(x), 1 / len(x))
    # POT's residual is in L2. This lets its L1 error be up to √N times sobolev's.
    options = {"stopThr": TOLERANCE, "numItermax": 100_000}
    return float((ot.sinkhorn(weights, weights, costs, epsilon, **options) * costs).sum())


def divergence(law: str, dimension: int, epsilon: float, points: int, draw: int) -> float:
    warnings.simplefilter("ignore")
    random = np.random.default_rng([dimension, points, draw])
    x, y = (random.uniform if law == "uniform" else random.normal)(size=(2, points, dimension))
    across, *within = (transport_cost(*pair, epsilon) for pair in [(x, y), (x, x), (y, y)])
    return 2 * across - sum(within)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("--draws", type=int, default=40)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        command = [args.program, "study", "sample-complexity", "--json", "--out", folder]
        ours = json.loads(subprocess.check_output([*command, "--draws", str(args.draws)]))

    # A process for each core is POT's fastest way through many small problems.
    with processes(None, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1") as pool:
        pool.starmap(divergence, [("uniform", 2, 1, 16, draw) for draw in range(100)])
        started = time.perf_counter()
        cases = itertools.product(LAWS, DIMENSIONS, EPSILONS, SIZES, range(args.draws))
        values = np.array(pool.starmap(divergence, cases, chunksize=8))
        seconds = time.perf_counter() - started
    means = values.reshape(-1, len(SIZES), args.draws).mean(2)
    kappas = -np.polyfit(np.log(SIZES), np.log(means).T, 1)[0]
    rates = zip(ours["rates"], kappas, strict=True)
    gap = max(abs(rate["kappa"] - kappa) / (2**0.5 * rate["error"]) for rate, kappa in rates)
    print(f"sobolev {ours['seconds']:.2f} s, POT {seconds:.2f} s: {seconds / ours['seconds']:.1f}×")
    print(f"The {len(kappas)} rates differ by at most {gap:.1f} standard errors.")


if __name__ == "__main__":
    main()
