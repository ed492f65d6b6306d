"""Telling who has started a job's ranks."""

import subprocess
import sys
import time

import psutil
import pytest

from posearena.distributed.launchers import launcher
from posearena.distributed.ranks import Ranks
from posearena.errors import InputError


@pytest.mark.parametrize(
    ("task", "job_name", "expected"),
    [
        (["bash"], "mine", None),
        (["sh", "-s"], "mine", None),
        (["bash", "-c", "read line"], "interactive", "slurm"),  # srun within salloc
        ([sys.executable, "-c", "input()"], "bash", "slurm"),
        (None, "bash", None),
        (None, "train", "slurm"),
    ],
)
def test_a_shell_that_srun_started_is_no_launcher(task, job_name, expected, monkeypatch):
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    monkeypatch.setenv("SLURM_JOB_NAME", job_name)
    with subprocess.Popen(task or ["cat"], stdin=subprocess.PIPE) as process:
        if task:
            monkeypatch.setenv("SLURM_TASK_PID", str(process.pid))
        while not psutil.Process(process.pid).cmdline():
            time.sleep(0.01)
        assert launcher() == expected
        process.kill()


def test_a_launchers_processes_must_match_the_devices(monkeypatch):
    given = {"TORCHELASTIC_RUN_ID": "x", "WORLD_SIZE": "2", "RANK": "1", "LOCAL_RANK": "1"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match="2 processes were started"):
        Ranks({"accelerator": "cpu"})
