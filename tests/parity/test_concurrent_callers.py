"""Threads and processes that use rbridge at once get the serial answers, on both backends."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from itertools import product

import numpy as np
import pytest

import rbridge as rb
from tests.signature_support import synthetic_study

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning", "ignore::rbridge.RBridgeWarning")

JOBS = list(product(("screen", "cv_glmnet", "clr_lasso"), ("native", "r"), (1, 2)))


def answer(job):
    name, backend, seed = job
    data, options = rb.Dataset(*synthetic_study(seed, 60, 4)), {"backend": backend, "n_jobs": 2}
    if name == "screen":
        return rb.screen(data, "status", model="nb", permutations=20, **options).table["p_value"].tolist()
    if name == "cv_glmnet":
        return rb.cv_glmnet(np.log1p(data.counts), data.metadata["status"], folds=3, **options).mean.tolist()
    return rb.clr_lasso(data, "status", n_taxa=2, **options).weights.to_dict()


@pytest.fixture(scope="module")
def serial():
    return list(map(answer, JOBS))


@pytest.mark.parametrize(
    "executor",
    [partial(ThreadPoolExecutor, 6), partial(ProcessPoolExecutor, 2, multiprocessing.get_context("fork"))],
    ids=["threads", "forks"],
)
def test_callers_at_once(executor, serial):
    with executor() as callers:
        assert list(callers.map(answer, JOBS)) == serial
