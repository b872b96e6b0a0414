"""Progress with time left: a bar on a terminal, occasional lines in a log."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rbridge.core.threads import stop_if_abandoned

Advance = Callable[[int], None]

_QUIET_SECONDS = 2.0
_TERMINAL_INTERVAL = 0.2
_LOG_INTERVAL = 15.0


def ignore_progress(steps: int) -> None:
    """The `Advance` of a caller that shows nothing."""


@contextmanager
def track(label: str, total: int, show: bool | None, backend: str = "native") -> Iterator[Advance]:
    """Yield a thread-safe `advance(steps)`. With `show=None`, only a terminal sees it. Quick jobs stay silent."""
    terminal = sys.stderr is not None and sys.stderr.isatty()
    if not (terminal if show is None else show):
        yield stop_if_abandoned
        return
    hint = " (in R; the native backend is much faster)" if backend == "r" else ""
    lock, started = threading.Lock(), time.monotonic()
    done, due, shown = 0, started + _QUIET_SECONDS, False

    def advance(steps: int) -> None:
        nonlocal done, due, shown
        stop_if_abandoned()
        with lock:
            done += steps
            now = time.monotonic()
            if now < due or not done:
                return
            due, shown = now + (_TERMINAL_INTERVAL if terminal else _LOG_INTERVAL), True
            left = (now - started) * max(total - done, 0) / done
            line = f"{label}: {min(done / total, 1):.0%}, about {left:,.0f} s left{hint}"
            print(f"\r{line}\x1b[K" if terminal else f"{line}\n", end="", file=sys.stderr, flush=True)

    try:
        yield advance
    finally:
        if shown and terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
