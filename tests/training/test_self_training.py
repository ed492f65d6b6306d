import json
import re
import shutil

import numpy as np
import pytest

import posearena
from posearena.datamodules import Augmentation, DataSettings
from posearena.datamodules.crops import Crops, Draw
from posearena.errors import InputError
from posearena.formats import read_split
from posearena.formats.origins import Place
from posearena.formats.sources import Source
from posearena.training.self_training import affordable, self_labelled
from tests.builders import BRIEF, SMALL, small_module


def test_a_trained_model_labels_new_pictures_and_no_validation_one(
    cli, compared, quick_recipe, scenes, tmp_path
):
    data, pool = tmp_path / "data", tmp_path / "pool"
    shutil.copytree(scenes, data)
    labels = json.loads((path := next(data.glob("annotations/*train*"))).read_text())
    unlabelled, labels["images"] = labels["images"][:5], labels["images"][5:20]
    kept = {each["id"] for each in labels["images"]}
    labels["annotations"] = [each for each in labels["annotations"] if each["image_id"] in kept]
    path.write_text(json.dumps(labels))
    pool.mkdir()
    pictures = [data / "train" / each["file_name"] for each in unlabelled]
    for n, picture in enumerate([*pictures, *sorted(data.glob("val/*"))[:3]]):
        shutil.copy(picture, pool / f"{n}{picture.suffix}")

    start = "--model", "gpn", "--init", compared / "gpn", "--optimizer.learning_rate", 0.0001
    done = cli(
        "fit",
        quick_recipe,
        *start,
        "--data",
        data,
        "--unlabelled",
        pool,
        "--steps",
        9,
        "--out",
        tmp_path / "run",
    )
    assert 1 <= int(re.search(r"Model-labelled .* in (\d+) of 8 pictures", done.stderr)[1]) <= 5
    history = json.loads((tmp_path / "run/run.json").read_text())["history"]
    assert (history[0]["stage"], history[-1]["stage"]) == ("train", "self-training")
    assert history[-1]["step"] == 9


def test_the_best_poses_become_labels_and_the_next_best_are_masked(scenes):
    truth, rng = read_split(scenes, "train").subset(np.arange(20)), np.random.default_rng(0)
    seen = []
    for row in range(len(truth)):
        poses = truth.people_in(row).as_poses()
        poses.scores[:] = rng.uniform(0.3, 1, len(poses))
        seen.append((Place(row, truth.path(row), tuple(truth.images.sizes[row])), poses))
    teacher = small_module("gpn", truth.skeleton).estimator(64)
    table = self_labelled(Source(scenes / "train"), seen, teacher, truth, [])
    everyone = type(poses).concatenate([each for _, each in seen])
    best = everyone.above(np.sort(everyone.scores)[-table.people.posed.sum()])
    assert len(best) == pytest.approx(0.7 * len(everyone), abs=1.5) and not table.people.posed.all()
    np.testing.assert_allclose(table.people.as_poses().joints, best.joints, atol=0.01)


@pytest.mark.parametrize(("size", "crop"), [(448, 224), (928, 160), (1920, 96)])
def test_labelling_looks_at_no_more_pixels_than_training_has(size, crop):
    pictures = affordable(DataSettings(input_size=size, crop_size=crop, batch_size=12), 1000)
    assert pictures * size**2 == pytest.approx(12_000 * crop**2, rel=0.05)


def test_cutouts_hide_joints_and_leave_their_labels(scenes):
    truth = read_split(scenes, "train")
    plain, cut = (Crops(truth, (96, 96), 160, Augmentation(cutouts=n)) for n in (0, 3))
    pairs = [(plain[Draw(0, n, (n,))], cut[Draw(0, n, (n,))]) for n in range(12)]
    changed = np.mean([(one.images != other.images).any(3).numpy() for one, other in pairs])
    assert 0.002 < changed < 0.2 and all(one.joints.equal(other.joints) for one, other in pairs)


@pytest.mark.parametrize(
    ("recipe", "source", "message"),
    [("gpn-small", "nowhere", "no such video"), ("top-down-small", "train", "by itself")],
)
def test_what_cannot_be_labelled_is_refused_before_training(
    datasets, tmp_path, recipe, source, message
):
    overrides = BRIEF | SMALL | {"unlabelled.source": str(datasets["coco"] / source)}
    with pytest.raises(InputError, match=message):
        posearena.fit(recipe, tmp_path, datasets["coco"], overrides | {"trunk.name": "test_resnet"})
    assert not list(tmp_path.glob("*.ckpt"))


def test_a_damaged_video_is_refused_before_training(datasets, tmp_path):
    (video := tmp_path / "clip.mp4").write_bytes(b"not a video")
    overrides = BRIEF | SMALL | {"unlabelled.source": str(video), "trunk.name": "test_resnet"}
    with pytest.raises(InputError, match=r"clip\.mp4"):
        posearena.fit("gpn-small", tmp_path, datasets["coco"], overrides)
    assert not list(tmp_path.glob("*.ckpt"))
