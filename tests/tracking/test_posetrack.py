"""What `track` does for PoseTrack's scorer: a threshold on joints, a neck and a head top."""

from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from posearena.datasets.generate import generate
from posearena.drawing.scenes import Scenes
from posearena.formats import read_annotations, read_split, write_results
from posearena.formats.skeletons import POSETRACK17
from posearena.metrics import evaluate
from posearena.structures import COCO, Poses
from posearena.structures.boxes import diagonals
from posearena.structures.heads import with_head
from posearena.tracking import Tracker, fit_tracker, load_costs, track_poses
from posearena.tracking.weak_joints import without_weak_joints


def test_a_threshold_fitted_on_the_training_split_raises_mota_on_the_other(tmp_path):
    data, rng = tmp_path / "data", np.random.default_rng(0)
    generate(data, "posetrack18", Scenes(train=2, val=1, frames=15, people=(2, 2), overlap=0))
    for split in "train", "val":
        table, found = read_split(data, split), []
        for row in range(len(table)):  # The legs are always guessed, and in the wrong place.
            poses, weak = table.people_in(row).as_poses(), np.arange(17) >= 13
            joints = rng.normal(poses.joints + weak[:, None] * [60, 0], 0.3)
            scores = poses.joint_scores * rng.normal(np.where(weak, 0.5, 0.9), 0.02)
            found.append(replace(poses, joints=joints, joint_scores=scores, track_ids=None))
        write_results(tmp_path / split, table, found)
    fit_tracker(data, tmp_path / "train", tmp_path / "costs.json")
    costs = load_costs(tmp_path / "costs.json")
    assert 0.5 < costs.joint_threshold < 0.9
    only_threshold = structs.replace(load_costs(None), joint_threshold=costs.joint_threshold)
    motas = []
    for tracker in Tracker(), Tracker(costs=only_threshold):
        track_poses(tmp_path / "val", tmp_path / "tracked", tracker=tracker)
        motas.append(evaluate(data, tmp_path / "tracked").metrics["mota"])
    assert motas[1] > motas[0] + 10


def test_a_filled_joint_goes_by_its_last_score():
    frames = [
        Poses(np.ones((1, 2, 2)), np.array([scores]), np.ones(1), track_ids=np.array([3]))
        for scores in ([0.9, 0.2], [0, 0], [0.2, 0.9])
    ]
    shown = [poses.present[0].tolist() for poses in without_weak_joints(frames, 0.5)]
    assert shown == [[True, False], [True, False], [False, True]]


def test_a_derived_head_turns_with_the_body_and_needs_a_face():
    joints = np.full((3, 17, 2), np.nan)
    for name, place in {
        "nose": (0, -20),
        "left_shoulder": (15, 0),
        "right_shoulder": (-15, 0),
    }.items():
        joints[:, COCO.joints.index(name)] = place, place[::-1], place
    joints[2, 0] = np.nan
    poses = with_head(Poses(joints, 0.9 * ~np.isnan(joints[..., 0]), np.ones(3)), COCO, POSETRACK17)
    head = [POSETRACK17.joints.index(name) for name in ("head_bottom", "nose", "head_top")]
    upright, lying, faceless = poses.joints[:, head]
    assert (upright[:, 0] == 0).all() and (np.diff([0, *upright[:, 1]]) < 0).all()
    assert lying == pytest.approx(upright[:, ::-1]) and np.isnan(faceless).all()
    assert np.array_equal(poses.joint_scores > 0, poses.present)


def test_derived_heads_hit_those_of_real_validation_labels(samples):
    people = (
        truth := read_annotations(samples / "posetrack/posetrack18_mmpose/annotations/val")
    ).people
    true = people.as_poses()
    derived = with_head(true.converted(truth.skeleton, COCO), COCO, truth.skeleton)
    errors = np.linalg.norm(derived.joints - true.joints, axis=2)[:, 1:3]
    errors /= 0.6 * diagonals(people.head_boxes[people.posed])[:, None]
    assert (errors < 0.5).sum() >= 0.7 * (~np.isnan(errors)).sum() > 10
