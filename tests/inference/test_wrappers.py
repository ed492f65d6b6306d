"""Mirrored and multi-scale testing, a detector and a refiner, around any estimator."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch

from posearena.datamodules.crops import warp_sample
from posearena.errors import InputError
from posearena.formats.regions import around, views
from posearena.inference import Detection, Estimator, Testing
from posearena.inference.inputs import Request
from posearena.inference.wrappers import Refined, Wrapper, tested
from posearena.inference.wrappers.refined import refinable, refined
from posearena.lightning_modules import TwoStage
from posearena.networks.trunks import Trunk
from posearena.structures import Annotations, Images, Poses, Skeleton
from posearena.structures.geometry import Affine
from posearena.structures.maps import Maps
from posearena.tracking.boxes import supported
from tests.builders import STAR, people_at, small_module

# In the mirror, the fields between the hips and from them to the middle run the other way.
BODY = Skeleton.from_names(
    ["right_hip", "middle", "left_hip", "left_knee", "right_knee"],
    [("middle", "left_hip"), ("middle", "right_hip"), ("left_hip", "right_hip")]
    + [(f"{side}_hip", f"{side}_knee") for side in ("left", "right")],
)
POSE = np.array([(0, 30), (21, 0), (40, 33), (47, 70), (-8, 66)])
JOINTS = np.stack([POSE, POSE * (-1, 1)]) + np.array([[(30.3, 20.6)], [(165.2, 35.9)]])
LIGHTS = np.array([(20.0, 20), (170, 30), (40, 100)])


def lit_picture():
    """Each channel has one light. Its 203 by 131 pixels get padded at every scale."""
    rows, columns = np.indices((131, 203))
    squares = (columns[..., None] - LIGHTS[:, 0]) ** 2 + (rows[..., None] - LIGHTS[:, 1]) ** 2
    return (255 * np.exp(-squares / 50)).astype(np.uint8)


def as_seen(image):
    """How the lit picture was warped, told from its lights alone, and `JOINTS` as named there."""
    brightness = (image.astype(float) - 130).clip(0)  # Above the padding.
    places = np.indices(image.shape[:2])[::-1]
    lights = np.einsum("ahw,hwc->ca", places, brightness) / brightness.sum((0, 1))[:, None]
    warp = Affine(np.linalg.solve(np.insert(LIGHTS, 2, 1, axis=1), lights).T)
    return warp, JOINTS[:, BODY.mirror] if np.linalg.det(warp.matrix[:, :2]) < 0 else JOINTS


class Oracle(torch.nn.Module):
    """A perfect network."""

    stride = 4

    def __init__(self, module):
        super().__init__()
        self.module = module

    def forward(self, images):
        (image,) = images.numpy()
        warp, joints = as_seen(image)
        crop = warp_sample(image, people_at(joints), [], warp, image.shape[1::-1])
        return [Maps(*(maps[None] for maps in self.module.perfect_output(crop)))]


@pytest.mark.parametrize("name", ["gpn", "mspaf"])
@pytest.mark.parametrize("scales", [(1,), (1.5,), (0.7, 1, 1.3)])
def test_a_perfect_networks_views_agree(name, scales):
    module = small_module(name, BODY)
    estimator = replace(module.estimator(224, "32"), network=Oracle(module))
    ((poses, candidates, _),) = tested(estimator, Testing(scales)).stream([lit_picture()])

    assert poses.joints[poses.joints[:, 1, 0].argsort()] == pytest.approx(JOINTS, abs=0.6)
    assert poses.joint_scores.min() > 0.8
    owners = (candidates.points[:, 0] > 100).astype(int)
    if name == "gpn":
        assert candidates.votes == pytest.approx(JOINTS.mean(axis=1)[owners], abs=0.3)
    else:
        plain = next(estimator.stream([lit_picture()])).candidates
        within = np.equal(*owners[candidates.links].T)
        assert within.sum() == (plain.link_scores > 0.9).sum()
        assert candidates.link_scores[within].min() > 0.7


@pytest.mark.parametrize("name", ["gpn", "mspaf"])
def test_scales_are_averaged_on_the_grid_of_the_largest(name):
    module = small_module(name, BODY)
    plain = replace(module.estimator(224, "32"), network=Oracle(module))
    estimator = tested(plain, Testing((0.5, 2, 1)))
    estimator.launch(job := estimator.prepare([Request(lit_picture())]))
    (view,) = plain.averaged(job)
    assert view.outputs[0].logits.shape[-1] == 2 * 224 // Oracle.stride


class Biased(Estimator):
    """A plugin that puts every joint 2 pixels to the right, in whatever view it is shown."""

    takes_boxes = False

    def run_network(self, images, boxes):
        return images.numpy()

    def decode(self, output):
        warp, joints = as_seen(output)
        points = warp.points(joints) + np.array([2 * warp.scale, 0])
        return Detection(Poses(points, np.ones((2, 5)), np.array([0.9, 0.6])))


@pytest.mark.parametrize("scales", [(1,), (0.7, 1, 1.3)])
@pytest.mark.parametrize(("mirror", "bias"), [(None, 0), (False, 2)])
def test_a_plugin_gets_the_flip_test_by_default_and_scales_on_request(scales, mirror, bias):
    estimator = tested(Biased(torch.nn.Identity(), BODY, 224), Testing(scales, mirror))
    (poses,) = estimator([lit_picture()])
    assert poses.joints == pytest.approx(JOINTS + np.array([bias, 0]), abs=0.3)
    assert poses.scores == pytest.approx([0.9, 0.6])
    (boxed,) = estimator([lit_picture()], [np.array([[110, 20, 190, 120, 1.0]])])
    assert boxed.scores == pytest.approx([0.6])


def test_a_plugins_own_wrapper_and_methods_survive_its_settings():
    class BestOnly(Wrapper):
        def revise(self, job, found):
            return [each._replace(poses=each.poses[:1]) for each in found]

    class Named(Biased):
        def name(self):
            return "biased"

    own = BestOnly(Named(torch.nn.Identity(), BODY, 64))
    estimator = tested(tested(own, Testing((1, 2))), Testing(input_size=224))
    (poses,) = estimator([lit_picture()])
    assert poses.joints == pytest.approx(JOINTS[:1], abs=0.3)
    assert (estimator.name(), estimator.takes_boxes, own.input_size) == ("biased", False, 64)
    assert estimator.useful_size == 224


def test_what_is_set_on_a_wrapper_holds_within_it_also_after_pickling():
    made = tested(small_module("gpn", STAR).eval().estimator(64, "32"), Testing((1, 2)))
    for estimator, most in (pickle.loads(pickle.dumps(made)), 2), (made, 3):
        estimator.decoder = replace(estimator.decoder, threshold=1e-6, max_people=most)
        assert len(estimator([lit_picture()])[0]) == most and estimator.seconds["network"] > 0


def test_a_groups_people_get_the_asked_height_however_wide_the_group():
    centres, scales = np.array([[50.0, 50, 50, 50], [50, 50, 900, 80]]), np.array([1.0, 2.5])
    images = Images(np.arange(2), np.array(["a", "b"]), np.zeros((2, 2)), **around(centres, scales))
    estimator = tested(small_module("gpn", STAR).estimator(384), Testing(person_height=234))
    for view, scale in zip(views(Annotations(STAR, images, None)), scales, strict=True):
        warp, size = estimator.framing(view)
        assert warp.scale * 200 * scale == pytest.approx(234)
        assert (warp.points(view[2:4]) < np.add(size, 1)).all()


def two_stage(skeleton):
    torch.manual_seed(0)
    return TwoStage(skeleton, Trunk("resnet10t", 16, pretrained=False), size=(32, 64))


@pytest.mark.parametrize("name", ["mask-rcnn", "two-stage"])
def test_with_mirroring_any_top_down_network_gives_a_mirrored_picture_mirrored_poses(name):
    module = two_stage(STAR) if name == "two-stage" else small_module(name, STAR)
    image = np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8)
    box, twin = np.array([[20.0, 16, 36, 48, 1]]), np.array([[59.0, 16, 75, 48, 1]])
    for layer in module.modules():  # Untrained maps are otherwise too flat to have a peak.
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight)

    def gap(mirror):
        estimator = tested(module.eval().estimator(96, "32"), Testing(mirror=mirror))
        ours, theirs = estimator([image, image[:, ::-1].copy()], [box, twin])
        return abs(ours.joints - (theirs.joints[:, STAR.mirror] * (-1, 1) + (95, 0))).max()

    assert gap(mirror=True) < 0.1 and gap(mirror=False) > 2


def test_unpaired_joints_are_mirrored_only_on_request_and_then_refused():
    estimator = small_module("gpn", Skeleton.from_names(["left_paw", "tail"])).estimator(64)
    assert tested(estimator, Testing()).testing.mirror is False
    with pytest.raises(InputError, match="left_paw has no right_paw"):
        tested(estimator, Testing(mirror=True))


def test_an_earlier_stage_is_that_stages_maps():
    estimator = small_module("mspaf", STAR).eval().estimator(64, "32")
    images = torch.randint(0, 256, (1, 64, 64, 3), dtype=torch.uint8)
    for number, stage in enumerate(estimator.network(images), 1):
        (maps,) = tested(estimator, Testing(stage=number)).run_network(images, None)
        assert torch.equal(maps.logits, stage.logits[0])
    with pytest.raises(InputError, match="has only 2"):
        tested(estimator, Testing(stage=3)).run_network(images, None)


def test_only_a_confident_box_around_most_of_a_pose_keeps_it():
    poses = Poses(JOINTS, np.ones((2, 5)), np.array([0.9, 0.8]))
    around, corner = [20, 15, 80, 95], [110, 60, 135, 110]
    assert supported(poses, np.array([[*around, 0.9], [*corner, 0.9]])).scores.tolist() == [0.9]
    assert not len(supported(poses, np.array([[*around, 0.1]])))
    assert not len(supported(poses, np.zeros((0, 5))))


def test_refinement_averages_near_joints_and_chooses_between_far_ones():
    poses = Poses(JOINTS, np.array([[0.5, 0.5, 0.5, 0.5, 0], [1, 1, 0, 0, 0]]), np.ones(2))
    rows, boxes = refinable(poses)
    moves = np.array([2, 2, 60, 60, 60])[:, None]
    confidences = np.array([[0.75, 0.25, 0.9, 0.5, 0.7]])
    second = Poses(JOINTS[:1] + moves, confidences, np.ones(1), boxes)
    coarse, sharp = (refined(poses, rows, second, np.array([n]), BODY) for n in (0.2, 20))
    for result, near in (coarse, 0), (sharp, 2):
        wanted = np.array([[near, near, 60, 0, 60], [0] * 5])
        assert (result.joints - JOINTS)[..., 0] == pytest.approx(wanted, abs=0.1)
        assert result.joint_scores[0].tolist() == [0.5, 0.5, 0.5, 0.5, 0.7]


@pytest.mark.parametrize(("first", "second", "left"), [(1, 4, 1), (4, 1, 0.55), (2, 2, 0.8)])
def test_a_weak_refiner_does_no_harm_and_a_good_one_helps(first, second, left):
    rng, true = np.random.default_rng(0), JOINTS[[0] * 400]

    def estimate(pixels):
        errors = pixels * rng.uniform(0.5, 1.5, true.shape[:2])
        return Poses(rng.normal(true, errors[..., None]), 4 / (4 + errors**2), np.ones(len(true)))

    poses, again = estimate(first), estimate(second)
    rows, boxes = refinable(poses)
    both = refined(poses, rows, replace(again, boxes=boxes), np.ones(len(rows)), BODY)
    after, before = (np.linalg.norm(each.joints - true, axis=2).mean() for each in (both, poses))
    assert after < left * before


def test_a_refiner_on_another_skeleton_moves_the_joints_that_it_knows():
    module, other = small_module("gpn", BODY), BODY.only(["left_knee", "middle"])
    refiner = two_stage(other).estimator(64)

    def decode(people):
        boxes = people.boxes
        true = JOINTS[(boxes[:, 0] > 100).astype(int)] + 1
        ones = np.ones((len(boxes), 2))
        return Detection(Poses(true[:, [3, 1]], ones, boxes[:, 4], boxes[:, :4]))

    refiner.decode = decode
    estimator = Refined(replace(module.estimator(224, "32"), network=Oracle(module)), refiner)
    (poses,) = estimator([lit_picture()])
    moved = poses.joints[poses.joints[:, 1, 0].argsort()] - JOINTS
    (plain,) = estimator.inner([lit_picture()])
    moved -= plain.joints[plain.joints[:, 1, 0].argsort()] - JOINTS
    assert (moved.mean(axis=(0, 2)) > 0.02).tolist() == [False, True, False, True, False]
    assert estimator.seconds["refine"] > 0
