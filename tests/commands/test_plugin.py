"""The docs' example of a paradigm outside the package, on the real command line."""

import json
import os
import tomllib
from pathlib import Path

import yaml

from tests.builders import narrow_demo

EXAMPLE = Path(__file__).parents[2] / "examples" / "centre_point"


def install(site):
    """Leave what pip would: the example's entry points, in a folder of metadata."""
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    info = site / f"centre_point-{project['version']}.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {project['name']}\n")
    ((group, points),) = project["entry-points"].items()
    lines = [f"[{group}]", *(f"{name} = {module}" for name, module in points.items())]
    (info / "entry_points.txt").write_text("\n".join(lines))


def test_the_example_is_under_100_lines():
    assert len((EXAMPLE / "centre_point.py").read_text().splitlines()) < 100


def test_a_plugin_goes_through_compare_and_predict(cli, scenes, tmp_path, monkeypatch):
    recipe = yaml.safe_load((EXAMPLE / "recipe.yaml").read_text())
    del recipe["models"]["gpn"]
    recipe["trunk"] = narrow_demo()["trunk"]
    recipe["data"] |= {"input_size": 96, "crop_size": 64, "curve_images": 2}
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    install(tmp_path / "site")
    for folder in EXAMPLE, tmp_path / "site":
        monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)

    out, poses = tmp_path / "out", tmp_path / "poses.json"
    cli("compare", tmp_path / "recipe.yaml", "--data", scenes, "--out", out, "--steps", 150)
    (model,) = json.loads((out / "report.json").read_text())["models"]
    assert model["name"] == "centre-point" and model["metrics"]["ap50"] > 20

    cli("predict", out / "centre-point", scenes, "--out", poses)
    assert json.loads(poses.read_text()) == json.loads(
        (out / "centre-point" / "results.json").read_text()
    )
