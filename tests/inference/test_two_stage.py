import numpy as np
import pytest
from pycocotools.cocoeval import COCOeval

from posearena.datamodules import Augmentation
from posearena.datamodules.crops import Draw
from posearena.datamodules.people import PersonCrops
from posearena.decoders.single_person import suppress_poses
from posearena.formats.images import write_image
from posearena.structures import COCO, Annotations, Images, Poses
from tests.builders import STAR, light, lit, people_at


def test_a_persons_crop_has_their_joints_on_their_pixels_and_nobody_elses(tmp_path):
    joints = [(60, 30), (72, 44), (48, 44), (np.nan,) * 2, (np.nan,) * 2]
    write_image(tmp_path / "a.png", lit((120, 90), *joints[:3]))
    people = people_at([joints, np.add(joints, 3)], boxes=[(35, 15, 85, 60)] * 2)
    images = Images(np.array([1]), np.array(["a.png"]), np.array([[120, 90]]))
    augmentation = Augmentation((0.8, 1.2), degrees=40, mirror=False, colour=0)
    crops = PersonCrops(Annotations(STAR, images, people, root=tmp_path), (96, 128), augmentation)
    for seed in range(10):
        crop = crops[Draw(0, 0, (seed,))]
        assert crop.images.shape == (1, 128, 96, 3) and len(crop.joints) == 1
        lights = [light(crop.images[0], channel) for channel in range(3)]
        assert crop.joints[0, :3].numpy() == pytest.approx(np.array(lights), abs=0.2)


def _oks(poses):
    """(N, N) pycocotools' similarity of each pose, by row, to each, with box areas as scales."""
    records = [
        {"keypoints": np.insert(joints, 2, 2, axis=1).ravel(), "bbox": box, "area": box[2] * box[3]}
        for joints, box in zip(poses.joints, poses.boxes, strict=True)
    ]
    kit = COCOeval(iouType="keypoints")
    kit.params.maxDets = [len(poses)]
    kit._gts[1, 1] = kit._dts[1, 1] = [record | {"score": 1} for record in records]
    return kit.computeOks(1, 1)


@pytest.mark.parametrize("max_oks", [0.5, 0.9])
def test_a_pose_is_dropped_just_if_a_better_kept_one_is_too_like_it(max_oks):
    rng = np.random.default_rng(0)
    joints = rng.uniform(0, 100, (3, 17, 2))[rng.integers(3, size=40)]
    joints += rng.normal(0, rng.uniform(0.5, 9, (40, 1, 1)), joints.shape)
    boxes = np.hstack([np.zeros((40, 2)), rng.uniform(60, 120, (40, 2))])
    poses = Poses(joints, np.ones((40, 17)), np.linspace(1, 0.1, 40), boxes)
    left = suppress_poses(poses[rng.permutation(40)], COCO, max_oks)
    kept = np.isin(poses.scores, left.scores)
    beaten = (np.tril(_oks(poses) > max_oks, -1) & kept).any(axis=1)
    assert 3 <= len(left) < 40 and (kept == ~beaten).all()
    assert (np.diff(left.scores) < 0).all()
