"""Every format trains and scores from end to end."""

import pytest

import posearena
from posearena.datasets.generate import FORMATS, generate
from posearena.drawing.scenes import Scenes
from posearena.formats import read_split, results_name
from tests.builders import MODELS, NARROW, narrow_demo


@pytest.mark.parametrize(("number", "format"), list(enumerate(FORMATS)), ids=FORMATS)
def test_a_model_trains_predicts_and_is_scored(tmp_path, number, format):
    data = tmp_path / "data"
    generate(
        data, format, Scenes(12, 3, frames=2, size=(128, 96), people=(1, 2), height=(0.8, 0.9))
    )
    model = MODELS[(number + 1) % len(MODELS)]
    steps, batch_size = (40, 4) if model == "mask-rcnn" else (60, 8)  # It learns soonest.
    small = {"input_size": 96, "crop_size": 64, "batch_size": batch_size, "curve_images": 1}
    brief = NARROW | {"budget.steps": steps, "data": small}
    brief |= {"model": narrow_demo()["models"][model]["model"]}
    posearena.fit("demo", tmp_path / "run", data, brief, model)
    results = tmp_path / results_name(read_split(data, "val"))
    posearena.predict(tmp_path / "run", data, results)
    metrics = posearena.evaluate(data, results).metrics
    assert metrics["pckh" if format == "mpii-single" else "ap"] > 5
