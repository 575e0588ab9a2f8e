"""Times whole commands on tiny, usual and ten-times inputs, beside the same work in Python."""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir

from workers import processes

# The name in the table, the function of `command_cases`, and the sizes.
CASES = [
    ("`distance`, CSV of {} × 12", "csv", [50, 50_000, 500_000]),
    ("`distance`, semicolons and text, {} × 14", "semicolons", [50, 50_000, 500_000]),
    ("`distance`, .npy of {} × 12", "npy", [50, 50_000, 500_000]),
    ("`compare --report`, {} × 12", "compare", [50, 5_000, 50_000]),
    ("`transport`, {} × 4", "transport", [50, 900, 9_000]),
    ("`train-text`, one step on {} lines", "corpus", [2_000, 200_000, 2_000_000]),
    ("`sample`, {} lines at width 64", "lines", [10, 5_000, 50_000]),
    ("`sample`, {} lines at width 512", "wide_lines", [10, 100, 1_000]),
    ("`sample`, {} rows of 12", "rows", [10, 30_000, 300_000]),
    ("`sample`, {} PNG files", "pictures", [10, 1_000, 10_000]),
    ("`classify`, {} photographs of 3 megapixels", "photographs", [4, 20, 200]),
    ("`--resume` of a finished run at width {}", "checkpoint", [40, 128, 400]),
]
REPEAT_SECONDS = 0.5


def best(call: Callable[[], object]) -> float:
    """The least time of two calls or more."""
    times: list[float] = []
    while len(times) < 2 or sum(times) < REPEAT_SECONDS:
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return min(times)


def run_peer(program: str, folder: str, case: str, size: int) -> tuple[str, float]:
    import command_cases

    with chdir(folder):
        arguments, peer = getattr(command_cases, case)(program, size)
        seconds = best(peer)
    # Lets the peer's threads stop spinning.
    time.sleep(0.2)
    return arguments, seconds


def run_ours(command: list[str], folder: str, **variables: str) -> tuple[float, float]:
    """The whole process's seconds and peak megabytes."""
    peaks: list[float] = []

    def call() -> None:
        child = subprocess.Popen(
            [word.replace("OUT", f"out/{len(peaks)}") for word in command],
            cwd=folder,
            env=os.environ | variables,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise RuntimeError(f"{command} failed")
        peaks.append(usage.ru_maxrss / 1e3)

    seconds = best(call)
    shutil.rmtree(f"{folder}/out", ignore_errors=True)
    return seconds, max(peaks)


def milliseconds(seconds: float) -> str:
    return f"{float(f'{1e3 * seconds:.3g}'):g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("filter", nargs="?", default="")
    args = parser.parse_args()
    print("| Command | sobolev, ms | Peer, ms | Ratio | One thread | AVX2 | MB |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    # A child's peak memory starts at its parent's, so the peers have a process of their own.
    with processes() as pool:
        for title, case, sizes in CASES:
            for size in (size for size in sizes if args.filter in title.format(f"{size:,}")):
                with tempfile.TemporaryDirectory() as folder:
                    arguments, theirs = pool.apply(run_peer, (args.program, folder, case, size))
                    command = [args.program, *arguments.split()]
                    ours, peak = run_ours(command, folder)
                    alone, _ = run_ours([*command, "--threads", "1"], folder)
                    narrow, _ = run_ours(command, folder, SOBOLEV_SIMD="avx2")
                ratio = f"{theirs / ours:.1f}×"
                cells = [*map(milliseconds, (ours, theirs)), ratio]
                cells += [*map(milliseconds, (alone, narrow)), f"{peak:.0f}"]
                print(f"| {title.format(f'{size:,}')} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
