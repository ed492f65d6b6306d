import pytest
import yaml

from posearena.datasets.generate import generate
from posearena.drawing.scenes import Scenes


@pytest.fixture(scope="session")
def datasets(tmp_path_factory):
    """Generated scenes in the curriculum's three formats, by dataset name."""
    root = tmp_path_factory.mktemp("datasets")
    formats = {"coco": "coco", "mpii": "mpii", "posetrack": "posetrack18"}
    for seed, (name, format) in enumerate(formats.items()):
        scenes = Scenes(train=23, val=19, size=(128, 96), people=(2, 3), seed=seed)
        generate(root / name, format, scenes)
    return {name: root / name for name in formats}


@pytest.fixture(scope="session")
def data_options(datasets):
    return [f"--data={name}={folder}" for name, folder in datasets.items()]


@pytest.fixture(scope="session")
def curriculum(tmp_path_factory):
    """A recipe with every kind of stage setting, on the smallest of networks."""
    recipe = {
        "model": {"class_path": "posearena.lightning_modules.GPN"},
        "trunk": {"name": "test_resnet", "width": 16, "pretrained": False},
        "data": {"input_size": 96, "crop_size": 64, "batch_size": 6, "curve_images": 2},
        "trainer": {"accelerator": "cpu", "precision": "32-true"},
        "stages": [
            {"name": "coco", "datasets": {"coco": 1}, "budget": {"steps": 10}, "easy_first": True},
            {
                "name": "video",
                "relabel": {"dataset": "mpii", "joints": ["nose"], "min_score": 0, "min_oks": 0},
                "datasets": {"posetrack": 2, "mpii": 1},
                "budget": {"steps": 30},
                "optimizer": {"learning_rate": 0.001},
                "frozen": ["trunk.body"],
            },
        ],
    }
    path = tmp_path_factory.mktemp("recipes") / "curriculum.yaml"
    path.write_text(yaml.safe_dump(recipe, sort_keys=False))
    return path


@pytest.fixture(autouse=True)
def offline_wandb(monkeypatch, tmp_path):
    """No test may reach a W&B server."""
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.delenv("WANDB_SERVICE", raising=False)  # Each job starts a client of its own.
    for name in "CACHE", "CONFIG", "DATA":
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / "wandb-home"))
