import numpy as np
import pytest

from posearena.drawing.figures import FIGURE
from posearena.drawing.scenes import Scenes


def first_frames(scenes, count=30):
    return [next(scenes.render("train", number)) for number in range(count)]


def test_scenes_depend_on_their_seed_and_split_alone():
    def picture(seed, split):
        return next(Scenes(seed=seed).render(split, 4))[0].tobytes()

    assert picture(1, "val") == picture(1, "val")
    assert len({picture(1, "val"), picture(1, "train"), picture(2, "val")}) == 3


def test_labels_sit_on_the_painted_figure():
    backgrounds = first_frames(Scenes(people=(0, 0)))
    for (picture, people), (empty, _) in zip(
        first_frames(Scenes(people=(1, 1))), backgrounds, strict=True
    ):
        painted = (picture != empty).any(axis=2)
        x, y = people.joints[people.visibility > 0].round().astype(int).T
        rows, columns = painted.nonzero()
        assert painted[y, x].all()
        box = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        assert people.boxes[0] == pytest.approx(box, abs=2)
        assert people.areas[0] == pytest.approx(painted.sum(), rel=0.25)


def test_overlap_hides_joints():
    def hidden(overlap):
        frames = first_frames(Scenes(people=(3, 3), height=(0.3, 0.4), overlap=overlap))
        elbows = np.concatenate(
            [people.visibility[:, FIGURE.joints.index("left_elbow")] for _, people in frames]
        )
        return (elbows == 1).mean()

    assert hidden(0) < 0.02 < 0.08 < hidden(1)


def test_people_in_a_clip_keep_their_ids_and_move_smoothly():
    clip = [people for _, people in Scenes(frames=12, people=(2, 2), overlap=0).render("val", 0)]
    assert all(people.track_ids.tolist() == [0, 1] for people in clip)
    steps = np.linalg.norm(np.diff([people.head_boxes for people in clip], axis=0), axis=-1)
    assert 0 < steps.min() <= steps.max() < 20
