import numpy as np
import pytest

import rbridge as rb
from rbridge.r.pool import shut_down
from tests.limits import full_disk


def test_the_disk_is_blamed_and_r_starts_once_there_is_room():
    x = np.random.default_rng(0).normal(size=(20, 3))
    shut_down()
    with pytest.raises(rb.RUnavailableError, match=r"^R cannot write temporary files.*TMPDIR"), full_disk():
        rb.glmnet(x, x[:, 0], backend="r")
    assert rb.glmnet(x, x[:, 0], backend="r").backend == "r"
