import os

import pytest
import yaml
from filelock import FileLock

from posearena.datasets.generate import generate
from posearena.drawing.scenes import Scenes
from posearena.training.recipes import SHIPPED


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """A small generated dataset in the COCO layout."""
    folder = tmp_path_factory.mktemp("scenes")
    generate(folder, "coco", Scenes(train=200, val=11, people=(1, 2), height=(0.7, 0.9)))
    return folder


@pytest.fixture(scope="session")
def quick_recipe(tmp_path_factory):
    """The demo's three models, with just enough training to find people."""
    recipe = yaml.safe_load((SHIPPED / "demo.yaml").read_text())
    recipe["budget"] = {"steps": 150}
    recipe["data"] |= {"input_size": 96, "crop_size": 64, "curve_images": 4}
    path = tmp_path_factory.mktemp("recipes") / "quick.yaml"
    path.write_text(yaml.safe_dump(recipe, sort_keys=False))
    return path


@pytest.fixture(scope="session")
def compared(cli, quick_recipe, scenes, tmp_path_factory):
    """The output folder of a real `compare`."""
    # It takes over a minute, so pytest's processes share one, in their common folder.
    base = tmp_path_factory.getbasetemp()
    out = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "compared"
    with FileLock(out.with_suffix(".lock")):
        if not (out / "report.json").exists():
            cli("compare", quick_recipe, "--data", scenes, "--out", out)
    return out
