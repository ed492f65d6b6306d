"""A peer's own Python environment, and an object that lives in a process of it."""

import os
import pickle
import subprocess
import sys
import sysconfig
import venv
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from bench.harness import ROOT
from posearena.errors import InputError

FOLDER = ROOT / "runs/bench/peers"
_MATPLOTLIB = [
    "matplotlib==3.11.2", "contourpy==1.4.0", "cycler==0.12.1", "fonttools==4.69.1",
    "kiwisolver==1.5.1", "pyparsing==3.3.4", "python-dateutil==4.0.0",
]  # fmt: skip
# What each peer's timed code imports, beyond the project's packages.
PINS = {
    "mmpose": [
        "mmpose==1.3.2", "mmcv-lite==2.1.0", "mmengine==0.10.7", "addict==2.4.0",
        "json-tricks==3.39.0", "munkres==3.0.0", "setuptools==80.8.0", "six==1.17.0",
        "termcolor==3.4.0", "yapf==0.43.0", *_MATPLOTLIB,
    ],
    "sleap-nn": [
        "sleap-nn==0.3.5", "sleap-io==0.9.5", "antlr4-python3-runtime==4.9.3", "h5py==3.16.0",
        "imageio==2.39.0", "jsonpickle==5.0.0", "lazy-loader==0.6", "loguru==0.8.0",
        "omegaconf==2.4.0", "pandas==3.1.2", "psutil==7.2.2", "pyzmq==27.3.0",
        "rich-click==1.9.9", "seaborn==0.13.2", "simplejson==4.3.0", "skia-python==144.1",
        *_MATPLOTLIB,
    ],
    "ultralytics": [
        "ultralytics==8.4.277", "ultralytics-thop==2.2.7", "ultralytics-platform==0.2.35",
        "onnxslim==0.1.101", "colorama==0.4.6", "nncf==3.5.0", "ninja==1.13.2", "pydot==4.0.1",
        "scikit-learn==1.10.0", "joblib==1.6.0", "cloudpickle==3.1.3", "narwhals==2.31.0",
        "tabulate==0.10.0", *_MATPLOTLIB,
    ],
    "trackers": [
        "trackers==2.6.1", "trackeval==1.3.0", "supervision==0.34.5", "defusedxml==0.7.1",
        "pyDeprecate==0.16.0", "tabulate==0.10.0", *_MATPLOTLIB,
    ],
}  # fmt: skip


def interpreter(peer: str) -> Path:
    """The environment borrows the project's packages, so both sides run one build of torch."""
    home, project = FOLDER / peer, sysconfig.get_path("purelib")
    python, stamp, wanted = (
        home / "bin/python",
        home / "installed",
        "\n".join([project, *PINS[peer]]),
    )
    if stamp.exists() and stamp.read_text() == wanted:
        return python
    print(f"Installing {peer} into {home}", file=sys.stderr, flush=True)
    venv.create(home, clear=True, symlinks=True)
    packages = sysconfig.get_path("purelib", "venv", {"base": str(home)})
    Path(packages, "project.pth").write_text(f"{project}\n")
    # sleap-nn declares no Python beyond 3.13, but the code that is timed runs on later ones.
    command = [python, "-m", "pip", "install", "--no-deps", "--ignore-requires-python", *PINS[peer]]
    if (done := subprocess.run(command, capture_output=True, text=True, check=False)).returncode:
        raise InputError(f"pip could not install {peer}:\n{done.stderr}")
    stamp.write_text(wanted)
    return python


@contextmanager
def remote(python: Path, factory: str, *arguments: Any) -> Iterator[Callable[..., Any]]:
    """Build `module:Class` under another interpreter, and yield `call(method, *arguments)`."""
    command, pipe = [python, "-m", __name__], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd=ROOT) as child:

        def call(name: str, *arguments: Any) -> Any:
            pickle.dump((name, arguments), child.stdin)
            child.stdin.flush()
            try:
                return pickle.load(child.stdout)
            except EOFError:
                raise InputError(f"the peer's {name} failed, as it says above") from None

        call(factory, *arguments)
        yield call


def _serve() -> None:
    # Whatever a peer prints must stay out of the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    requests = sys.stdin.buffer
    factory, arguments = pickle.load(requests)
    module, name = factory.split(":")
    served, reply = getattr(import_module(module), name)(*arguments), None
    while True:
        pickle.dump(reply, replies)
        replies.flush()
        if not requests.peek(1):
            return
        name, arguments = pickle.load(requests)
        reply = getattr(served, name)(*arguments)


if __name__ == "__main__":
    _serve()
