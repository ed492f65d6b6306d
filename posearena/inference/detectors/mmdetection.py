"""An MMDetection model, in a child process: mmcv has no build for the torch that we need."""

import json
import subprocess
import sys
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch

from posearena.errors import InputError, naming
from posearena.inference.detectors.base import Detector, DetectorSettings

_SCRIPT = Path(__file__).with_name("mmdetection_child.py")
_LOG_LINES = 5
_EXIT_SECONDS = 5


class MMDetector(Detector):
    """One child serves every image. It ends with `close`, with this object, or with the program."""

    def __init__(self, settings: DetectorSettings, device: torch.device) -> None:
        super().__init__(settings)
        self.config, self.python = Path(settings.sources[0]), settings.python or sys.executable
        if settings.weights is None:
            raise InputError(f"{self.config}: an MMDetection config needs --detector.weights FILE")
        if not Path(settings.weights).is_file():
            raise InputError(f"{settings.weights}: there is no such checkpoint")
        own = "none" if settings.suppression else "own"
        command = list(map(str, [self.python, _SCRIPT, self.config, settings.weights, device, own]))
        # A file, since a pipe that nobody reads would fill up and block the child.
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self.child: Any = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log
            )
        except OSError as error:
            self._log.close()
            raise InputError(
                f"cannot run the interpreter {self.python}: {error.strerror}"
            ) from None
        self._end = weakref.finalize(self, _end, self.child, self._log)
        classes = self._ask(b"")
        try:
            with naming(Path(settings.weights)):
                self.people = settings.classes_among(dict(enumerate(classes)))
        except InputError:
            self.close()
            raise

    def candidates(self, image: np.ndarray) -> np.ndarray:
        request = json.dumps(image.shape).encode() + b"\n" + image.tobytes()
        rows = np.reshape(self._ask(request), (-1, 6))
        return rows[np.isin(rows[:, 5], self.people), :5]

    def close(self) -> None:
        self._end()

    def _ask(self, request: bytes) -> Any:
        if not self._end.alive:
            raise InputError(f"{self.config}: the detector is closed")
        try:
            with suppress(BrokenPipeError):  # Its reply, or its log, says why it stopped.
                self.child.stdin.write(request)
                self.child.stdin.flush()
            return self._reply()
        except BaseException:
            self.close()  # After an interruption, the next reply would be this request's.
            raise

    def _reply(self) -> Any:
        try:
            reply = json.loads(self.child.stdout.readline())
        except ValueError:
            reply = {"error": self._last_words()}
        if not isinstance(reply, dict):
            return reply
        cause = reply["error"]
        if cause.startswith("ModuleNotFoundError: No module named"):
            cause += ". Name an interpreter that has MMDetection with --detector.python"
        raise InputError(f"{self.config}: MMDetection failed in {self.python}: {cause}")

    def _last_words(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self.child.wait(_EXIT_SECONDS)
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").splitlines()[-_LOG_LINES:]
        return "\n".join([f"it gave no answer, and exit status {self.child.returncode}", *lines])


def _end(child: Any, log: IO[bytes]) -> None:
    child.kill()  # It has nothing to save.
    child.wait()
    for file in child.stdin, child.stdout, log:
        with suppress(BrokenPipeError):
            file.close()
