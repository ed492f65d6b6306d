import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from posearena.decoders import PAFDecoder
from posearena.errors import InputError
from posearena.structures import COCO, Candidates, Poses
from posearena.tracking import Costs, Frame, load_costs
from posearena.tracking.costs import default_costs
from posearena.tracking.decoder import MulticutDecoder
from posearena.tracking.logistic import fit_logistic
from tests.tracking.walkers import errors, run, walkers


def test_the_regression_recovers_known_log_odds():
    rng = np.random.default_rng(0)
    features = {"a": rng.uniform(-2, 2, 30_000), "b": rng.uniform(0, 100, 30_000)}
    odds = 2 - 2 * abs(features["a"]) + features["b"] / 50
    costs = Costs(1, {"model": fit_logistic(features, rng.random(len(odds)) < expit(odds))})
    assert abs(costs.log_odds("model", features) - odds).mean() < 0.1


def test_costs_survive_their_file(tmp_path):
    default_costs().save(tmp_path / "costs.json")
    assert load_costs(tmp_path / "costs.json") == default_costs()


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda file: file.update(format_version=99), "format version 99"),
        (lambda file: file["models"].pop("motion"), "'motion' needs curves"),
        (lambda file: file["models"]["node"]["score"]["knots"].pop(), "one value for each"),
        (lambda file: file["models"]["node"]["score"]["knots"].reverse(), "must rise"),
    ],
)
def test_a_bad_file_is_named(tmp_path, spoil, complaint):
    path = tmp_path / "costs.json"
    default_costs().save(path)
    content = json.loads(path.read_text())
    spoil(content)
    path.write_text(json.dumps(content))
    with pytest.raises(InputError, match=f"costs.json.*{complaint}"):
        load_costs(path)


def candidates_of(people, evidence):
    """The candidates of (N, K, 2) joints, with true votes or true links."""
    count, joints = people.shape[:2]
    points = people.transpose(1, 0, 2).reshape(-1, 2)
    found = Candidates(points, np.full(len(points), 0.8), np.arange(joints).repeat(count))
    if evidence == "votes":
        return replace(found, votes=np.tile(people.mean(axis=1), (joints, 1)))
    links = np.vstack([COCO.limb_ends * count + person for person in range(count)])
    return replace(found, links=links, link_scores=np.ones(len(links)))


@pytest.mark.parametrize("evidence", ["votes", "links"])
@pytest.mark.parametrize("count", [0, 1, 3])
def test_the_decoder_groups_overlapping_people(evidence, count):
    people = walkers(1, [(200, 200), (275, 210), (350, 190)], [(0, 0)] * 3)[0, :count]
    found = (
        candidates_of(people, evidence)
        if count
        else Candidates(*np.zeros((1, 0, 2)), np.zeros(0), np.zeros(0, int))
    )
    poses = MulticutDecoder(source=PAFDecoder()).group(found, COCO)
    np.testing.assert_array_equal(poses.joints[poses.joints[:, 0, 0].argsort()], people)


@pytest.mark.parametrize("support", [0.2, 0.5])
def test_weak_links_do_not_split_a_person_whom_the_others_hold_together(support):
    people = walkers(1, [(200, 200)], [(0, 0)])[0]
    found = candidates_of(people, "links")
    hands = np.array([(9, 10), (9, 11), (9, 12), (9, 5), (9, 6)])
    scores = np.append(found.link_scores, [support] * len(hands))
    found = replace(found, links=np.vstack([found.links, hands]), link_scores=scores)
    np.testing.assert_array_equal(
        MulticutDecoder(source=PAFDecoder()).group(found, COCO).joints, people
    )


@pytest.mark.parametrize("evidence", ["votes", "links"])
def test_candidates_that_the_grouping_left_out_are_tracked(evidence):
    truth, frames = walkers(20, [(200, 200), (400, 200)], [(2, 0)] * 2), []
    for people in truth:
        scores = np.tile(0.8 * (np.arange(len(COCO)) != 9), (2, 1))
        frames.append(Frame(Poses(people, scores, np.ones(2)), candidates_of(people, evidence)))
    assert errors(run(frames, smooth=False), truth).max() == 0
    assert np.isnan(errors(run([Frame(frame.poses) for frame in frames]), truth)[..., 9]).all()
