"""For the test suite of another implementation."""

from typing import Any

from rbridge.core.result import Result
from rbridge.validation.api import compare
from rbridge.validation.report import Comparison

__all__ = ["assert_agrees"]


def assert_agrees(reference: Result, candidate: Any) -> Comparison:
    """Fail, with the table of verdicts, unless `rbridge.compare(reference, candidate)` is ok."""
    __tracebackhide__ = True
    comparison = compare(reference, candidate)
    if not comparison.ok:
        raise AssertionError(comparison.summary())
    return comparison
