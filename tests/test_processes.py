"""What a killed command leaves behind."""

import os
import subprocess
import sys
import time

import psutil

from posearena.processes import is_running

WRITER = """
import sys, time
from pathlib import Path
from posearena.files import atomic
with atomic(Path(sys.argv[1])) as scratch:
    scratch.write_text("half")
    print(flush=True)
    sys.stdin.read()
"""


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def test_a_killed_writers_scratch_goes_with_the_next_write_and_a_live_ones_stays(tmp_path):
    def writer(name):
        command, pipe = [sys.executable, "-c", WRITER, tmp_path / name], subprocess.PIPE
        (job := subprocess.Popen(command, stdin=pipe, stdout=pipe)).stdout.readline()
        return job

    (tmp_path / ".posearena-notes").write_text("mine")
    with writer("live.json") as live, writer("killed.json") as killed:
        killed.kill()
        killed.wait()
        with writer("next.json") as later:
            later.communicate()
        live.communicate()
    assert sorted(os.listdir(tmp_path)) == [".posearena-notes", "live.json", "next.json"]  # noqa: PTH208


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
