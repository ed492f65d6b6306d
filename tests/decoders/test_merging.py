"""Several views' poses as one set."""

import numpy as np
import pytest

from posearena.decoders.merging import merge_poses
from posearena.structures import COCO, Poses, Skeleton


def crowd(seed, people=12):
    rng = np.random.default_rng(seed)
    joints = rng.uniform(0, 100, (people, 17, 2)) + rng.uniform(0, 200, (people, 1, 2))
    joints[rng.random((people, 17)) < 0.1] = np.nan
    scores = rng.uniform(0.1, 1, (people, 17)) * ~np.isnan(joints[..., 0])
    return Poses(joints, scores, np.sort(rng.uniform(0.1, 1, people))[::-1])


@pytest.mark.parametrize("seed", range(5))
def test_views_that_agree_change_nothing_in_whatever_order_they_list_people(seed):
    poses, shuffled = crowd(seed), np.random.default_rng(seed).permutation
    merged = merge_poses([poses[shuffled(len(poses))] for _ in range(3)], COCO, near=1)
    for name in "joints", "joint_scores", "scores":
        np.testing.assert_allclose(getattr(merged, name), getattr(poses, name))


def test_a_person_whom_one_view_misses_keeps_their_place_at_half_the_score():
    poses = crowd(0, 2)
    merged = merge_poses([poses[:1], poses], COCO, near=1)
    np.testing.assert_allclose(merged.joints, poses.joints)
    assert merged.scores == pytest.approx(poses.scores * [1, 0.5])
    assert not len(merge_poses([poses[:0], poses[:0]], COCO, near=1))


def test_joints_are_weighted_by_score_and_one_on_another_limb_is_left_out():
    joints = np.random.default_rng(0).uniform(0, 200, (1, 17, 2))
    moves = np.array([[2.0, 0]] * 16 + [[150, 0]])
    one, other = (
        Poses(points, np.full((1, 17), score), np.ones(1))
        for points, score in ((joints, 0.25), (joints + moves, 0.75))
    )
    (moved,) = merge_poses([one, other], COCO, near=1).joints - joints
    assert moved[:, 0] == pytest.approx([1.5] * 16 + [150], abs=1e-4)


@pytest.mark.parametrize("body", [[(50.0, 50)], [(0.0, 50), (150, 50)]], ids=["point", "fish"])
def test_a_body_with_no_area_is_still_one_body(body):
    skeleton, joints = Skeleton.from_names(["head", "tail"][: len(body)]), np.array([body])
    views = [Poses(joints + slip, np.ones((1, len(body))), np.ones(1)) for slip in (-1, 1)]
    merged = merge_poses(views, skeleton, near=4)
    assert merged.scores.tolist() == [1] and merged.joints == pytest.approx(joints)
