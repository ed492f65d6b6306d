"""Cases small enough to work out on paper, and oracles for the two geometric parts."""

from dataclasses import replace
from itertools import permutations

import cv2
import numpy as np
import pytest

from posearena.errors import InputError
from posearena.formats.skeletons import MPII_SCORED, POSETRACK17
from posearena.metrics import score
from posearena.metrics.ignoring import outside
from posearena.metrics.sides import Side
from posearena.structures import COCO, Polygons
from tests.metrics.staging import HEAD_SIZE, perfect, predicted, standing, with_people

REACH = HEAD_SIZE / 2


def test_a_hit_reaches_half_a_head_inclusive():
    truth = standing([{0: 100}])
    assert score(truth, predicted([{0: 100 + REACH}])).metrics["ap"] == 100
    assert score(truth, predicted([{0: 100.01 + REACH}])).metrics["ap"] == 0


def test_the_mpii_kit_rewards_silence_and_a_note_says_so():
    scores = score(standing([{0: 100}] * 2), predicted([{0: 100}, {}]), "mpii")
    assert (scores.official["ap"], scores.metrics["ap"]) == (100, 50)
    [note] = scores.notes
    assert "groups with no prediction (1)" in note


def test_agreeing_figures_need_no_note():
    truth = standing([{0: 100}] * 3)
    assert score(truth, perfect(truth)).notes == ()


def test_a_labelled_frame_with_nobody_counts_and_an_unlabelled_one_does_not():
    truth, poses = standing([{}, {0: 100}]), predicted([{0: 100}] * 2)
    scores = score(truth, poses)
    assert (scores.official["ap"], scores.metrics["ap"], scores.metrics["mota"]) == (100, 50, 0)
    sparse = replace(truth, images=replace(truth.images, labelled=np.array([False, True])))
    assert score(sparse, poses).metrics["mota"] == 100
    assert score(sparse, poses, "coco").metrics["ap"] == pytest.approx(100)


@pytest.mark.parametrize("ids", [None, np.zeros(2, int)], ids=["none", "repeated"])
def test_poses_without_usable_ids_get_ap_alone(ids):
    truth = standing([{0: 100, 1: 300}] * 2)
    scores = score(truth, [replace(found, track_ids=ids) for found in perfect(truth)])
    assert scores.metrics["ap"] == 100
    assert "mota" not in scores.metrics
    assert ids is None or "clip/0.jpg share a track id" in scores.notes[0]


def test_hota_of_a_track_that_is_cut_in_two():
    scores = score(
        standing([{0: 100}] * 4), predicted([{0: 100}] * 2 + [{1: 100}] * 2), "posetrack21"
    )
    expected = {"deta": 100, "assa": 50, "hota": 100 * 0.5**0.5, "mota": 75, "switches": 15}
    assert {name: scores.metrics[name] for name in expected} == pytest.approx(expected)


def test_hota_counts_the_thresholds_that_the_similarity_passes():
    scores = score(standing([{0: 100}]), predicted([{0: 100 + 0.48 * REACH}]), "posetrack21")
    assert scores.metrics["hota"] == pytest.approx(100 * 10 / 19)


def test_the_posetrack21_kit_charges_a_whole_sequence_for_an_empty_frame():
    scores = score(standing([{0: 100}] * 4), predicted([{0: 100}] * 3 + [{}]), "posetrack21")
    assert scores.metrics["deta"] == pytest.approx(100 * 3 / 4)
    assert scores.official["deta"] == pytest.approx(100 * 3 / 7)
    assert "HOTA" in scores.notes[0]


def test_cvpr17_reaches_a_fifth_of_the_head_diagonal():
    truth = standing([{0: 100}] * 2)
    scores = score(truth, predicted([{0: 105}, {0: 110.1}]), "posetrack-cvpr17").official
    assert (scores["recall"], scores["mota"], scores["motp"]) == pytest.approx((50, 0, 50))


def test_cvpr17_ignores_a_hidden_joint_unless_it_is_predicted_wrongly():
    truth = standing([{0: 100}] * 3, MPII_SCORED, "posetrack-cvpr17")
    poses = perfect(truth)
    poses[1].joints[0, 0] = np.nan
    poses[2].joints[0, 0] += 50
    truth.people.visibility[:, 0] = 1
    official = score(truth, poses).official
    assert (official["misses"], official["false_positives"]) == (0, 1)
    assert official["mota"] == pytest.approx(100 * (1 - 1 / (3 * 13)))


def test_only_poseval_remembers_a_partner_across_a_gap():
    truth = standing([{0: 100}] * 3)
    poses = predicted([{0: 100}, {}, {0: 105, 1: 100}])
    assert score(truth, poses, "posetrack").metrics["switches"] == 0
    assert score(truth, poses, "posetrack-cvpr17").metrics["switches"] == len(MPII_SCORED)


def test_a_crowded_frame_is_matched_as_well_as_by_trying_every_order():
    rng = np.random.default_rng(0)
    for _ in range(30):
        true, found = rng.uniform(100, 170, (2, 5))
        distances = abs(true[:, None] - found)
        options = [distances[range(5), order] for order in permutations(range(5))]
        count, negated_sum = max(((d <= REACH).sum(), -d[d <= REACH].sum()) for d in options)
        scores = score(standing([dict(enumerate(true))]), predicted([dict(enumerate(found))]))
        assert scores.metrics["recall"] == pytest.approx(100 * count / 5)
        assert scores.metrics["motp"] == pytest.approx(100 + 100 * negated_sum / HEAD_SIZE / count)


def test_ignore_regions_agree_with_opencv_even_on_their_edges():
    rng = np.random.default_rng(0)
    points = np.indices((12, 12), float).reshape(2, -1).T
    side = Side(np.zeros(1, int), points[None], np.ones((1, len(points))), np.zeros(1, int))
    for _ in range(30):
        outlines = [rng.integers(1, 11, (rng.integers(3, 9), 2), np.int32) for _ in range(2)]
        starts = np.cumsum([0, *map(len, outlines)])
        regions = Polygons(np.zeros(2, int), starts, np.concatenate(outlines) * 1.0)
        kept = [
            all(cv2.pointPolygonTest(o, p, False) <= 0 for o in outlines) for p in points.tolist()
        ]
        assert outside(side, regions).present[0].tolist() == kept


@pytest.mark.parametrize("protocol", ["pascal", "waf"])
def test_a_missing_head_box_is_assumed_from_the_head_joints(protocol):
    truth = with_people(standing([{0: 100}], MPII_SCORED, protocol), head_boxes=None)
    poses = predicted([{0: 126}], MPII_SCORED)  # The head joints are 40 pixels apart.
    scores = score(truth, poses)
    assert scores.metrics["ap"] == 100
    assert "1.33 times" in scores.notes[0]
    assert score(truth, poses, head_factor=1.25).metrics["ap"] == 0


def test_a_head_box_of_no_size_fails_only_officially():
    truth = with_people(standing([{0: 100}]), head_boxes=np.zeros((1, 4)))
    scores = score(truth, perfect(truth))
    assert (scores.metrics["ap"], scores.official["ap"]) == (100, 0)
    assert "head box has no size (1)" in scores.notes[-1]


@pytest.mark.parametrize(
    ("skeleton", "protocol", "message"),
    [
        (COCO, "mpii", "no head boxes"),
        (POSETRACK17, "pckh", "one record for each person"),
        (POSETRACK17, "crowdpose", "crowdIndex"),
        (POSETRACK17, "oks", "must be one of"),
    ],
)
def test_a_protocol_that_does_not_fit_is_refused(skeleton, protocol, message):
    truth = with_people(standing([{0: 100, 1: 300}], skeleton), head_boxes=None)
    with pytest.raises(InputError, match=message):
        score(truth, perfect(truth), protocol)
