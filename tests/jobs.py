"""Real processes, started and killed."""

import os
import signal
import subprocess
import sys
import time

import torch
from wandb.proto.wandb_internal_pb2 import Record


def start(*arguments, module="posearena", fresh=True):
    command = [sys.executable, "-m", module, *map(str, arguments)]
    environment = os.environ | ({"FRESH_PYTHON": "1"} if fresh else {})
    return subprocess.Popen(command, start_new_session=True, env=environment)


def kill_once(path, job, how=signal.SIGKILL):
    """Kill the job and its children as soon as `path` exists."""
    deadline = time.monotonic() + 300
    while not path.exists():
        assert job.poll() is None and time.monotonic() < deadline
        time.sleep(0.005)
    os.killpg(job.pid, how)
    return job.wait()


def weights(folder):
    return torch.load(folder / "model.ckpt", weights_only=True)["state_dict"]


def wandb_sessions(folder):
    """The records that each start of the W&B client wrote offline, oldest first."""
    return [
        list(_records(path.read_bytes())) for path in sorted(folder.glob("wandb/*-run-*/*.wandb"))
    ]


def _records(content):
    """The file is a LevelDB log after a 7-byte header: chunks within blocks of 32 KiB."""
    position, parts = 7, b""
    while position + 7 <= len(content):
        if (room := -position % 2**15) in range(1, 7):
            position += room
            continue
        length, kind = (
            int.from_bytes(content[position + 4 : position + 6], "little"),
            content[position + 6],
        )
        parts += content[position + 7 : position + 7 + length]
        position += 7 + length
        if kind in (1, 4) and position <= len(content):  # A whole record, or its last chunk.
            yield Record.FromString(parts)
            parts = b""
