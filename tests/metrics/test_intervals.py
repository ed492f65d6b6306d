"""Resampled figures agree with the scorers, and their intervals cover the truth."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import ttest_ind

from posearena.datasets.generate import FORMATS
from posearena.formats import read_annotations, read_results, read_split
from posearena.metrics import protocol_named, score
from posearena.metrics.bootstrap import Bootstrap
from posearena.metrics.slices import bands
from posearena.structures import Images, People
from tests.formats.animals import labels
from tests.formats.coco_files import save
from tests.staging import by_image, flawed, lined_up

OKS = protocol_named("coco")


def copied(truth, poses, times):
    """The data with each row really there so many times. A copied sequence is a new one."""
    copies = [np.flatnonzero(times > n) for n in range(int(times.max()))]
    rows = np.concatenate(copies)
    images = Images.concatenate([truth.images[part] for part in copies])
    if images.sequences is not None:
        suffix = np.arange(len(copies)).repeat(list(map(len, copies))).astype(str)
        images = replace(images, sequences=np.char.add(images.sequences, suffix))
    people = [truth.people_in(row) for row in rows]
    people = [replace(each, image=np.full(len(each), n)) for n, each in enumerate(people)]
    images = replace(images, ids=np.arange(len(rows)))
    return replace(truth, images=images, people=People.concatenate(people)), [
        poses[r] for r in rows
    ]


@pytest.mark.parametrize("format", FORMATS)
def test_a_resample_scores_as_a_real_copy_of_it_does(every_format, format):
    truth = read_split(every_format / format, "val")
    poses, bootstrap = flawed(truth, seed=0), Bootstrap(truth, resamples=3)
    protocol = protocol_named(truth.protocol)
    matches = protocol.match(truth, poses)
    for n, times in enumerate(bootstrap.weights):
        metrics = score(*copied(truth, poses, times)).metrics
        expected = metrics[protocol.metric]
        assert 5 < expected < 95
        assert protocol.headline(matches, bootstrap.weights)[n] == pytest.approx(expected)
        if protocol.tracks and truth.people.track_ids is not None:
            assert protocol.mota(matches, bootstrap.weights)[n] == pytest.approx(metrics["mota"])


def test_a_band_of_real_images_scores_as_those_images_alone(real):
    truth = read_annotations(real[0])
    poses = read_results(real[1][0], truth)
    matches, bootstrap = OKS.match(truth, poses), Bootstrap(truth, resamples=20)
    banded = bands(matches.true)
    assert all((sum(each.values()) == 1).all() for each in banded.values()) and len(banded) == 3
    for band, people in banded["people"].items():
        rows, counts = np.unique(matches.true.image[people], return_counts=True)
        assert (counts.min(), counts.max()) == (band.low, band.high)
        alone = score(truth.subset(rows), [poses[row] for row in rows]).metrics["ap"]
        assert bootstrap.rate(OKS, matches, people).value == pytest.approx(alone)


def test_overlap_is_the_highest_iou_with_another_person():
    truth = lined_up([2] * 40)
    joints = truth.people.joints.copy()
    joints[1:40:2] = joints[0:40:2] + np.array([100, 0])  # Half of a box that is 200 px wide.
    truth = replace(truth, people=replace(truth.people, joints=joints))
    apart, together = bands(OKS.match(truth, flawed(truth, 0)).true)["overlap"]
    assert (apart.mean, together.mean, together.people) == (0, pytest.approx(1 / 3), 40)


def test_intervals_cover_the_true_difference_95_times_in_100():
    rng = np.random.default_rng(0)
    world = lined_up(rng.integers(1, 4, 4000))
    people = world.people
    hardness = rng.lognormal(0, 0.3, len(world))[people.image]  # Shared, so that pairing matters.
    models = []
    for noise in 5.0, 5.5:
        joints = people.joints + (noise * hardness)[:, None, None] * rng.normal(
            size=people.joints.shape
        )
        scores = 1 / hardness + rng.normal(0, 0.3, len(people))
        models.append(by_image(world, people.image, joints, scores))
    difference = np.subtract(*(score(world, poses).metrics["ap"] for poses in models))

    covered = []
    for trial in range(200):
        rows = np.sort(rng.choice(len(world), 60, replace=False))
        sample = world.subset(rows)
        bootstrap = Bootstrap(sample, resamples=100, seed=trial)
        matched = (OKS.match(sample, [poses[row] for row in rows]) for poses in models)
        gap = bootstrap.estimate(*([OKS.headline(each, bootstrap.weights)] for each in matched))
        covered.append(gap.low <= difference <= gap.high)
    assert 0.92 <= np.mean(covered) <= 0.985, np.mean(covered)


def test_seeds_alone_give_welchs_interval():
    first, second = [70.1, 72.5, 71.2], [69.0, 69.4, 68.1, 70.3]
    samples = ([np.full(9, value) for value in each] for each in (first, second))
    gap = Bootstrap(lined_up([1] * 5), resamples=8).estimate(*samples)
    expected = ttest_ind(first, second, equal_var=False).confidence_interval()
    assert (gap.low, gap.high) == pytest.approx(expected)


def test_one_sequence_gives_no_interval(every_format):
    truth = read_split(every_format / "posetrack18", "val").subset(np.arange(5))
    protocol, poses = protocol_named("posetrack"), flawed(truth, 0)
    estimate = Bootstrap(truth).rate(protocol, protocol.match(truth, poses))
    assert estimate.value == pytest.approx(score(truth, poses).metrics["ap"])
    assert np.isnan([estimate.low, estimate.high]).all()


@pytest.mark.parametrize(("frames", "unit", "count"), [(29, "sequence", 1), (60, "segment", 6)])
def test_a_lone_video_is_resampled_in_unbroken_segments(tmp_path, frames, unit, count):
    truth = read_annotations(save(tmp_path / "clip.json", labels(bodies=1, pictures=frames)))
    truth = replace(truth, images=replace(truth.images, sequences=np.full(frames, "clip")))
    bootstrap = Bootstrap(truth)
    assert (bootstrap.unit, bootstrap.count) == (unit, count)
    assert not np.ptp(bootstrap.weights.reshape(-1, count, frames // count), axis=2).any()
