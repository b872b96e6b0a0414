import os
import subprocess
import sys

import pytest

CALLEE = "from rbridge.core.jit import kernel\n@kernel\ndef value():\n    return {}\n"
CALLER = "from callee import value\nfrom rbridge.core.jit import kernel\n@kernel\ndef answer():\n    return value()\n"
UNWRITABLE = f"{os.devnull}/folder"  # even by root


@pytest.fixture
def run(tmp_path):
    """Runs a kernel in a new process, and gives its answer and whether it came from disk."""
    (tmp_path / "caller.py").write_text(CALLER)
    code = "from caller import answer; print(answer(), bool(answer.stats.cache_hits), end='')"

    def run(value, **variables):
        (tmp_path / "callee.py").write_text(CALLEE.format(value))
        variables = os.environ | {"NUMBA_CACHE_DIR": "", "TMPDIR": str(tmp_path)} | variables
        return subprocess.check_output([sys.executable, "-B", "-c", code], cwd=tmp_path, env=variables, text=True)

    return run


def test_a_kernel_is_compiled_once_and_again_when_its_callee_changes(run):
    assert [run(1), run(1), run(22)] == ["1 False", "1 True", "22 False"]


def test_the_installed_kernels_serve_a_user_who_writes_elsewhere(run):
    assert [run(1), run(1, NUMBA_CACHE_DIR=UNWRITABLE, RBRIDGE_CACHE=UNWRITABLE)] == ["1 False", "1 True"]


def test_a_kernel_is_compiled_once_with_no_writable_installation_or_home(run, tmp_path):
    (tmp_path / "__pycache__").touch()
    assert [run(1, RBRIDGE_CACHE=UNWRITABLE) for _ in range(2)] == ["1 False", "1 True"]


def test_old_code_under_a_new_index_is_not_run(run, tmp_path):
    """A kill between the writing of the index and of the code leaves that."""
    run(1)
    old = {path: path.read_bytes() for path in tmp_path.rglob("*.nbc")}
    run(22)
    for path, code in old.items():
        path.write_bytes(code)
    assert run(22) == "22 False"
