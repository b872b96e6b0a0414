"""Spreading GIL-free work over threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from numbers import Integral
from typing import TypeVar

from rbridge.core.errors import InputError

Item = TypeVar("Item")
Answer = TypeVar("Answer")


@cache
def usable_cores() -> int:
    """The cores that this process may use, within container and scheduler limits."""
    from joblib import cpu_count

    return int(cpu_count())


def count_jobs(n_jobs: int | None) -> int:
    """None and −1 mean every core, −2 all but one, and so on."""
    if n_jobs is None:
        return usable_cores()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be a positive whole number, or -1 for every core, not {n_jobs!r}.")
    return int(n_jobs) if n_jobs > 0 else max(1, usable_cores() + 1 + int(n_jobs))


def map_threads(
    function: Callable[[Item], Answer],
    items: Sequence[Item],
    n_jobs: int | None,
    *,
    on_abort: Callable[[], None] = lambda: None,
) -> list[Answer]:
    """Apply `function` to each item, in order of the items.

    Ctrl-C takes effect between items, so keep each one short, or stop those under way in `on_abort`.
    """
    threads = min(count_jobs(n_jobs), len(items))
    if threads <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(threads, thread_name_prefix="rbridge") as executor:
        try:
            return list(executor.map(function, items))
        except BaseException:
            executor.shutdown(wait=False, cancel_futures=True)
            on_abort()
            raise
