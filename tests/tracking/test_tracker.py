import gc
import tracemalloc
from dataclasses import replace

import cv2
import numpy as np
import pytest

from posearena.errors import InputError
from posearena.structures import COCO, Poses, Skeleton
from posearena.tracking import METHODS, Frame, Tracker, boxes
from posearena.tracking.evidence.flow import Flow
from tests.tracking.walkers import by_track, detect, errors, run, side_by_side, walkers

ARM = [COCO.joints.index("left_elbow"), COCO.joints.index("left_wrist")]
each_method = pytest.mark.parametrize("method", METHODS)


@each_method
def test_identities_last_through_many_windows_and_smoothing_lessens_the_noise(method):
    truth = side_by_side(300)
    raw = errors(run(detect(truth), method=method, smooth=False), truth)
    smoothed = errors(run(detect(truth), method=method), truth)
    assert np.isfinite(smoothed).all()
    assert smoothed.mean() < 0.65 * np.nanmean(raw)


def test_people_who_cross_keep_their_identities():
    truth = walkers(60, [(100, 200), (460, 205)], [(6, 0), (-6, 0)])
    assert np.nanpercentile(errors(run(detect(truth)), truth), 99) < 10


def test_the_multicut_itself_gives_exchanged_arms_back():
    truth = walkers(20, [(200, 200), (310, 200)], [(2, 0), (2, 0)])
    seen = truth.copy()
    seen[10][:, ARM] = truth[10, ::-1][:, ARM]
    poses = run(detect(seen), online=True)[10]  # Online, no later step mends joints.
    assert np.abs(poses.joints[poses.joints[:, 0, 0].argsort()] - truth[10]).max() < 10


def test_halves_of_a_person_are_joined():
    truth = side_by_side(20, people=1)
    halves = np.concatenate([truth, np.full_like(truth, np.nan)], axis=1)
    halves[8:11, 1, 11:], halves[8:11, 0, 11:] = truth[8:11, 0, 11:], np.nan
    assert np.isfinite(errors(run(detect(halves), smooth=False), truth)[8:11]).mean() > 0.95


@pytest.mark.parametrize("start", [20, 65, 115])
def test_a_person_hidden_for_a_second_returns_as_themselves(start):
    truth = walkers(170, [(100, 200), (100, 500)], [(4, 0), (3, 0)])
    seen = truth.copy()
    seen[start : start + 30, 0] = np.nan
    missed = errors(run(detect(seen)), truth)
    assert np.nanmax(missed) < 15
    assert np.isnan(missed[start + 1 : start + 29, 0]).all()


def test_a_newcomer_elsewhere_is_someone_else():
    seen = side_by_side(60)
    seen[25:, 0], seen[:35, 1] = np.nan, np.nan
    assert by_track(run(detect(seen))).shape[1] == 2


@each_method
def test_gaps_are_filled_and_marked_and_wild_joints_replaced(method):
    truth = side_by_side(30, people=1)
    seen = truth.copy()
    seen[10:13] = np.nan
    seen[20, 0, 9] += 60
    tracked = run(detect(seen), method=method)
    assert errors(tracked, truth).max() < 15
    assert not tracked[11].joint_scores.any() and tracked[20].joint_scores[0, 9] == 0
    assert (tracked[5].joint_scores > 0).sum() >= len(COCO) - 1


@each_method
def test_without_smoothing_every_joint_is_one_that_was_given(method):
    seen = side_by_side(40, people=3)
    seen[np.random.default_rng(0).random(seen.shape[:3]) < 0.2] = np.nan
    frames = detect(seen, noise=4)
    tracked = run(frames, method=method, smooth=False)
    for frame, poses in zip(frames, tracked, strict=True):
        matches = (poses.joints[:, None] == frame.poses.joints).all(axis=3)
        assert (matches.sum(axis=1) == poses.present).all() and matches.sum(axis=0).max() == 1
    assert sum(poses.present.sum() for poses in tracked) > 0.95 * np.isfinite(seen[..., 0]).sum()


@pytest.mark.parametrize(("zoom", "score"), [(1 / 64, 1), (16, 1), (1, 0.5), (1, 64)])
def test_neither_the_image_scale_nor_the_score_scale_matters(zoom, score):
    frames = detect(walkers(40, [(100, 200), (300, 200)], [(5, 0), (-5, 0)]), noise=5)
    scaled = [
        Frame(
            replace(
                f.poses, joints=zoom * f.poses.joints, joint_scores=score * f.poses.joint_scores
            )
        )
        for f in frames
    ]
    np.testing.assert_allclose(by_track(run(scaled)) / zoom, by_track(run(frames)), atol=1e-6)


@each_method
@pytest.mark.parametrize(
    "joints", [["nose"], ["nose", "pelvis"], ["nose", "pelvis", "left_wrist", "right_ankle"]]
)
def test_any_skeleton(method, joints):
    skeleton = Skeleton.from_names(joints)
    truth = side_by_side(40, 3, skeleton)
    missed = errors(run(detect(truth, noise=1), skeleton, method=method), truth)
    assert np.isfinite(missed).mean() > 0.95 and np.nanmax(missed) < 10


@each_method
def test_thirty_people(method):
    truth = side_by_side(30, people=30)
    assert np.nanmax(errors(run(detect(truth), method=method), truth)) < 15


@each_method
def test_one_frame_empty_frames_and_no_frames(method):
    truth, nobody = side_by_side(1), Frame(Poses.empty(len(COCO)))
    assert errors(run(detect(truth, noise=0), method=method), truth).max() < 1e-6
    assert run([], method=method) == []
    assert [len(poses) for poses in run([nobody] * 200, method=method)] == [0] * 200
    tracked = run([nobody] * 50 + detect(side_by_side(20)) + [nobody] * 150, method=method)
    assert [len(poses) for poses in tracked] == [0] * 50 + [2] * 20 + [0] * 150


@each_method
@pytest.mark.parametrize("faintness", [0.3, 0.1])
def test_a_faint_person_has_a_track_and_guessed_joints_have_none(method, faintness):
    truth = side_by_side(40)
    frames = []
    for confident, faint in zip(
        detect(truth[:, :1]), detect(truth[:, 1:], score=0.8 * faintness), strict=True
    ):
        confident.poses.joint_scores[:, ARM] = 0
        frames.append(Frame(Poses.concatenate([confident.poses, faint.poses])))
    missed = errors(run(frames, method=method), truth)
    assert np.isnan(missed[:, 0, ARM]).all() and np.isfinite(missed[:, 1]).all()


def test_two_joints_that_stay_have_a_track_and_a_whole_pose_that_flickers_has_none():
    truth = side_by_side(60, people=3)
    truth[:, 1, :5] = truth[:, 1, 7:] = truth[:30, 2] = truth[33:, 2] = np.nan
    assert [len(poses) for poses in run(detect(truth))] == [2] * 60


@pytest.mark.parametrize("settings", [{}, {"method": "hungarian"}, {"online": True}])
@pytest.mark.parametrize("flipped", [slice(None), slice(13, None)], ids=["all", "legs"])
def test_a_left_and_right_that_flip_are_swapped_back(settings, flipped):
    truth = side_by_side(30, people=1)
    truth[..., 0] = truth[..., :1, 0] + 30 * np.sign(COCO.mirror - np.arange(len(COCO)))
    frames = detect(truth)
    given = frames[15].poses.joints.copy()
    frames[15].poses.joints[:, flipped] = given[:, COCO.mirror][:, flipped]
    poses = run(frames, smooth=False, **settings)[15]
    assert (poses.joints == given).all(axis=2).sum() >= len(COCO) - 1


def test_memory_does_not_grow_with_the_video(monkeypatch):
    monkeypatch.setattr("posearena.tracking.evidence.dynamics._MOST_EXAMPLES", 20)
    monkeypatch.setattr("posearena.tracking.evidence.model._LONGEST_WAIT", 1)
    loop, held = detect(walkers(40, [(200, 200)], [(0, 0)])), {}

    def frames():
        for time in range(121):
            if time in (48, 120):
                gc.collect()
                held[time] = tracemalloc.get_traced_memory()[0]
            yield loop[time % 40]
        tracemalloc.stop()

    run(loop, fps=10)  # Fills the caches.
    tracemalloc.start()
    run(frames(), fps=10)
    assert held[120] - held[48] < 72 * loop[0].poses.joints.nbytes / 2


def test_the_exact_solver_tracks_too_and_reports_its_gap():
    truth, tracker = side_by_side(8), Tracker(solver="highs", window=4)
    assert np.nanmax(errors(list(tracker(detect(truth), COCO)), truth)) < 10
    assert tracker.log.bound == pytest.approx(tracker.log.objective)
    assert "gap 0.000%" in str(tracker.log)


@pytest.mark.parametrize(
    "bad", [{"method": "x"}, {"solver": "x"}, {"window": 0}, {"time_limit": 0}, {"count": 0}]
)
def test_bad_settings(bad):
    with pytest.raises(InputError, match="must be"):
        Tracker(**bad)


def box_around(joints):
    return np.array([[*joints.min(axis=0) - 8, *joints.max(axis=0) + 8, 0.9]])


def test_boxes_rule_out_a_false_person_but_may_miss_a_true_one():
    truth = side_by_side(30)
    frames = [
        replace(frame, boxes=box_around(people[0])[: time != 12])
        for time, (frame, people) in enumerate(zip(detect(truth), truth, strict=True))
    ]
    assert np.isfinite(errors(run(frames, smooth=False), truth[:, :1])[12]).sum() >= len(COCO) - 1
    assert by_track(run(frames, box_filter=False)).shape[1] == 2


@pytest.mark.parametrize("beyond", [20, 500])
def test_refine_drops_faint_joints_outside_the_own_box_however_far_they_stray(beyond):
    truth = side_by_side(1)
    poses = detect(truth[:, :1], noise=0)[0].poses
    box = box_around(truth[0, 0])
    poses.joints[0, :2, 1] = box[0, 1] - beyond
    poses.joint_scores[0] = [0.3] + [0.9] * (len(COCO) - 1)
    assert boxes.refine(poses, box).present[0].tolist() == [False] + [True] * (len(COCO) - 1)
    assert boxes.refine(poses, box_around(truth[0, 1])).present.all()
    # The box is that of the pose that fits it better, and says nothing of this one.
    both = Poses.concatenate([poses, detect(truth[:, :1], noise=0)[0].poses])
    assert boxes.refine(both, box).present.all()


def test_flow_follows_a_shifted_picture():
    noise = np.random.default_rng(0).integers(0, 256, (90, 160, 3), np.uint8)
    picture = cv2.resize(noise, (1280, 720), interpolation=cv2.INTER_CUBIC)
    points, first = np.array([[300.0, 200], [900, 500]]), Flow.into(picture, None)
    assert np.isnan(first.carry(points)).all()
    carried = Flow.into(np.roll(picture, (-6, 10), (0, 1)), first).carry(points)
    np.testing.assert_allclose(carried - points, [[10, -6]] * 2, atol=0.7)
