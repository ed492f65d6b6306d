"""When one rank fails, all end, and the first cause is shown once."""

import ctypes
import multiprocessing
import os
import signal
import subprocess
import sys
import time

import pytest

from posearena.distributed import lifeline
from posearena.errors import InputError


def block():
    """As in a collective under NCCL: no error ever comes, and Python handles no signal."""
    while True:
        mutex = ctypes.create_string_buffer(64)
        for _ in range(2):
            ctypes.CDLL(None).pthread_mutex_lock(mutex)


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def kill_beside_a_worker():
    if not os.fork():
        time.sleep(8)
        os._exit(0)
    kill()


def terminate_while_blocked():
    signal.signal(signal.SIGTERM, lambda *_: None)
    signal.raise_signal(signal.SIGTERM)
    block()


def raising(error, after=0):
    def act():
        time.sleep(after)
        raise error

    return act


MISTAKE, ECHO = InputError("a bad picture"), RuntimeError("Connection closed by peer")


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*use of fork")
@pytest.mark.parametrize(
    ("acts", "statuses", "shown"),
    [
        ([kill, block, block], [-9, 1, 1], "posearena: rank 0 died"),
        ([block, block, kill_beside_a_worker], [1, 1, -9], "posearena: rank 2 died"),
        ([raising(ECHO), raising(ECHO), kill], [1, 1, -9], "ChildProcessError: rank 2 died"),
        ([raising(MISTAKE), block, block], [1, 1, 1], "InputError: a bad picture"),
        ([block, raising(MISTAKE), block], [1, 1, 1], "posearena: rank 1: a bad picture"),
        ([raising(MISTAKE, 0.2), *[raising(MISTAKE)] * 2], [1, 1, 1], "InputError: a bad picture"),
        ([raising(ECHO, 0.6), block, raising(KeyError("bug"))], [1, 1, 1], "KeyError: 'bug'"),
        ([terminate_while_blocked, block, block], [143] * 3, "rank 0 was stopped by SIGTERM"),
        ([lambda: time.sleep(0.5), dict, dict], [0, 0, 0], ""),
    ],
)
def test_three_ranks_end_with_the_first_cause(acts, statuses, shown, tmp_path, monkeypatch):
    monkeypatch.setattr(lifeline, "GRACE_SECONDS", 1.5)
    context, log = multiprocessing.get_context("fork"), tmp_path / "log"
    mail, connected = context.SimpleQueue(), context.Barrier(3)

    def work(rank):
        sys.stderr = log.open("a", buffering=1)
        line = lifeline.Lifeline(rank, {})
        line.connect(3, "127.0.0.1", lambda m: [mail.put(m), mail.put(m)] if m else mail.get())
        connected.wait()
        try:
            acts[rank]()
        except Exception as error:
            first = line.fail(error)
            sys.exit(f"{type(first).__name__}: {first}")
        line.close()

    ranks = [context.Process(target=work, args=[rank]) for rank in range(3)]
    try:
        for rank in ranks:
            rank.start()
        deadline = time.monotonic() + 6
        while any(rank.is_alive() for rank in ranks) and time.monotonic() < deadline:
            time.sleep(0.05)
        assert [rank.exitcode for rank in ranks] == statuses
    finally:
        for rank in ranks:
            rank.kill()
    text = log.read_text()
    assert text.count(shown) == 1 and "peer" not in text
    assert "Traceback" in text or len(text.splitlines()) == bool(shown)


# The real command line, but in the given method each rank does as it is told.
SABOTAGED = """
import os, signal, time
from pkgutil import resolve_name
from posearena.cli import main

def sabotage(*_, **__):
    exec({acts}[int(os.environ["LOCAL_RANK"])])

setattr(resolve_name({owner!r}), {method!r}, sabotage)
main()
"""


def sabotaged(target, acts, *arguments):
    """The status and the messages of two ranks, once neither is left."""
    owner, _, method = target.rpartition(".")
    script = SABOTAGED.format(acts=acts, owner=owner, method=method)
    options = "--devices=2", "--trainer.accelerator=cpu"
    command = [sys.executable, "-c", script, *map(str, arguments), *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0) as job:
        try:
            log = job.communicate(timeout=120)[1]  # Each rank holds the pipe until it ends.
        except subprocess.TimeoutExpired:
            os.killpg(job.pid, signal.SIGKILL)
            raise
    return job.returncode, log


def test_fit_shows_a_later_ranks_error_while_the_first_is_stuck(curriculum, data_options, tmp_path):
    acts = ["time.sleep(600)", "raise MemoryError('too many people')"]
    target = "posearena.lightning_modules:GPN.losses"
    status, log = sabotaged(target, acts, "fit", curriculum, *data_options, "--out", tmp_path)
    assert status == 1 and "rank 1 failed" in log
    assert log.count("Traceback") == 1 and log.endswith("MemoryError: too many people\n")


def test_predict_ends_when_its_first_rank_is_killed(tmp_path):
    acts = ["os.kill(os.getpid(), signal.SIGKILL)", "time.sleep(600)"]
    target, out = "posearena.commands.predict.load_estimator", tmp_path / "out.json"
    status, log = sabotaged(target, acts, "predict", "model.ckpt", tmp_path, "--out", out)
    assert status == -signal.SIGKILL and log.count("rank 0 died") == 1 and "Traceback" not in log
