import os
import subprocess
import sys
from pathlib import Path

import pytest

# The commands that tests start fail on our own deprecation warnings, as the tests themselves do.
_HOOK = str(Path(__file__).with_name("child_processes"))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [_HOOK, os.environ.get("PYTHONPATH")]))


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a CUDA GPU, and runs under `-m gpu`")
    if config.option.markexpr != "gpu":  # The other tests expect CPU ranks and the CPU's numbers.
        os.environ.setdefault("CUDA_VISIBLE_DEVICES", "")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no GPU")


@pytest.fixture(scope="session")
def samples():
    """The folder of real photographs, annotations and reference scores."""
    folder = os.environ.get("POSEARENA_SAMPLES")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set POSEARENA_SAMPLES to the folder of real sample data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def cli():
    """Run the real command line. With `fails=True`, expect a plain message and no traceback."""

    def run(*arguments, fails=False):
        command = [sys.executable, "-m", "posearena", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert (done.returncode != 0) == fails, done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run
