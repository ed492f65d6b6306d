"""A lit pixel stays under its joint through every transform."""

import numpy as np
import pytest

from posearena.datamodules import Augmentation
from posearena.datamodules.crops import Crops, Draw, warp_sample
from posearena.errors import InputError
from posearena.formats.images import write_image
from posearena.inference import Testing
from posearena.inference.inputs import Request
from posearena.inference.wrappers import tested
from posearena.structures import COCO, Annotations, Images, Skeleton
from posearena.structures.geometry import PADDING_COLOUR, Affine
from posearena.structures.skeleton import canonical_name
from tests.builders import STAR, light, lit, people_at, small_module


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, -33])
@pytest.mark.parametrize("scale", [1, 2.7])
def test_a_lit_pixel_follows_a_warp(scale, degrees, mirror):
    warp = Affine.crop(np.array([40.3, 25.0]), scale, (128, 96), degrees, mirror)
    moved = warp.points(np.array([47.0, 18.0]))
    assert light(warp.image(lit((81, 50), (47, 18)), (128, 96))) == pytest.approx(moved, abs=0.1)
    assert warp.inverse().points(moved) == pytest.approx([47, 18])


@pytest.mark.parametrize("scale", [0.45, 0.2, 0.11])
def test_a_lit_patch_follows_a_strong_reduction_of_an_odd_sized_picture(scale):
    rows, columns = np.indices((403, 611))
    image = np.full((403, 611, 3), PADDING_COLOUR, np.uint8)
    glow = 130 * np.exp(-((columns - 501) ** 2 + (rows - 333) ** 2) / (2 * 14**2))
    image[..., 0] += glow.round().astype(np.uint8)
    warp = Affine.zoom(scale, scale)
    expected = warp.points(np.array([501.0, 333.0]))
    assert light(warp.image(image, (288, 192))) == pytest.approx(expected, abs=0.05)


def test_augmented_crops_keep_joints_on_their_pixels_and_swap_sides_when_mirrored(tmp_path):
    nose, left, right = (60, 30), (72, 44), (48, 44)
    write_image(tmp_path / "a.png", lit((120, 90), nose, left, right))
    people = people_at([[nose, left, right, (np.nan,) * 2, (np.nan,) * 2]])
    images = Images(np.array([1]), np.array(["a.png"]), np.array([[120, 90]]))
    labels = Annotations(STAR, images, people, root=tmp_path)
    crops = Crops(labels, (192, 192), 256, Augmentation(degrees=60, shift=0.1, colour=0))
    mirrored = 0
    for seed in range(30):
        crop = crops[Draw(0, 0, (seed,))]
        lights = np.array([light(crop.images[0], channel) for channel in range(3)])
        (ax, ay), (bx, by) = lights[1:] - lights[0]
        if ax * by - ay * bx < 0:
            lights, mirrored = lights[[0, 2, 1]], mirrored + 1
        assert crop.joints[0, :3].numpy() == pytest.approx(lights, abs=0.15)
        assert crop.labelled[0].tolist() == [True, True, True, False, False]
    assert 5 < mirrored < 25


@pytest.mark.parametrize("view", [None, np.array([10.0, -5, 70, 40])])
def test_a_lit_pixel_follows_an_estimators_preparation(view):
    estimator = small_module("gpn", STAR).estimator(256)
    request = Request(lit((97, 43), (55, 31)), look_at=view)
    views = tested(estimator, Testing((1, 1.5))).prepare([request]).views
    for each, side in zip(views, [256, 256, 384, 384], strict=True):
        ((pixels,),), (warp,) = map(np.asarray, each.images()), each.warps
        assert max(pixels.shape) == side and pixels.shape[0] % 32 == 0
        assert warp.inverse().points(np.array(light(pixels))) == pytest.approx([55, 31], abs=0.05)


def test_crowds_and_unlabelled_people_are_masked_but_not_a_labelled_person_among_them():
    unlabelled = np.full((1, 2), np.nan)
    people = people_at(
        [unlabelled, unlabelled, [(20, 20)]],
        boxes=[(0, 0, 40, 40), (48, 0, 60, 20), (14, 14, 26, 26)],
        crowd=[True, False, False],
    )
    polygon = np.array([(0.0, 50), (30, 50), (30, 63), (0, 63)])
    crop = warp_sample(lit((64, 64)), people, [polygon], Affine.zoom(1, 1), (64, 64))
    assert len(crop.joints) == 1
    spots = {(4, 4): 0, (54, 10): 0, (12, 58): 0, (20, 20): 1, (56, 56): 1}
    for (x, y), supervised in spots.items():
        assert crop.background(4)[0, 0, y // 4, x // 4] == supervised


@pytest.mark.parametrize("name", ["Left Shoulder", "LShoulder", "shoulder-l", "leftshoulder"])
def test_spellings_of_a_joint_agree(name):
    assert canonical_name(name) == "left_shoulder"


def test_mirroring_twice_restores_the_order_and_an_unpaired_side_is_refused():
    assert COCO.mirror[COCO.mirror].tolist() == list(range(len(COCO)))
    assert COCO.joints[COCO.mirror[COCO.joints.index("left_knee")]] == "right_knee"
    with pytest.raises(InputError, match="no right_paw"):
        _ = Skeleton.from_names(["left_paw", "tail"]).mirror
