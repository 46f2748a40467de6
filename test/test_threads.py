"""The `threads` setting, and the threads behind it."""

import multiprocessing
import subprocess
import sys
import threading

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_info

from pc_perception import Pipeline
from pc_perception.workers import run_on_threads, share


def library_threads():
    blas = [each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"]
    return torch.get_num_threads(), *blas


@pytest.mark.parametrize("threads", [1, 3])
def test_so_many_threads_work_and_no_library_adds_its_own(threads):
    before, all_at_work = library_threads(), threading.Barrier(threads)

    def observe(number):
        if number < threads:
            all_at_work.wait(30)
        return threading.get_ident(), max(library_threads())

    (seen,) = run_on_threads(threads, lambda: share(observe, range(9)))
    assert len({thread for thread, _ in seen}) == threads
    assert {most for _, most in seen} == {1}
    assert library_threads() == before


def test_shared_work_keeps_its_order_at_any_depth_and_passes_errors_on():
    def table():
        return share(lambda row: share(lambda column: row * column, range(5)), range(7))

    assert run_on_threads(3, table, table) == [np.outer(range(7), range(5)).tolist()] * 2
    with pytest.raises(ZeroDivisionError):
        run_on_threads(3, lambda: share(lambda number: 1 / (number - 5), range(9)))


def test_the_result_does_not_depend_on_the_threads(scan):
    alone, together = (Pipeline.load("lidar", threads=count)(scan) for count in (1, 4))
    np.testing.assert_equal(alone.arrays(), together.arrays())


def test_the_threads_end_with_the_thread_that_they_work_for():
    helpers = []
    caller = threading.Thread(
        target=lambda: helpers.extend(run_on_threads(2, threading.current_thread))
    )
    caller.start()
    caller.join()
    helpers[0].join(30)
    assert not helpers[0].is_alive()


def test_a_forked_process_gets_threads_of_its_own():
    run_on_threads(2, int, int)
    child = multiprocessing.get_context("fork").Process(target=run_on_threads, args=(2, int))
    child.start()
    child.join(30)
    child.kill()
    assert child.exitcode == 0


def test_ctrl_c_ends_the_work_and_a_call_may_outlive_the_main_thread():
    code = """
import os, signal, threading, time
from pc_perception.workers import run_on_threads, share

# A shell's background jobs start with it ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)

def late():
    threading.main_thread().join()
    time.sleep(0.2)
    print(run_on_threads(2, lambda: share(abs, [-1, -2])))

threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    run_on_threads(2, lambda: share(time.sleep, [0.1] * 10_000))
except KeyboardInterrupt:
    threading.Thread(target=late).start()
"""
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True, timeout=60) == "[[1, 2]]\n"
    )
