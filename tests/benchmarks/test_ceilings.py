"""Targets and decoders are inverses."""

import numpy as np
import pytest

from posearena.benchmarks.ceiling import perfect_poses
from posearena.errors import InputError
from posearena.formats import read_split
from posearena.lightning_modules import GPN, MSPAF, TwoHeaded
from posearena.metrics import score
from posearena.structures import COCO, Annotations, Images
from tests.builders import MODELS, STAR, TINY, people_at, small_module


@pytest.mark.parametrize(("name", "least"), [("gpn", 95), ("mspaf", 90), ("mask-rcnn", 99)])
def test_ceilings_on_real_labels(samples, name, least):
    truth = read_split(samples / "coco", "val")
    poses = perfect_poses(small_module(name, truth.skeleton), truth, 512)
    assert score(truth, poses).metrics["ap"] >= least


@pytest.mark.parametrize("name", MODELS)
def test_a_crowd_of_fifty_comes_back_to_a_hundredth_of_a_pixel(name):
    star = np.array([(0, -20), (20, -6), (-20, -6), (12, 24), (-12, 24)])
    places = np.mgrid[60:1000:98, 60:500:95].reshape(2, -1).T
    joints = places[:, None] + star + np.random.default_rng(0).uniform(-3, 3, (50, 5, 2))
    images = Images(np.array([1]), np.array([""]), np.array([[1000, 500]]))
    truth = Annotations(STAR, images, people_at(joints))
    (poses,) = perfect_poses(small_module(name, STAR), truth, 640)
    errors = np.abs(poses.joints[:, None] - joints).max(axis=(2, 3))
    assert len(poses) == 50 and errors.min(axis=0).max() < 0.01


@pytest.mark.parametrize("name", MODELS)
def test_a_person_with_one_joint_is_kept_and_ranked_low(name):
    joints = np.full((2, 5, 2), np.nan)
    joints[0, 1] = 200, 50
    joints[1] = [(60, 20), (90, 50), (30, 50), (75, 110), (45, 110)]
    images = Images(np.array([1]), np.array([""]), np.array([[256, 128]]))
    truth = Annotations(STAR, images, people_at(joints))
    (poses,) = perfect_poses(small_module(name, STAR), truth, 256)
    assert len(poses) == 2 and poses.scores[0] > 2 * poses.scores[1]
    assert poses.joints[1, 1] == pytest.approx([200, 50], abs=0.01)


def test_each_of_two_decoders_has_the_ceiling_of_its_own_paradigm(scenes):
    truth, both = read_split(scenes, "val"), TwoHeaded(COCO, TINY)
    for name, single in ("paf", MSPAF(COCO, TINY)), ("partition", GPN(COCO, TINY)):
        both.choose_decoder(name)
        ours, theirs = (score(truth, perfect_poses(m, truth, 256)).metrics for m in (both, single))
        assert both.paradigm == single.paradigm
        assert ours["ap"] == theirs["ap"] > 90
    with pytest.raises(InputError, match="no decoder 'paf', only partition"):
        single.choose_decoder("paf")
