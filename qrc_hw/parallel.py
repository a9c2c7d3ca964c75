"""Spreads numerical work over threads, since the kernels release the GIL, or over
whichever joblib backend the caller has chosen, such as a Dask cluster.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import cache
from itertools import starmap
from typing import Any, TypeVar

import numba
import scipy.linalg  # noqa: F401 (the kernels use its BLAS, which must be loaded to be limited)
from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

from qrc_hw import progress
from qrc_hw.errors import QrcError

Result = TypeVar("Result")
_THREAD_NAME = "qrc_hw worker"


def thread_count() -> int:
    """The number of cores, or NUMBA_NUM_THREADS, which joblib also sets in its workers."""
    return int(numba.config.NUMBA_NUM_THREADS)


def worker_count() -> int:
    """How many pieces of work run at once, here or on a cluster."""
    return _remote_workers() or thread_count()


def chunks(n_items: int, most: int, multiple: int = 1) -> list[slice]:
    """Slices of about `most` items at most, and enough of them to occupy every worker."""
    n_workers = worker_count()
    n_rounds = max(4, -(-n_items // (max(1, most) * n_workers)))  # in which all of them are busy
    size = max(1, -(-n_items // (n_rounds * n_workers)))
    size = -(-size // multiple) * multiple
    return [slice(start, min(start + size, n_items)) for start in range(0, n_items, size)]


def parallel_map(
    function: Callable[..., Result],
    jobs: Sequence[tuple[Any, ...]],
    description: str,
    threaded: bool = True,
    in_this_process: bool = False,
) -> Iterator[Result]:
    """Yield `function(*job)` for each job, in order.

    Args:
        threaded: False for a function that has threads of its own.
        in_this_process: True for one that changes its arguments, which a cluster would not do.
    """
    # A thread of the pool that waited for the pool could wait for ever.
    is_nested = threading.current_thread().name.startswith(_THREAD_NAME)
    uses_threads = threaded and not is_nested and min(thread_count(), len(jobs)) > 1
    n_remote = 0 if in_this_process else _remote_workers()
    with ExitStack() as stack:
        advance = stack.enter_context(progress.bar(description, len(jobs)))
        stack.enter_context(one_blas_thread())
        if n_remote:
            pool = Parallel(n_remote, return_as="generator")
            results = pool(delayed(function)(*job) for job in jobs)
        elif uses_threads:  # joblib would wait 10 ms for each result, too long for short work
            threads = _threads(thread_count(), os.getpid())
            in_order: Any = threads.map(lambda job: function(*job), jobs)
            results = stack.enter_context(closing(in_order))  # which cancels jobs that still wait
        else:
            results = starmap(function, jobs)
        for result in results:
            advance(1)
            yield result


@contextmanager
def cluster(address: str) -> Iterator[None]:
    """Run the enclosed work on the Dask scheduler at this address.

    Args:
        address: such as "tcp://localhost:8786". Its workers need qrc-hw too.
    """
    try:
        from distributed import Client
    except ImportError:
        raise QrcError('a cluster needs Dask: in the clone, pip install ".[dask]"') from None
    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise QrcError(f"no Dask scheduler answers at {address}: {error}") from error
    with client, parallel_config(backend="dask"):
        yield


def one_blas_thread() -> AbstractContextManager[Any]:
    """A context that holds BLAS to one thread, since more only get in the way of ours."""
    return _thread_pools().limit(limits=1, user_api="blas")


def _remote_workers() -> int:
    """How many workers the caller's joblib backend has; 0 if it runs in this process."""
    backend, _ = get_active_backend(prefer="threads")
    return 0 if getattr(backend, "uses_threads", False) else max(2, effective_n_jobs(-1))


@cache
def _threads(count: int, process: int) -> ThreadPoolExecutor:
    """Threads that outlive a job, since starting them can take longer. A fork gets its own."""
    return ThreadPoolExecutor(count, _THREAD_NAME)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
