import os
import subprocess
import sys
import threading

import pytest

from spherenets._support import threads

SAMPLING = """
import numba, pytest, torch
from spherenets._support.threads import thread_count, thread_map
from spherenets.studies.runs.cell import compute

torch.set_num_threads(3)
thread_map(abs, range(4)), compute([])
assert torch.get_num_threads() == 3
assert thread_count() == 1
pytest.raises(ValueError, numba.threading_layer)
"""


def test_a_fresh_process_keeps_the_threads_of_pytorch_and_obeys_a_quota():
    """loky reads LOKY_MAX_CPU_COUNT where it reads the quota."""
    pytest.importorskip("torch")
    environment = os.environ | {"LOKY_MAX_CPU_COUNT": "1", "NUMBA_NUM_THREADS": "8"}
    done = subprocess.run([sys.executable, "-c", SAMPLING], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_numba_can_lower_the_count(at_each_thread_count):
    assert at_each_thread_count(threads.thread_count)[0] == 1


def test_within_one_thread_no_other_works():
    before = threads.thread_count()
    with threads.one_thread():
        assert set(threads.thread_map(lambda _: threading.get_ident(), range(10_000))) == {threading.get_ident()}
        assert threads.thread_count() == 1
    assert threads.thread_count() == before
