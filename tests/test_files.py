"""What a killed writer leaves behind."""

import os
import subprocess
import sys

WRITER = """
import sys, time
from pathlib import Path
from posearena.files import atomic
with atomic(Path(sys.argv[1])) as scratch:
    scratch.write_text("half")
    print(flush=True)
    sys.stdin.read()
"""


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
