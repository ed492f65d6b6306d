"""A model's outputs call the joints what its labels did, as the user's own scripts expect."""

import json

import numpy as np
import pandas as pd
import sleap_io

import posearena
from posearena.datasets.generate import generate
from posearena.drawing.scenes import Scenes
from posearena.structures import Poses

BRIEF = {"budget.steps": 2, "data.input_size": 64, "data.crop_size": 64, "data.batch_size": 2}


def test_a_trained_model_writes_the_names_of_its_labels(tmp_path):
    generate(data := tmp_path / "data", "coco", Scenes(train=4, val=1))
    for path in data.glob("annotations/*.json"):
        content = json.loads(path.read_text())
        names = [name.title().replace("_", "") for name in content["categories"][0]["keypoints"]]
        content["categories"][0]["keypoints"] = names
        path.write_text(json.dumps(content))
    posearena.fit("demo", run := tmp_path / "run", data, BRIEF, "gpn", score=False)
    for name, format in ("a.slp", None), ("b.csv", "dlc"):
        posearena.predict(run, data / "val", tmp_path / name, format=format, min_score=0)
    assert sleap_io.load_slp(str(tmp_path / "a.slp")).skeleton.node_names == names
    table = pd.read_csv(tmp_path / "b.csv", header=[0, 1, 2, 3], index_col=0)
    assert table.columns.unique("bodyparts").tolist() == names
    estimator = posearena.load_estimator(run)
    pose = Poses.of_boxes(np.ones((1, 5)), len(names))
    assert posearena.to_table(pose, estimator.skeleton)["joint"].tolist() == names
