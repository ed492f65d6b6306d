"""Measures one job, pickled on standard input, and writes its figures to a JSON file.

It imports nothing of posearena's until the clock runs. Each run has a new working folder.
"""

import json
import pickle
import re
import resource
import subprocess
import sys
import time
from contextlib import ExitStack, chdir
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from bench.clock import timed


def metered(scratch: Path, *job: Any) -> dict[str, float]:
    """Have a new, small process measure a `process` or a `function` with these arguments."""
    line = [sys.executable, "-m", "bench.wide.meter", scratch / "figures.json"]
    root = Path(__file__).parents[2]
    subprocess.run(line, input=pickle.dumps(job), capture_output=True, cwd=root, check=True)
    return json.loads((scratch / "figures.json").read_text())


def process(line: list[Any]) -> dict[str, float]:
    seconds = _in_new_folder(partial(subprocess.run, line, check=True))
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return {"command": seconds, "memory": peak / 1024}


def function(name: str, pickled: bytes, again: bool) -> dict[str, float]:
    """The first call's time includes its imports. The network's share is of the last call alone."""
    start = time.perf_counter()
    call = partial(resolve_name(name), **pickle.loads(pickled))
    figures, estimators = {}, []
    with ExitStack() as stack:
        if prediction := sys.modules.get("posearena.commands.predict"):
            load = prediction.load_estimator

            def watched(*given: Any, **options: Any) -> Any:
                estimators.append(load(*given, **options))
                estimators[-1].timed = not estimators[-1].runtime.on_cpu
                return estimators[-1]

            stack.enter_context(patch.object(prediction, "load_estimator", watched))
        importing = time.perf_counter() - start
        seconds = _in_new_folder(call)
        figures["cold"] = importing + seconds
        if again:
            figures["warm"] = seconds = _in_new_folder(call)
    if estimators:
        figures["network"] = 100 * estimators[-1].seconds["network"] / seconds
    # Unlike `ru_maxrss`, this peak is not inherited from the parent.
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return figures | {"memory": int(peak) / 1024}


def _in_new_folder(work: Any) -> float:
    with TemporaryDirectory() as folder, chdir(folder):
        return timed(work).seconds


if __name__ == "__main__":
    kind, *job = pickle.load(sys.stdin.buffer)
    measure = {"process": process, "function": function}[kind]
    Path(sys.argv[1]).write_text(json.dumps(measure(*job)))
