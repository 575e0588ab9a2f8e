"""Times the Python package's functions on tiny, usual and ten-times inputs, beside a peer."""

import sys
import time
from collections.abc import Callable
from typing import Any

import made_up
import numpy as np
import ot
import sobolev
import statistic_peers
from bench_commands import best, milliseconds
from scipy import stats
from workers import processes

Calls = tuple[Callable[[], object], Callable[[], object]]


def plan_of_pot(costs: Any, epsilon: float | None = None) -> Any:
    """In single precision, to the marginal error that sobolev's default requires at least."""
    weights, tolerance = np.full(len(costs), 1 / len(costs), np.float32), 1e-3 / len(costs) ** 0.5
    return ot.sinkhorn(weights, weights, costs, epsilon or costs.mean() / 20, stopThr=tolerance)


def clouds(rows: int, columns: int) -> Any:
    return [x.astype(np.float32) for x in made_up.samples(rows, columns)]


def divergence(rows: int) -> Calls:
    x, y = clouds(rows, 7)

    def peer() -> float:
        costs = [ot.dist(*pair) for pair in [(x, y), (x, x), (y, y)]]
        across, first, second = (np.vdot(plan_of_pot(c, costs[0].mean() / 20), c) for c in costs)
        return float(2 * across - first - second)

    return lambda: sobolev.distance(x, y, "sinkhorn-sharp"), peer


def plan(rows: int) -> Calls:
    x, y = clouds(rows, 7)
    return lambda: sobolev.solve(x, y, "entropic").plan, lambda: plan_of_pot(ot.dist(x, y))


def matrix(rows: int) -> Calls:
    costs = ot.dist(*clouds(rows, 7))
    return lambda: sobolev.solve_matrix(costs).plan, lambda: plan_of_pot(costs)


def wasserstein(rows: int) -> Calls:
    x, y = (x.ravel() for x in made_up.samples(rows, 1))
    return (
        lambda: sobolev.distance(x, y, "wasserstein", p=1),
        lambda: stats.wasserstein_distance(x, y),
    )


def energy(rows: int) -> Calls:
    x, y = (x.ravel() for x in made_up.samples(rows, 1))
    return lambda: sobolev.distance(x, y, "energy"), lambda: stats.energy_distance(x, y)


def ipm(rows: int) -> Calls:
    x, y = clouds(rows, 7)
    return lambda: sobolev.distance(x, y, "sobolev"), lambda: statistic_peers.sobolev_ipm(x, y)


def frames(rows: int) -> Calls:
    x, y = made_up.tables(rows, 30)
    return (
        lambda: sobolev.compare(x, y),
        lambda: statistic_peers.sobolev_test(x.to_numpy(), y.to_numpy()),
    )


def energy_test(rows: int) -> Calls:
    x, y = made_up.samples(rows, 7)
    return lambda: sobolev.compare(x, y, "energy"), lambda: statistic_peers.energy_test(x, y)


CASES = [
    ("`sinkhorn-sharp`, {} × 7", divergence, [15, 500, 5_000]),
    ("`solve().plan`, {} × 7", plan, [15, 500, 5_000]),
    ("`solve_matrix().plan`, {0} × {0}", matrix, [15, 500, 5_000]),
    ("`wasserstein`, {} numbers", wasserstein, [15, 100_000, 1_000_000]),
    ("`energy`, {} numbers", energy, [15, 10_000, 100_000]),
    ("`sobolev`, {} × 7", ipm, [15, 5_000, 50_000]),
    ("`compare`, frames of {} × 30", frames, [15, 3_000, 30_000]),
    ("`compare` by `energy`, {} × 7", energy_test, [15, 300, 3_000]),
]


def seconds(case: Callable[[int], Calls], size: int, side: int) -> float:
    found = best(case(size)[side])
    # Lets the threads stop spinning.
    time.sleep(0.2)
    return found


def main() -> None:
    wanted = sys.argv[1] if len(sys.argv) > 1 else ""
    print("| Function | sobolev, ms | Peer, ms | Ratio | One thread | AVX2 |")
    print("|---|--:|--:|--:|--:|--:|")
    with (
        processes() as usual,
        processes(RAYON_NUM_THREADS="1") as alone,
        processes(SOBOLEV_SIMD="avx2") as narrow,
    ):
        for title, case, sizes in CASES:
            for size in (size for size in sizes if wanted in title.format(f"{size:,}")):
                turns = [(usual, 0), (usual, 1), (alone, 0), (narrow, 0)]
                times = [pool.apply(seconds, (case, size, side)) for pool, side in turns]
                cells = [milliseconds(found) for found in times]
                cells.insert(2, f"{times[1] / times[0]:.1f}×")
                print(f"| {title.format(f'{size:,}')} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
