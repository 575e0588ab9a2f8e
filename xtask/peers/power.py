"""The share of trials in which `sobolev compare` rejects at 5%, for a change in 1 of 20 columns."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

TRIALS, ROWS, COLUMNS, PERMUTATIONS = 60, 1000, 20, 199
METRICS = ["sobolev", "energy", "mmd"]
# What each change makes of the first column, and the columns that count as right.
CHANGES = {
    "None": ((1, 0, 0), set()),
    "Mean + 0.5": ((1, 0, 0.5), {"1"}),
    "Mean + 0.2": ((1, 0, 0.2), {"1"}),
    "Std × 1.3": ((1.3, 0, 0), {"1"}),
    "Correlation 0.4": ((0.84**0.5, 0.4, 0), {"1", "2"}),
}


def compare(files: list[Path], metric: str, seed: int) -> Any:
    options = ["--metric", metric, "--seed", str(seed), "--permutations", str(PERMUTATIONS)]
    command = [sys.argv[1], "compare", *map(str, files), *options, "--json"]
    return json.loads(subprocess.check_output(command))


def main() -> None:
    random = np.random.default_rng(0)
    print(f"| Change | {' | '.join(METRICS)} | Right column first |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ["a.npy", "b.npy"]]
        for name, ((own, second, shift), right) in CHANGES.items():
            counts = np.zeros(len(METRICS) + 1)
            for trial in range(TRIALS):
                a, b = random.normal(size=(2, ROWS, COLUMNS))
                b[:, 0] = own * b[:, 0] + second * b[:, 1] + shift
                np.save(files[0], a)
                np.save(files[1], b)
                results = [compare(files, metric, trial) for metric in METRICS]
                first = results[0]["columns"][0]["name"]
                counts += [*(result["p_value"] <= 0.05 for result in results), first in right]
            print(f"| {name} | {' | '.join(f'{n / TRIALS:.2f}' for n in counts)} |", flush=True)


if __name__ == "__main__":
    main()
