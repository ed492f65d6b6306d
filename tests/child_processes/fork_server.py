"""Saves each `python -m posearena` the seconds that importing torch and Lightning takes.

A server imports the libraries once, but nothing of posearena. A new Python hands its arguments,
folder, environment and streams to a fork of the server, and from then on only stands in for it:
signals go to the fork, and the fork's status comes back. So ranks and jobs are served too.
"""

import marshal
import os
import signal
import socket
import sys
from contextlib import suppress

MODULES = ("posearena", "torch.distributed.run")
LIBRARIES = "torch torchvision lightning timm cv2 av numba jsonargparse wandb"
# Python or a library reads these as it starts. A process that changes one is not served.
READ_AT_START = ("OMP_", "CUDA_", "NUMBA_", "HF_", "LC_", "LANG", "HOME", "PYTHON")


def hand_over(address, arguments):
    """Returns only if this process has to do the work itself."""
    if arguments[:1] != ["-m"] or not arguments[1].startswith(MODULES):
        return
    with socket.socket(socket.AF_UNIX) as line:
        line.connect(address)
        socket.send_fds(line, [b"."], [0, 1, 2])
        request = os.getpid(), sys.orig_argv, sys.path, os.getcwd(), dict(os.environ)  # noqa: PTH109
        line.sendall(marshal.dumps(request))
        answers = line.makefile("rb")
        if not (pid := marshal.load(answers)):
            return
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, lambda number, _: os.kill(pid, number))
        status = marshal.load(answers)
    if status < 0:
        with suppress(OSError):  # SIGKILL has no handler.
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    os._exit(status)


def serve(listener):
    """Serve until standard input closes. Returns only in a fork that has a module to run."""
    import select

    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        if "torch" not in sys.modules:  # Tests that start no command never pay for it.
            _preload()
            signal.signal(signal.SIGCHLD, _reap)
        with listener.accept()[0] as line:
            if not os.fork():
                listener.close()
                return _answer(line)
    os.killpg(0, signal.SIGKILL)


def _reap(*_):
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _preload():
    import gc
    from importlib import import_module

    gc.disable()
    for name in LIBRARIES.split():
        import_module(name)
    import_module("numba.core.registry").cpu_target.target_context.refresh()
    gc.freeze()  # Or each fork's collections would copy all that they visit.
    gc.enable()


def _answer(line):
    from threading import Thread

    def read_at_start(variables):
        names = {name for name in variables if name.startswith(READ_AT_START)} - {"PYTHONPATH"}
        return {name: variables[name] for name in names}

    def follow_stand_in():
        with suppress(OSError):
            line.recv(1)
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    streams = socket.recv_fds(line, 1, 3)[1]
    with line.makefile("rb") as file:
        *request, environment = marshal.load(file)
    if read_at_start(environment) != read_at_start(os.environ):
        line.sendall(marshal.dumps(None))
        os._exit(0)
    if not (pid := os.fork()):
        return _become(*request, environment, streams)
    Thread(target=follow_stand_in).start()
    with suppress(OSError):
        line.sendall(marshal.dumps(pid))
        line.sendall(marshal.dumps(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])))
    os._exit(0)


def _become(stand_in, command, path, folder, environment, streams):
    import tempfile

    import numpy as np
    import torch

    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    os.sched_setaffinity(0, os.sched_getaffinity(stand_in))
    sys.orig_argv, sys.argv, sys.path = command, command[2:], [folder, *path]
    tempfile.tempdir = None
    np.random.seed()  # noqa: NPY002
    torch.default_generator.seed()
    return command[2]


def main():
    import atexit
    import runpy

    status = 1

    @atexit.register  # The first runs last.
    def skip_unloading():
        """It would take a second, in which a fork copies all of the server's memory."""
        with suppress(OSError, ValueError):
            sys.stderr.flush()
            sys.stdout.flush()
        os._exit(status)

    module = serve(socket.socket(fileno=int(sys.argv[1])))
    try:
        runpy.run_module(module, run_name="__main__", alter_sys=True)
        status = 0
    except SystemExit as end:
        status = end.code if isinstance(end.code, int) else int(end.code is not None)
        raise


if __name__ == "__main__":
    main()
