"""What must hold under `metrics` in every protocol, on seeded scenes of up to 20 people."""

from dataclasses import replace

import numpy as np
import pytest

from posearena.formats.records import Records, listed_images
from posearena.formats.skeletons import POSETRACK17
from posearena.metrics import PROTOCOLS, score
from posearena.metrics.protocols import pose_protocols
from posearena.structures import Poses
from tests.metrics.staging import perfect

COUNTS = {"misses", "false_positives", "switches"}
FRAMES = 8


def scenes(rng, protocol):
    """People in separate cells, with joints missing or hidden, and one joint never labelled."""
    sizes = (
        np.ones(FRAMES, int)
        if PROTOCOLS[protocol].single_person
        else [20, *rng.integers(0, 21, FRAMES - 1)]
    )
    tracks = np.concatenate([rng.permutation(20)[:size] for size in sizes])
    shape = len(tracks), len(POSETRACK17)
    corners = 1000.0 * np.column_stack(np.divmod(tracks, 5)) + 100
    joints = corners[:, None] + rng.uniform(0, 200, (*shape, 2))
    missing = rng.random(shape) < rng.uniform(0, 0.9, (len(tracks), 1))
    missing[:, POSETRACK17.joints.index("left_wrist")] = False
    missing[:, POSETRACK17.joints.index("right_elbow")] = True
    joints[missing] = np.nan
    heads = np.hstack([corners, corners + rng.choice([0, 30, 50], (len(tracks), 1))])
    records = Records.of(
        np.arange(FRAMES).repeat(sizes),
        joints,
        visible=rng.random(shape) < 0.8,
        head_boxes=heads,
        track_ids=tracks * 1.0,
    )
    images = listed_images(
        [f"{row}.jpg" for row in range(FRAMES)],
        sequences=np.array(["a", "b"]).repeat(FRAMES // 2),
        labelled=np.ones(FRAMES, bool),
    )
    if protocol == "crowdpose":
        images = replace(images, crowd_index=rng.random(FRAMES))
    return records.as_truth(POSETRACK17, images, "posetrack18", protocol, None)


@pytest.mark.parametrize("protocol", pose_protocols())
def test_the_truth_scores_100_against_itself(protocol):
    for seed in range(10):
        truth = scenes(np.random.default_rng(seed), protocol)
        scores = score(truth, perfect(truth))
        assert scores.protocol == protocol
        assert not np.isnan(scores.metrics[PROTOCOLS[protocol].metric])
        for name, value in scores.metrics.items():
            assert np.isnan(value) or value == pytest.approx(0 if name in COUNTS else 100), name


@pytest.mark.parametrize("protocol", pose_protocols())
def test_withholding_correct_predictions_never_helps(protocol):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        truth = scenes(rng, protocol)
        correct = rng.random(FRAMES) < 0.6
        correct[0] = True
        poses = [
            replace(
                found,
                joints=found.joints + (0 if exact else rng.normal(0, 12, found.joints.shape)),
                joint_scores=rng.random(found.joint_scores.shape),
                scores=rng.random(len(found)),
            )
            for found, exact in zip(perfect(truth), correct, strict=True)
        ]
        before = score(truth, poses).metrics
        watched = before.keys() & {"ap", "ar", "ap_recall", "recall", "pckh"}
        for row in np.flatnonzero(correct):
            after = score(truth, [*poses[:row], poses[row][:0], *poses[row + 1 :]]).metrics
            assert all(after[name] <= before[name] + 1e-9 for name in watched)
            assert row > 0 or all(after[name] < before[name] for name in watched)


@pytest.mark.parametrize("protocol", pose_protocols())
def test_no_predictions_score_0(protocol):
    truth = scenes(np.random.default_rng(0), protocol)
    scores = score(truth, [Poses.empty(len(POSETRACK17))] * FRAMES)
    headline = PROTOCOLS[protocol].metric
    assert scores.metrics[headline] == scores.official[headline] == 0
