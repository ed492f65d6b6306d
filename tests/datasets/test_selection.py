import numpy as np

from posearena.datasets.selection import appearance, diverse_and_uncertain, uncertainty
from posearena.structures import Poses

NONE = np.zeros((0, 8))


def poses(*scores, joint_score=1.0):
    shape = len(scores), 3
    return Poses(np.zeros((*shape, 2)), np.full(shape, joint_score), np.array(scores))


def scenes(count=5, length=10):
    """Runs of near copies."""
    rng = np.random.default_rng(0)
    return rng.normal(size=(count, 8)).repeat(length, 0) + rng.normal(0, 0.01, (count * length, 8))


def test_poses_near_the_threshold_and_weak_joints_are_uncertain():
    assert uncertainty(poses(), 0.4) == uncertainty(poses(0.95, 0.9, 0.05), 0.4) == 0
    assert uncertainty(poses(0.4), 0.4) == 1 > uncertainty(poses(0.3), 0.4) > 0
    assert uncertainty(poses(0.9, joint_score=0.25), 0.4) == 0.75


def test_each_scene_gives_its_most_uncertain_frame_before_any_gives_a_second():
    uncertainties = np.tile(np.arange(10) == 6, 5) * np.arange(1, 6).repeat(10) + 0.1
    rows = diverse_and_uncertain(scenes(), uncertainties, 5, NONE)
    assert rows[0] == 46 and sorted(rows) == [6, 16, 26, 36, 46]


def test_a_model_that_finds_nobody_gets_a_frame_of_each_scene_that_has_no_labels():
    looks = scenes()
    rows = diverse_and_uncertain(looks, np.zeros(50), 3, looks[[0, 35]])
    assert sorted(rows // 10) == [1, 2, 4]


def test_no_frame_is_taken_twice_or_if_it_is_labelled():
    looks = scenes(4, 1).repeat(2, 0)
    assert sorted(diverse_and_uncertain(looks, np.ones(8), 99, looks[:1]) // 2) == [1, 2, 3]


def test_the_lighting_changes_an_appearance_less_than_the_content():
    one, other = np.random.default_rng(0).integers(0, 120, (2, 12, 16, 3), np.uint8).repeat(8, 1)
    brighter = np.linalg.norm(appearance(one) - appearance(2 * one + 9))
    assert brighter < 0.1 * np.linalg.norm(appearance(one) - appearance(other))
