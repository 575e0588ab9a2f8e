"""Fresh processes for the benchmarks' peers."""

import multiprocessing
import os
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.pool import Pool
from unittest.mock import patch


@contextmanager
def processes(count: int | None = 1, **variables: str) -> Iterator[Pool]:
    """A pool with these environment variables. A `count` of `None` is one for each core."""
    with patch.dict(os.environ, variables):
        pool = multiprocessing.get_context("spawn").Pool(count)
    with pool:
        yield pool
        # POT imports KeOps, which rewrites its cache on exit. Killed then, it never imports again.
        pool.close()
        pool.join()
