"""Ending all of a job's ranks when one fails, and showing the first cause.

NCCL never tells a rank that its peer is gone, and gloo tells it with an error that hides the cause.
So each rank keeps a connection to the first one, which a thread watches. The system closes it
however a rank dies. A rank that raises sends its error first.
"""

import atexit
import multiprocessing
import os
import select
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from subprocess import Popen, TimeoutExpired
from typing import Any, NamedTuple, NoReturn

import msgspec

from posearena.errors import InputError
from posearena.processes import ending
from posearena.progress import say

POLL_SECONDS = 0.1
SETTLE_SECONDS = 0.3  # For news of a death to catch up with the errors that it causes.
GRACE_SECONDS = 3  # For the first rank to raise the cause itself, and later to exit.
CONNECT_SECONDS = 60
_SHOW_CURSOR = "\x1b[?25h"


class Cause(NamedTuple):
    """Why a job ends. `kind` is `mistake`, `crash`, `death`, or the name of a signal."""

    rank: int
    kind: str
    text: str

    @classmethod
    def of(cls, rank: int, error: BaseException) -> "Cause":
        if isinstance(error, InputError | OSError):
            return cls(rank, "mistake", f"rank {rank}: {error}")
        lines = "".join(traceback.format_exception(error)).rstrip()
        return cls(rank, "crash", f"rank {rank} failed:\n{lines}")

    @property
    def precedence(self) -> tuple[int, int]:
        """Among causes that come together. A death brings signals and errors, a signal errors."""
        if self.kind.startswith("SIG"):
            return 1, self.rank
        return (0 if self.kind == "death" else 2), 0

    @property
    def status(self) -> int:
        return 128 + signal.Signals[self.kind] if self.kind.startswith("SIG") else 1


class Lifeline:
    """One rank's end of it. It watches from the start, as `children` may die before they connect.

    Args:
        children: The ranks that this one has started.
    """

    def __init__(self, rank: int, children: Mapping[int, Popen[Any]]) -> None:
        self._rank, self._children = rank, children
        self._peers: dict[socket.socket, int] = {}
        self._heard: dict[socket.socket, Cause | None] = {}  # Each rank has one last word.
        self._own: Cause | None = None
        self._first: Cause | None = None
        self._raised, self._decided, self._closed = (threading.Event() for _ in range(3))
        # Python runs no signal handler during a collective, but it does write to this socket.
        self._signals, self._wakeup = socket.socketpair()
        self._wakeup.setblocking(False)
        self._old_wakeup = _set_wakeup(self._wakeup.fileno())
        if hasattr(os, "register_at_fork"):  # A loader's worker would keep a dead rank's line open.
            os.register_at_fork(after_in_child=self._let_go)
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    def connect(self, count: int, address: str, broadcast: Callable[[Any], Any]) -> None:
        """Every one of `count` ranks calls this. `address` is the first one's."""
        if self._rank:
            port, token = broadcast(None)
            line = socket.create_connection((address, port), CONNECT_SECONDS)
            _send(line, [token, self._rank])
            peers = {line: 0}
        else:
            peers = _accept(count - 1, address, broadcast)
        for line in peers:
            _keep_alive(line)
        self._peers = peers

    def close(self) -> None:
        """This rank has finished, so its end is no failure."""
        self._closed.set()
        self._watcher.join()
        self._tell(None)
        self._let_go()

    def fail(self, error: BaseException) -> BaseException:
        """End the other ranks, and return what to raise for the first cause.

        On any rank but the first, the process ends here.
        """
        if self._raised.is_set():
            return error
        self._own = own = Cause.of(self._rank, error)
        self._raised.set()
        self._decided.wait()
        self._let_go()
        first = self._first or own
        if first.kind.startswith("SIG") and not first.rank:
            return KeyboardInterrupt() if first.kind == "SIGINT" else SystemExit(first.status)
        if not first.rank or first == Cause.of(first.rank, error):  # Most mistakes are everyone's.
            return error
        return (InputError if first.kind == "mistake" else ChildProcessError)(first.text)

    def _watch(self) -> None:
        while not (causes := self._news()):
            if self._closed.is_set():
                return
        deadline = time.monotonic() + SETTLE_SECONDS
        while time.monotonic() < deadline and not self._rank:
            causes += self._news()
        self._first = first = min(causes, key=lambda cause: cause.precedence)
        if self._rank:
            self._follow(first)
        self._tell(first)
        exiting = threading.Event()
        atexit.register(exiting.set)
        self._decided.set()
        if self._raised.wait(GRACE_SECONDS):
            exiting.wait()
            time.sleep(GRACE_SECONDS)  # NCCL's clean-up may wait for the ranks that are gone.
            _exit(first.status)
        _exit(first.status, first.text)

    def _follow(self, cause: Cause) -> NoReturn:
        """End a later rank. It speaks only where the first one cannot."""
        if self._peers and not self._heard:
            self._tell(cause)
            # To go before the answer would fail the others, whose errors might arrive first.
            select.select(list(self._peers), [], [], GRACE_SECONDS)
            self._news()
        if not (answer := next(iter(self._heard.values()), None)):
            _exit(cause.status, cause.text)
        is_heir = (self._rank, answer.rank, answer.kind) == (1, 0, "death")
        _exit(answer.status, answer.text if is_heir else "")

    def _news(self) -> list[Cause]:
        """What has gone wrong since the last call, if anything does in a moment."""
        causes, lines = [], [self._signals, *self._peers.keys() - self._heard]
        for line in select.select(lines, [], [], POLL_SECONDS)[0]:
            if line is self._signals:
                numbers = line.recv(64)
                causes += [
                    Cause(self._rank, each.name, f"rank {self._rank} was stopped by {each.name}")
                    for each in (signal.SIGTERM, signal.SIGINT)
                    if each in numbers
                ]
                continue
            try:
                cause = _receive(line, Cause | None)
            except (OSError, msgspec.DecodeError):
                cause = self._death(self._peers[line])
            self._heard[line] = cause
            causes += [cause] if cause else []
        if not self._peers:
            causes += [self._death(n) for n, c in self._children.items() if c.poll() is not None]
        return [*causes, self._own] if self._own else causes

    def _death(self, rank: int) -> Cause:
        how = "died, or its node cannot be reached"
        with suppress(KeyError, TimeoutExpired):
            how = ending(self._children[rank].wait(1))
        return Cause(rank, "death", f"rank {rank} {how}")

    def _tell(self, cause: Cause | None) -> None:
        for line in self._peers:
            with suppress(OSError):
                _send(line, cause)

    def _let_go(self) -> None:
        if self._wakeup.fileno() >= 0:
            _set_wakeup(self._old_wakeup)
        for line in self._signals, self._wakeup, *self._peers:
            line.close()


def _accept(count: int, address: str, broadcast: Callable[[Any], Any]) -> dict[socket.socket, int]:
    """The lines of `count` other ranks. The port is open only until they have all called."""
    peers: dict[socket.socket, int] = {}
    token = os.urandom(16).hex()
    if address in ("127.0.0.1", "localhost"):
        server = socket.create_server((address, 0), backlog=count)
    else:  # A node's own name may stand for another address than the others reach it at.
        both = socket.has_dualstack_ipv6()
        family = socket.AF_INET6 if both else socket.AF_INET
        server = socket.create_server(("", 0), family=family, backlog=count, dualstack_ipv6=both)
    with server:
        server.settimeout(CONNECT_SECONDS)
        broadcast((server.getsockname()[1], token))
        while len(peers) < count:
            line = server.accept()[0]
            line.settimeout(CONNECT_SECONDS)
            with suppress(OSError, msgspec.DecodeError):
                if (greeting := _receive(line, tuple[str, int]))[0] == token:
                    peers[line] = greeting[1]
                    continue
            line.close()
    return peers


def _keep_alive(line: socket.socket) -> None:
    """A node that loses power closes nothing. Have the system find that out within a minute."""
    line.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in ("TCP_KEEPIDLE", 10), ("TCP_KEEPINTVL", 10), ("TCP_KEEPCNT", 5):
        if hasattr(socket, name):
            line.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


def _send(line: socket.socket, message: Any) -> None:
    line.sendall(msgspec.json.encode(message) + b"\n")


def _receive(line: socket.socket, kind: Any) -> Any:
    with line.makefile("rb", buffering=0) as stream:
        return msgspec.json.decode(stream.readline(2**20), type=kind)


def _set_wakeup(descriptor: int) -> int:
    """Returns the earlier one. Only the main thread has signals."""
    is_main = threading.current_thread() is threading.main_thread()
    return signal.set_wakeup_fd(descriptor) if is_main else -1


def _exit(status: int, message: str = "") -> NoReturn:
    """End the process, whatever its main thread is blocked in. Files are written atomically."""
    try:
        for worker in multiprocessing.active_children():
            worker.kill()
        if message:  # A progress bar may have hidden the cursor, and holds the line.
            say(f"{_SHOW_CURSOR}\n" * sys.stderr.isatty() + f"posearena: {message}")
    finally:
        os._exit(status)
