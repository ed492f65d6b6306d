"""Errors that are planted in true poses come back as the right kind."""

from dataclasses import replace

import numpy as np
import pytest
from pycocotools import coco
from pycocotools.cocoeval import COCOeval

from posearena.formats import read_annotations, read_results
from posearena.metrics import protocol_named, score
from posearena.metrics.error_kinds import attribute_errors
from posearena.structures import COCO
from tests.staging import by_image, lined_up

ELBOWS, WRISTS, ANKLES = [7, 8], [9, 10], [15, 16]
# Of 200 people, 20 have each flaw. An inversion takes in all twelve joints below the head.
COUNTS = {
    "false_people": 20,
    "inversions": 240,
    "swaps": 40,
    "missed_joints": 40,
    "jitter": 40,
    "missed_people": 20,
}


def errors_in(truth, poses):
    protocol = protocol_named(truth.protocol)
    return attribute_errors(protocol, protocol.match(truth, poses))


def planted(kinds, protocol):
    truth = replace(lined_up([2] * 100), protocol=protocol)
    image, true = truth.people.image, truth.people.joints
    joints, scores = true.copy(), np.random.default_rng(0).uniform(0.5, 1, len(true))
    victims = dict(
        zip(COUNTS, np.random.default_rng(1).permutation(200).reshape(10, 20), strict=False)
    )
    for kind in kinds:
        for person in victims[kind]:
            if kind == "inversions":
                joints[person, 5:] = true[person, COCO.mirror[5:]]
            elif kind == "swaps":
                joints[person, WRISTS] = true[person ^ 1, WRISTS]
            elif kind == "missed_joints":
                joints[person, ANKLES] += (0, 300)
            elif kind == "jitter":
                joints[person, ELBOWS] += (0, 13)
    rows = np.delete(np.arange(200), victims["missed_people"] if "missed_people" in kinds else [])
    ghosts = victims["false_people"][: 20 * ("false_people" in kinds)]
    joints = np.concatenate([joints[rows], true[ghosts] + (0, 1000)])
    rows = np.append(rows, ghosts)
    return truth, by_image(truth, image[rows], joints, scores[rows])


@pytest.mark.parametrize("protocol", ["coco", "mpii"])
def test_all_kinds_at_once_are_each_counted(protocol):
    truth, poses = planted(COUNTS, protocol)
    losses = errors_in(truth, poses).losses
    assert {kind: losses[kind].count for kind in COUNTS} == COUNTS
    lost = 100 - score(truth, poses).metrics["ap"]
    assert sum(loss.cost for loss in losses.values()) == pytest.approx(lost)


@pytest.mark.parametrize("protocol", ["coco", "mpii"])
@pytest.mark.parametrize("kind", [kind for kind in COUNTS if kind != "jitter"])
def test_one_kind_bears_the_whole_cost(kind, protocol):
    truth, poses = planted([kind], protocol)
    costs = {k: loss.cost for k, loss in errors_in(truth, poses).losses.items()}
    # A flawed pose that outscores a sound one is also ranked wrongly.
    assert costs.pop(kind) > costs.pop("ranking") / 2 >= 0
    assert list(costs.values()) == pytest.approx([0] * len(costs), abs=1e-9)


def test_scores_in_the_wrong_order_cost_ranking_alone():
    truth = lined_up([1] * 50)
    noise = np.linspace(0, 12, 50)
    joints = truth.people.joints + noise[:, None, None]
    sound, reversed_ = (by_image(truth, truth.people.image, joints, s) for s in (-noise, noise))
    best, worst = (errors_in(truth, poses).losses for poses in (sound, reversed_))
    drop = score(truth, sound).metrics["ap"] - score(truth, reversed_).metrics["ap"]
    assert best.pop("ranking").cost == 0 and worst.pop("ranking").cost == pytest.approx(drop)
    assert best == worst and drop > 10 and best["jitter"].cost > 10


def test_joint_accuracy_names_the_joints_at_fault():
    truth, poses = planted(["swaps"], "coco")
    accuracy = errors_in(truth, poses).joint_accuracy
    assert accuracy == {joint: 90 if "wrist" in joint else 100 for joint in COCO.joints}


def test_similarity_is_pycocotools_oks(real):
    truth, index = read_annotations(real[0]), coco.COCO(real[0])
    poses = read_results(real[1][0], truth)
    partner = protocol_named("coco").match(truth, poses).partner
    similarity = errors_in(truth, poses).similarity[partner[partner >= 0]]
    oracle = COCOeval(index, index.loadRes(str(real[1][0])), "keypoints")
    oracle.evaluate()
    every_oks = np.concatenate([np.ravel(table) for table in oracle.ious.values()])
    assert len(similarity) > 150 and abs(similarity[:, None] - every_oks).min(axis=1).max() < 1e-9
