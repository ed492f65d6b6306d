"""Other work on the machine is seen, and torch's threads then stop spinning."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
import torch

from posearena.training.load import CpuMeter, sharing_cores

pytestmark = pytest.mark.skipif(
    not Path("/proc/self/schedstat").exists(), reason="needs Linux's scheduler statistics"
)


@pytest.fixture
def rival():
    """A busy process on the one core that this thread, and those that it starts, keep to."""
    cores = os.sched_getaffinity(0)
    with ExitStack() as stack:
        stack.callback(os.sched_setaffinity, 0, cores)
        os.sched_setaffinity(0, [min(cores)])
        busy = stack.enter_context(subprocess.Popen([sys.executable, "-S", "-c", "while 1: 0"]))
        stack.callback(busy.kill)
        yield


def work(seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        pass


def test_the_share_is_processor_time_over_wall_time(rival):
    meter, wall, processor = CpuMeter(), time.perf_counter(), time.process_time()
    work(0.5)
    expected = (time.process_time() - processor) / (time.perf_counter() - wall)
    assert meter.share() == pytest.approx(expected, abs=0.1) and expected < 0.7


def test_sleep_is_lost_time_to_a_process_that_should_never_sleep():
    meter, wall, processor = CpuMeter(least=1), time.perf_counter(), time.process_time()
    work(0.1)
    time.sleep(0.2)
    expected = (time.process_time() - processor) / (time.perf_counter() - wall)
    assert meter.share() == pytest.approx(expected, abs=0.1)


def test_beside_a_busy_process_threads_sleep_between_operators(request):
    request.addfinalizer(lambda threads=torch.get_num_threads(): torch.set_num_threads(threads))
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    values = torch.zeros(2**17)

    def seconds_spinning():
        """The processor time of ten small operators, with a pause after each."""
        start = time.process_time()
        for _ in range(10):
            values.add_(1)
            time.sleep(0.02)
        return time.process_time() - start

    if (spinning := seconds_spinning()) < 0.02:
        pytest.skip("this OpenMP does not spin")
    request.getfixturevalue("rival")
    with sharing_cores():
        work(0.8)
        assert seconds_spinning() < spinning / 3
