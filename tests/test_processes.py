"""Child processes end with the command that started them."""

import subprocess
import sys
import time

import psutil

from posearena.processes import is_running


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def test_killing_compare_ends_its_training(tmp_path, monkeypatch):
    monkeypatch.delenv("FORK_SERVER", raising=False)  # The job is to be a true child.
    small = ["--data.scenes.train=8", "--data.scenes.val=2", "--minutes=30"]
    command = [sys.executable, "-m", "posearena", "compare", "demo", f"--out={tmp_path}", *small]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as job:
        try:
            wait_for((tmp_path / "gpn/run.json").exists)
            children = psutil.Process(job.pid).children(recursive=True)
        finally:
            job.kill()
    try:
        assert children and wait_for(lambda: not any(is_running(c.pid) for c in children), 30)
    finally:
        for child in filter(psutil.Process.is_running, children):
            child.kill()
