"""Compiled code outlives a run, wherever the package is installed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import posearena

LOOP = """
from posearena.compiling import compiled

@compiled
def doubled(number):
    return 2 * number
"""
PROBE = """
from posearena.loop import doubled
print(doubled(21), sum(doubled.dispatcher.stats.cache_hits.values()))
"""


@pytest.fixture
def run(tmp_path):
    """Call a compiled function of a read-only package. Gives its answer and the cache's hits."""
    package = tmp_path / "posearena"
    shutil.copytree(
        Path(posearena.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    (package / "loop.py").write_text(LOOP)
    (package / "__pycache__").touch()  # Permissions would not stop root.
    kept = {k: v for k, v in os.environ.items() if k not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}

    def run():
        environment = kept | {"HOME": str(tmp_path / "home")}
        command = [sys.executable, "-c", PROBE]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    return run


def test_the_second_run_of_a_read_only_package_loads_from_the_cache(run):
    assert [run(), run()] == [["42", "0"], ["42", "1"]]


def test_it_runs_where_the_home_folder_is_read_only_too(run, tmp_path):
    (tmp_path / "home").touch()
    assert run() == ["42", "0"]
