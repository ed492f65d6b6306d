import pytest

from posearena.datasets.generate import FORMATS, generate
from posearena.drawing.scenes import Scenes


@pytest.fixture(scope="session")
def datasets(tmp_path_factory):
    """A small generated dataset in each format."""
    root = tmp_path_factory.mktemp("datasets")
    for format in FORMATS:
        val, frames = (3, 5) if format.startswith("posetrack") else (12, 1)
        scenes = Scenes(train=1, val=val, frames=frames, size=(160, 120), people=(2, 4))
        generate(root / format, format, scenes)
    return root


@pytest.fixture(scope="session")
def real(samples):
    """Real COCO labels, and three real models' results, best first."""
    folder = samples / "coco/results"
    return folder / "sample250_truth.json", sorted(folder.glob("sample250_model_*.json"))
