import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rbridge.core import vectormath
from rbridge.core.linalg import cholesky, cholesky_solve


@given(st.floats(-700, 700))
def test_exp(x):
    assert vectormath.exp(x) == pytest.approx(np.exp(x), rel=1e-15, abs=0)


def test_exp_is_finite_and_keeps_nan():
    assert 0 < vectormath.exp(-np.inf) < vectormath.exp(np.inf) < np.inf
    assert np.isnan(vectormath.exp(np.nan))


@given(st.floats(1e-300, 1e300))
def test_log(x):
    assert vectormath.log(x) == pytest.approx(np.log(x), rel=1e-15, abs=0)


@given(st.floats(-0.999, -1e-300) | st.floats(1e-300, 1e300))
def test_log1p(x):
    assert vectormath.log1p(x) == pytest.approx(np.log1p(x), rel=1e-15, abs=0)


@given(st.integers(0, 2**32), st.integers(1, 9))
def test_cholesky_solves_and_refuses_an_indefinite_matrix(seed, size):
    rng = np.random.default_rng(seed)
    columns, vector = rng.normal(size=(size + 5, size)), rng.normal(size=size)
    matrix = columns.T @ columns
    factor, solution = matrix.copy(), vector.copy()
    assert cholesky(factor, size)
    cholesky_solve(factor, size, solution)
    np.testing.assert_allclose(matrix @ solution, vector, atol=1e-10)
    assert not cholesky(-matrix, size)
