"""Appearance, joining over time, a known count, online tracking and the moments to check."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from posearena.structures import COCO, Poses
from posearena.tracking import METHODS, Frame, Tracker
from posearena.tracking.assignment import assign
from tests.tracking.walkers import by_track, detect, errors, filmed, run, side_by_side, walkers

COLOURS = [(200, 30, 30), (30, 60, 210), (230, 220, 60)]
FPS = 10
offline_and_online = pytest.mark.parametrize("online", [False, True])


def along(xs, ys, height=60):
    """(T, N, K, 2) people at (T, N) places."""
    still = walkers(1, [(0, 0)], [(0, 0)], height=height)
    return still + np.stack(np.broadcast_arrays(xs, ys), -1)[:, :, None]


def meeting():
    """Two walk towards each other, and turn back while neither is seen. The truth, and the seen."""
    away = 6 * abs(np.arange(60) - 30.0)
    truth = along(240 + np.column_stack([-away, away]), 150)
    seen = truth.copy()
    seen[26:35] = np.nan
    return truth, seen


def without_boxes(frames):
    return [replace(f, poses=replace(f.poses, boxes=None)) for f in frames]


@pytest.mark.parametrize("boxed", [True, False])
@pytest.mark.parametrize("settings", [{}, {"method": "hungarian"}, {"online": True}])
def test_colours_tell_who_turned_back_unseen(settings, boxed):
    truth, seen = meeting()
    frames = filmed(seen, COLOURS[:2])
    frames = frames if boxed else without_boxes(frames)
    assert errors(run(frames, fps=FPS, **settings), truth)[-10:].max() < 10
    blind = by_track(run(frames, fps=FPS, appearance=False, **settings))
    assert not abs(blind[-1, 0] - truth[-1, 0]).max() < 10 > abs(blind[0, 0] - truth[0, 0]).max()


def test_colours_that_are_all_alike_change_nothing():
    xs = 240 + 6 * (np.arange(60.0)[:, None] - 30) * [1, -1, 0.5]
    seen = along(xs, [150, 150, 90])
    seen[26:35, :2] = np.nan
    frames = filmed(seen, [COLOURS[0]] * 3)
    tracks = by_track(run(frames, fps=FPS))
    assert tracks.shape[1] == 3
    np.testing.assert_array_equal(tracks, by_track(run(frames, fps=FPS, appearance=False)))


@pytest.mark.parametrize(("colour", "tracks"), [(COLOURS[1], 2), (COLOURS[2], 3)])
def test_someone_gone_for_long_is_known_again_and_a_stranger_is_not(colour, tracks):
    xs = 240 + 120 * np.sin(np.arange(200)[:, None] / 15 + [0, 2, 5])
    seen = along(xs, [80, 200, 200])
    seen[50:, 1] = seen[:170, 2] = np.nan
    assert by_track(run(filmed(seen, [*COLOURS[:2], colour]), fps=FPS)).shape[1] == tracks


@offline_and_online
def test_a_camera_that_jerks_changes_no_identity(online):
    truth = along(np.tile([150.0, 180, 210, 240], (30, 1)), 150, height=40)
    shifts = np.zeros((30, 2), int)
    shifts[15:, 0] = 30  # Onto the neighbour's place.
    tracked = run(filmed(truth, [COLOURS[0]] * 4, shifts), fps=FPS, online=online)
    assert errors(tracked, truth + shifts[:, None, None]).max() < 6


@pytest.mark.parametrize("fps", [7, 200])
@pytest.mark.parametrize("method", METHODS)
def test_spans_are_in_seconds(fps, method):
    seconds = np.arange(0.5, 2.5, 1 / fps)
    truth = along(100 + 150 * seconds[:, None], [200, 500], height=200)
    seen = truth.copy()
    hidden, missed = abs(seconds - 1.5) < 0.5, abs(seconds - 0.93) < 0.08
    seen[hidden, 0] = seen[missed, 1] = seen[seconds > 2, 1, 9] = np.nan
    frames = detect(seen)
    false = detect(truth[:, :1] + 900)
    for time in np.flatnonzero(missed):
        frames[time] = Frame(Poses.concatenate([frames[time].poses, false[time].poses]))
    misses = errors(run(frames, fps=fps, method=method), truth)
    assert np.nanmax(misses) < 15 and np.isfinite(misses[missed, 1]).all()
    assert np.isnan(misses[abs(seconds - 1.5) < 0.3, 0]).all()


@pytest.mark.parametrize("box", [None, [0, 0, 0, 0]])
def test_a_time_lapse_is_tracked_and_so_are_poses_with_empty_boxes(box):
    truth = side_by_side(20)
    boxes = box and np.array([box] * 2, float)
    frames = [Frame(replace(frame.poses, boxes=boxes)) for frame in detect(truth)]
    assert np.nanmax(errors(run(frames, fps=0.1), truth)) < 15


def test_a_fast_camera_may_film_fast_animals():
    turns = np.arange(200)[:, None] / 12 + [0, 2, 4]  # Over two circles a second, nose to tail.
    truth = along(500 + 200 * np.cos(turns), 500 + 200 * np.sin(turns), height=150)
    assert errors(run(detect(truth), fps=200), truth).max() < 15


def test_a_hidden_body_keeps_its_box_and_has_no_joints():
    truth = along(100 + 5 * np.arange(40.0)[:, None], 150)
    seen = truth.copy()
    seen[15:25] = np.nan
    true_box, poses = (
        filmed(truth, COLOURS[:1])[20].poses.boxes,
        run(filmed(seen, COLOURS[:1]), fps=FPS)[20],
    )
    assert abs(poses.boxes - true_box).max() < 4 and not poses.present.any()


@offline_and_online
def test_a_count_brings_back_whoever_reappears_far_away(online):
    truth = side_by_side(100, people=3)
    truth[50:, 0] += 1500
    truth[30:50, 0] = np.nan
    assert by_track(run(detect(truth), online=online)).shape[1] == 4
    assert np.nanmax(errors(run(detect(truth), online=online, count=3), truth)[60:]) < 15


@offline_and_online
@pytest.mark.parametrize("count", [1, 2, 4])
def test_there_are_never_more_identities_than_the_count(online, count):
    rng = np.random.default_rng(count)
    seen = along(rng.uniform(0, 500, 6) + rng.normal(0, 9, (50, 6)).cumsum(axis=0), 150, 200)
    seen[(rng.random((10, 6)) < 0.4).repeat(5, axis=0)] = np.nan
    tracked = run(detect(seen), fps=FPS, online=online, count=count)
    assert by_track(tracked).shape[1] == count
    there = np.isfinite(seen).all(axis=(2, 3)).sum(axis=1).clip(max=count)
    assert sum(map(len, tracked)) > 0.7 * there.sum()


@offline_and_online
def test_a_surplus_body_does_not_get_the_identity_of_one_that_is_hidden(online):
    truth = side_by_side(50)
    truth[:5, 1] = truth[45:, 1] = truth[20:28, 0] = np.nan
    tracked = run(detect(truth), fps=FPS, online=online, count=1)
    assert np.nanmax(abs(by_track(tracked) - side_by_side(50)[:, :1])) < 60
    assert errors(tracked, truth[:, :1])[30:].max() < 15


def test_online_a_false_alarm_gives_up_a_counted_identity():
    truth = side_by_side(20)
    truth[0, 0] = truth[3:, 1] = np.nan
    tracked = run(detect(truth), fps=FPS, online=True, count=1)
    assert errors(tracked, truth[:, :1])[10:].max() < 15


@pytest.mark.parametrize("method", METHODS)
def test_online_each_result_comes_before_the_next_frame_is_read(method):
    truth, read = side_by_side(40), []
    seen = truth.copy()
    seen[20:23, 0] = np.nan
    frames = [Frame(f.poses, boxes=np.array([[0, 0, 900, 900, 1.0]])) for f in detect(seen)]
    stream = (read.append(frame) or frame for frame in frames)
    tracked = []
    for poses in Tracker(method, online=True)(stream, COCO):
        tracked.append(poses)
        assert len(read) == len(tracked)
    assert errors(tracked, truth)[:25].max() < 30
    assert (tracked[21].joint_scores.max(axis=1) == 0).sum() == 1


def test_the_moment_to_check_is_where_two_alike_were_hidden_together():
    xs = np.minimum(6 * abs(np.arange(80) - 40.0)[:, None] - 55, 150).clip(5) * [-1, 1]
    seen = along(np.column_stack([300 + xs, np.full(80, 900)]), 150, height=100)
    seen[:3] = seen[32:48, :2] = np.nan
    tracks = Tracker()(detect(seen), COCO, FPS)
    ids = [poses.track_ids[poses.joints[:, 0, 0].argsort()] for poses in tracks]
    assert {(abs(d.frame - 48) < 3, *sorted(d.track_ids)) for d in tracks.doubts} == {
        (True, *sorted(ids[10][:2]))
    }


@offline_and_online
def test_bodies_that_stay_apart_leave_nothing_to_check_under_a_count(online):
    tracks = Tracker(count=3, online=online)(detect(side_by_side(8, people=3)), COCO, FPS)
    assert by_track(list(tracks)).shape[1] == 3 and not tracks.doubts


def test_a_margin_is_the_loss_by_the_best_other_matching():
    for odds in np.random.default_rng(0).uniform(1, 9, (20, 2, 2)):
        totals = sorted(odds[order, [0, 1]].sum() for order in permutations(range(2)))
        matches = assign(odds + 20)
        np.testing.assert_allclose(matches.margins, totals[1] - totals[0])
        assert (matches.rivals == 1 - matches.rows).all()
