import subprocess
import sys

import pytest

from posearena.cli import COMMANDS

SLOW = {"torch", "numba", "scipy", "jsonargparse", "av"}


@pytest.mark.parametrize("command", ["", *COMMANDS, "track fit", "data generate"])
def test_help_imports_nothing_slow(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "posearena", *command.split(), "--help"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.stdout.startswith("usage: posearena")
    assert "argparse" in imported and not imported & SLOW
