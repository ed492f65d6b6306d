"""The lock on a run's folder, on a file system without `flock`."""

import errno
import fcntl
import os
import subprocess
import threading
import time
from contextlib import suppress

import psutil
import pytest

from posearena.errors import InputError
from posearena.processes import host
from posearena.training import lock
from posearena.training.folder import RunFolder


@pytest.fixture(autouse=True)
def like_lustre(monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    monkeypatch.setattr(fcntl, "flock", flock)
    for name, seconds in ("BEAT", 0.05), ("PATIENCE", 0.2), ("STALE", 1):
        monkeypatch.setattr(lock, f"{name}_SECONDS", seconds)


def test_another_nodes_lock_holds_while_it_beats_and_no_longer(tmp_path, monkeypatch, capsys):
    folder = RunFolder(tmp_path)
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(lock, "host", lambda: "0" * 8)
        (held := folder.locked()).__enter__()
    time.sleep(1.1)
    with pytest.raises(InputError, match="still training"), folder.locked():
        pass
    (left,) = tmp_path.iterdir()
    held.__exit__(None, None, None)

    left.touch()  # As if it had been killed just now.
    (tmp_path / ".lock").touch()  # What earlier releases leave.
    with folder.locked():
        assert not left.exists() and "Waiting" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == [".lock"]


def test_on_one_machine_a_suspended_job_keeps_its_lock_and_a_dead_one_loses_it(tmp_path, capsys):
    with subprocess.Popen(["sleep", "60"]) as job:
        (left := tmp_path / f".lock-{host()}-{job.pid}-00000000").touch()
        os.utime(left, (0, 0))
        (process := psutil.Process(job.pid)).suspend()
        try:
            while process.status() != psutil.STATUS_STOPPED:
                time.sleep(0.01)
            with pytest.raises(InputError, match="still training"), RunFolder(tmp_path).locked():
                pass
        finally:
            job.kill()
    left.touch()
    with RunFolder(tmp_path).locked():
        assert not left.exists() and not capsys.readouterr().err


def test_jobs_that_start_together_never_overlap(tmp_path):
    start, events = threading.Barrier(4), []

    def job():
        start.wait()
        with suppress(InputError), RunFolder(tmp_path).locked():
            events.append("in")
            time.sleep(0.1)
            events.append("out")

    jobs = [threading.Thread(target=job) for _ in range(4)]
    for step in threading.Thread.start, threading.Thread.join:
        for each in jobs:
            step(each)
    assert events and events == ["in", "out"] * (len(events) // 2)
