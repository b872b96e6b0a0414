"""Tests under bridge/ and parity/ need R and fail without it; the other two groups must not touch it."""

import os

import pytest
from hypothesis import HealthCheck, settings

from rbridge.r.pool import current_pool
from rbridge.r.selbal_file import find_selbal

settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=30, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")
os.environ.pop("RBRIDGE_BACKEND", None)


@pytest.fixture(autouse=True)
def _native_by_default_without_r(request, monkeypatch):
    if request.path.parent.name in ("unit", "reference"):
        monkeypatch.setenv("RBRIDGE_BACKEND", "native")


def pytest_runtest_setup(item):
    if item.get_closest_marker("selbal") and not find_selbal() and "selbal" not in current_pool().versions:
        pytest.skip("the authors' selbal file is absent: run `rbridge setup`, or set RBRIDGE_SELBAL")


def pytest_make_parametrize_id(val, argname):
    """A file's contents make an unreadable test name, and a compressed file's differ between xdist's workers."""
    return argname if isinstance(val, bytes) or (isinstance(val, str) and "\n" in val) else None
