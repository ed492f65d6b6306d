import numpy as np
import pytest

from posearena.formats import read_annotations
from posearena.metrics.threshold import best_threshold, operating_threshold
from posearena.structures import Poses
from tests.formats.animals import labels
from tests.formats.coco_files import save


@pytest.mark.parametrize("protocol", ["coco", "boxes"])
@pytest.mark.parametrize(("real", "false"), [(0.9, 0.5), (0.12, 0.02)])
def test_it_lies_midway_between_real_poses_and_false_ones(tmp_path, protocol, real, false):
    truth, found = read_annotations(save(tmp_path / "t.json", labels())), []
    for row in range(len(truth)):
        true = truth.people_in(row).as_poses()
        parts = [(0, real), (0, false), (2000, false / 2)]  # The second are duplicates.
        found.append(
            Poses.concatenate(
                [
                    Poses(true.joints + by, true.joint_scores, true.scores * score, true.boxes + by)
                    for by, score in parts
                ]
            )
        )
    assert operating_threshold(truth, found, protocol) == pytest.approx(
        (real + false) / 2, abs=0.002
    )


def test_it_holds_on_other_samples_of_the_same_scores():
    rng = np.random.default_rng(0)

    def draw(count):
        return rng.beta(6, 3, count), rng.beta(2, 9, 4 * count)

    real, false = draw(20_000)

    def f1(threshold):
        hits = (real >= threshold).sum()
        return 2 * hits / (hits + (false >= threshold).sum() + len(real))

    assert f1(best_threshold(*draw(400), 400)) > max(map(f1, np.linspace(0, 1, 101))) - 0.01


def test_with_nothing_found_there_is_none():
    assert best_threshold(np.zeros(0), np.array([0.4]), 3) is None
