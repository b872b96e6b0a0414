"""Folds, permutations and replicates, run through joblib: on threads, or on the backend that the user has set."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar
from uuid import uuid4

from rbridge.core.errors import InputError
from rbridge.core.threads import count_jobs

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_abandoned: set[str] = set()
_this_thread = threading.local()


def stop_if_abandoned(steps: int = 0) -> None:
    """An `Advance` for the inside of a job: it ends the job once Ctrl-C or an error has ended the run."""
    if getattr(_this_thread, "run", None) in _abandoned:
        raise KeyboardInterrupt


def _run(function: Callable[[Item], Answer], run: str, numbered: tuple[int, Item]) -> tuple[int, Answer]:
    """The item comes in a tuple, which joblib never scatters: scattered data die with their Dask worker."""
    position, item = numbered
    _this_thread.run = run
    try:
        stop_if_abandoned()
        return position, function(item)
    finally:
        _this_thread.run = None


def run_jobs(
    function: Callable[[Item], Answer],
    items: Sequence[Item],
    n_jobs: int | None,
    receive: Callable[[int, Answer], None],
) -> None:
    """Apply `function` to each item. The calling thread gets `receive(position, answer)` as each one ends.

    The function must pickle and have no side effects, since a cluster may run it elsewhere, or twice.
    """
    threads = count_jobs(n_jobs)
    if n_jobs == 1 or len(items) <= 1:
        for position, item in enumerate(items):
            receive(position, function(item))
        return
    from joblib import Parallel, delayed
    from joblib.parallel import get_active_backend

    is_local = getattr(get_active_backend(prefer="threads")[0], "uses_threads", False)
    parallel = Parallel(threads if is_local else n_jobs or -1, prefer="threads", return_as="generator_unordered")
    run = uuid4().hex
    job = delayed(partial(_run, function, run))
    answers = parallel(map(job, enumerate(items)))
    try:
        for position, answer in answers:
            receive(position, answer)
    except BaseException as error:
        _abandoned.add(run)
        answers.throw(error)  # joblib then cancels what is queued, and raises it again


@contextmanager
def cluster(address: str, *, timeout: float = 30) -> Iterator[Any]:
    """Within this block, folds, permutations and replicates run on a Dask cluster. Yields the Dask client.

    Args:
        address: The scheduler's, such as "tcp://127.0.0.1:8786". Its workers need the same version of rbridge.
        timeout: Seconds to wait for the scheduler, and then for its first worker.
    """
    try:
        from distributed import Client
    except ImportError:
        raise InputError('A cluster needs Dask: pip install "dask[distributed]".') from None
    from joblib import parallel_config

    if not isinstance(address, str) or not address:
        raise InputError(f'The scheduler must be an address such as "tcp://127.0.0.1:8786", not {address!r}.')
    try:
        client = Client(address, timeout=timeout)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address!r}: {error}.") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=timeout)
        except TimeoutError:
            raise InputError(f"The Dask scheduler at {address!r} has no workers. Start some.") from None
        with parallel_config(backend="dask"):
            yield client
