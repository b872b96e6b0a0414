"""R in worker processes: conversion, callers of every kind, interrupts and crashes."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import rbridge as rb
from rbridge.r.script import Script

PROBES = Script(Path(__file__).with_name("probes.R"), ())
PREAMBLE = f"""
from pathlib import Path
from rbridge.core.threads import map_threads
from rbridge.r.script import Script
probes = Script(Path({str(PROBES.path)!r}), ())
"""


def echo(value):
    return PROBES.call("echo", value=value).value


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def start_spinning(code, marker):
    """A Python process that is inside a long R job, and the worker's process ID."""
    host = subprocess.Popen([sys.executable, "-c", PREAMBLE + code], stdout=subprocess.PIPE, text=True)
    wait_until(lambda: marker.exists() and marker.read_text().strip())
    return host, int(marker.read_text())


@given(arrays.arrays(np.float64, arrays.array_shapes(max_dims=3, min_side=0, max_side=4)))
def test_arrays_come_back_unchanged(array):
    np.testing.assert_array_equal(echo(array), array, strict=True)


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), min_size=1))
def test_text_comes_back_unchanged(texts):
    assert echo(texts) == texts


def test_large_counts_stay_numbers():
    counts = np.array([0, 2**31, 2**40], dtype="uint64")
    assert PROBES.call("describe", value=counts).value["class"] == ["numeric"]
    assert echo(counts).tolist() == [0, 2**31, 2**40]


def test_nan_is_na():
    assert PROBES.call("describe", value=np.array([1, np.nan])).value["missing"].tolist() == [False, True]


def test_the_console_stays_silent_and_warnings_are_returned(capfd):
    assert PROBES.call("noisy").warnings == ("a warning",)
    assert capfd.readouterr() == ("", "")


def test_an_r_error_keeps_the_worker():
    before = PROBES.call("worker_id").value
    with pytest.raises(rb.RError, match="R's own reason"):
        PROBES.call("fail")
    assert PROBES.call("worker_id").value == before


def test_rpy2_is_not_in_this_process():
    echo(1)
    assert "rpy2" not in sys.modules


def test_calls_from_many_threads_get_their_own_answers():
    with ThreadPoolExecutor(6) as threads:
        assert [answer[0] for answer in threads.map(echo, range(60))] == list(range(60))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_starts_its_own_worker():
    ours = PROBES.call("worker_id").value
    context = multiprocessing.get_context("fork")
    answers = context.SimpleQueue()
    child = context.Process(target=lambda: answers.put(PROBES.call("worker_id").value))
    child.start()
    child.join(120)
    assert child.exitcode == 0
    theirs = answers.get()
    assert theirs != ours
    assert PROBES.call("worker_id").value == ours
    wait_until(lambda: is_gone(int(theirs[0])))


def test_joblib_workers_can_call_r():
    replies = joblib.Parallel(2)(joblib.delayed(PROBES.call)("echo", value=number) for number in range(3))
    assert [reply.value[0] for reply in replies] == [0, 1, 2]


def test_the_first_call_may_come_from_a_thread_inside_an_event_loop():
    code = """
import asyncio
async def cell():
    print((await asyncio.to_thread(probes.call, "echo", value=4)).value[0], probes.call("echo", value=5).value[0])
asyncio.run(cell())
"""
    done = subprocess.run([sys.executable, "-c", PREAMBLE + code], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("4.0 5.0\n", "")


@pytest.mark.parametrize(
    "job",
    [
        "probes.call('spin', marker=marker)",
        "probes.call_each('spin_task', [{'marker': marker}] + [{'marker': marker + '2'}] * 5, shared={}, n_jobs=2)",
        "map_threads(lambda path: probes.call('spin', marker=path), [marker, marker + '2'], 2)",
    ],
)
def test_ctrl_c_stops_r_and_the_next_call_works(job, tmp_path):
    code = f"""
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
marker = {str(tmp_path / "pid")!r}
try:
    {job}
except KeyboardInterrupt:
    print(probes.call("echo", value=7).value[0])
"""
    host, worker = start_spinning(code, tmp_path / "pid")
    host.send_signal(signal.SIGINT)
    wait_until(lambda: is_gone(worker), seconds=10)
    assert host.communicate(timeout=120)[0] == "7.0\n"


def test_a_killed_parent_leaves_no_orphan_and_no_files(tmp_path):
    host, worker = start_spinning(f"probes.call('spin', marker={str(tmp_path / 'pid')!r})", tmp_path / "pid")
    scratch = Path(psutil.Process(worker).cmdline()[-1])
    host.kill()
    host.communicate()
    wait_until(lambda: is_gone(worker), seconds=10)
    assert not scratch.exists()


def test_a_crash_or_a_hang_costs_one_task():
    tasks = [{"number": number} for number in range(8)]
    replies = PROBES.call_each("task", tasks, shared={"crash": 2, "hang": 4, "warn": 6}, n_jobs=2, timeout=3)
    assert "ended with status" in str(replies.pop(2))
    assert "no answer in 3 s" in str(replies.pop(3))
    assert [reply.value[0] for reply in replies] == [0, 2, 6, 10, 12, 14]
    assert [reply.warnings for reply in replies] == [(), (), (), (), ("odd one",), ()]


def test_a_worker_that_died_while_idle_is_replaced():
    worker = int(PROBES.call("worker_id").value[0])
    os.kill(worker, signal.SIGKILL)
    wait_until(lambda: len(list(Path(f"/proc/{worker}/task").glob("*"))) <= 1 and is_gone(worker))
    assert echo(3)[0] == 3
