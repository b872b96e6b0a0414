"""Running short of what the system gives."""

import resource
from contextlib import contextmanager


@contextmanager
def full_disk():
    """Within this block no file grows past 10,000 bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
