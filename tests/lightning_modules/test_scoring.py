"""`PoseScore` gives what `score` gives."""

from dataclasses import replace

import pytest

from posearena.formats import read_split
from posearena.lightning_modules import PoseScore
from posearena.metrics import score
from tests.staging import flawed


@pytest.mark.parametrize("protocol", [None, "coco", "boxes"])
def test_images_in_any_order_score_as_all_at_once(every_format, protocol):
    truth = read_split(every_format / "posetrack18", "val")
    poses, metric = flawed(truth, 0, 2), PoseScore(truth, protocol)
    if protocol == "boxes":
        poses = [replace(found, boxes=found.scored_boxes[:, :4] + 1) for found in poses]
    poses[0], poses[1] = poses[0][:0], poses[1][:0]
    for row in [*reversed(range(1, len(truth))), 2]:  # The first is never given, the third twice.
        metric.update([row], [poses[row]])
    expected = score(truth, poses, protocol).metrics
    assert {name: value.item() for name, value in metric.compute().items()} == pytest.approx(
        expected, nan_ok=True
    )
    assert ("mota" in expected) == (protocol != "boxes") and expected["ap"] > 5
