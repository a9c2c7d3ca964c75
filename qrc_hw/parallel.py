"""The one place where work is spread over cores. The kernels release the GIL."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, TypeVar

import numba
import scipy.linalg  # noqa: F401 (the kernels use its BLAS, which must be loaded to be limited)
from joblib import Parallel, delayed
from threadpoolctl import ThreadpoolController

from qrc_hw import progress

Result = TypeVar("Result")


def thread_count() -> int:
    """All cores, or NUMBA_NUM_THREADS, which joblib also sets in its worker processes."""
    return int(numba.config.NUMBA_NUM_THREADS)


def chunks(n_items: int, most: int, multiple: int = 1) -> list[slice]:
    """Slices of about `most` items at most, and enough of them to occupy every thread."""
    size = max(1, min(most, -(-n_items // (4 * thread_count()))))
    size = -(-size // multiple) * multiple
    return [slice(start, min(start + size, n_items)) for start in range(0, n_items, size)]


def parallel_map(
    function: Callable[..., Result],
    jobs: Sequence[tuple[Any, ...]],
    description: str,
    threaded: bool = True,
) -> Iterator[Result]:
    """Yield `function(*job)` for each job, in order."""
    n_jobs = max(1, min(thread_count(), len(jobs))) if threaded else 1
    with (
        progress.task(description, len(jobs)) as advance,
        _thread_pools().limit(limits=1, user_api="blas"),
    ):
        pool = Parallel(n_jobs=n_jobs, prefer="threads", return_as="generator")
        for result in pool(delayed(function)(*job) for job in jobs):
            advance(1)
            yield result


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
