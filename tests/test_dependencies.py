import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

WARN = (
    "import warnings; "
    "warnings.warn_explicit('old', DeprecationWarning, 'video.py', 1, 'posearena.formats.video')"
)


def test_a_deprecation_that_our_code_causes_fails_here_and_in_commands():
    with pytest.raises(DeprecationWarning):
        exec(WARN)
    done = subprocess.run([sys.executable, "-c", WARN], capture_output=True, text=True, check=False)
    assert done.returncode and "DeprecationWarning: old" in done.stderr


def test_all_that_users_install_has_both_bounds():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    extras = [v for k, v in project["optional-dependencies"].items() if k not in ("dev", "test")]
    needed = [*project["dependencies"], *(each for extra in extras for each in extra)]
    assert [each for each in needed if ">=" not in each or ",<" not in each] == []


def test_the_small_install_has_the_whole_ones_bounds():
    content = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
    whole = content["project"]["dependencies"] + content["project"]["optional-dependencies"]["onnx"]
    assert set(content["dependency-groups"]["predict"]) < set(whole)
