"""sleap-io writes the files that are read, and opens those that are written."""

import json
import shutil
import sys
from fractions import Fraction

import h5py
import numpy as np
import pytest
import sleap_io as sio
from PIL import Image

from posearena.datasets.check import check
from posearena.datasets.convert import convert
from posearena.errors import InputError
from posearena.formats import read_annotations, read_results, read_split
from posearena.formats.listed import read_listed_image, read_listed_reduced
from posearena.formats.model_labels import model_labels
from posearena.formats.origins import Origin, Place
from posearena.formats.pose_output import ListedOutput, PoseOutput
from posearena.formats.sleap import Sleap
from posearena.formats.supplement import is_model_labelled
from posearena.formats.video import read_frames
from posearena.outputs import claim
from posearena.structures import Poses, Skeleton
from tests.formats.video_files import encode

NODES = ["snout", "wing1", "wing2", "tail"]
FLY = Skeleton.from_names(NODES, [("snout", "tail")])
RNG = np.random.default_rng(0)
PIXELS = RNG.integers(0, 256, (12, 6, 8, 3), np.uint8).repeat(8, 1).repeat(8, 2)
JOINTS = RNG.uniform(3, 44, (12, 2, 4, 2)).round(2)  # Frames, animals, nodes.
JOINTS[:, 0, 1] = np.nan
LABELLED = [2, 7, 11]


def fly(name="fly", nodes=NODES):
    return sio.Skeleton(list(nodes), [("snout", "tail")], [("wing1", "wing2")], name=name)


def pictures(folder):
    folder.mkdir(parents=True)
    paths = [str(folder / f"p{n}.png") for n in range(len(PIXELS))]
    for path, pixels in zip(paths, PIXELS, strict=True):
        Image.fromarray(pixels).save(path)
    return sio.Video(paths)


def film(path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    return closed(encode(path, PIXELS, g="4", **options))


def closed(path):
    return sio.Video(str(path), open_backend=False)


def project(*videos, frames=LABELLED, predicted=False, tracked=False):
    skeleton = fly()
    tracks = [sio.Track("male"), sio.Track("female")] if tracked else [None, None]

    def instance(joints, track):
        if not predicted:
            return sio.Instance.from_numpy(joints, skeleton, track)
        return sio.PredictedInstance.from_numpy(joints, skeleton, np.full(4, 0.75), 0.5, track)

    return sio.Labels(
        [
            sio.LabeledFrame(video, n, list(map(instance, JOINTS[n] + shift, tracks)))
            for shift, video in enumerate(videos)
            for n in frames
        ]
    )


def save(labels, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    sio.save_slp(labels, str(path), verbose=False, **options)
    return path


def assert_joints(found, expected):
    np.testing.assert_allclose(found, np.reshape(expected, (-1, 4, 2)), atol=1e-4)


def assert_perfect(results, truth):
    found = Poses.concatenate(list(read_results(results, truth)))
    assert_joints(found.joints, truth.people.labelled_joints)
    return found


def test_only_what_a_user_labelled_is_read(tmp_path):
    labels = project(video := pictures(tmp_path / "images"))
    guess = sio.PredictedInstance.from_numpy(JOINTS[0, 1], labels.skeleton, np.ones(4), 1.0)
    labels[0].instances.insert(0, guess)
    labels[1].instances[0].points["xy"][1] = 9, 9  # A hidden node keeps a place.
    labels.append(sio.LabeledFrame(video, 3, [guess]))
    labels.append(sio.LabeledFrame(video, 4))
    labels.append(sio.LabeledFrame(video, 5, is_negative=True))
    blank = sio.Instance.from_numpy(np.full((4, 2), np.nan), labels.skeleton)
    labels.append(sio.LabeledFrame(video, 6, [blank]))
    truth = read_annotations(save(labels, tmp_path / "a.slp"))
    assert truth.images.names.tolist() == ["p2.png", "p5.png", "p7.png", "p11.png"]
    assert_joints(truth.people.labelled_joints, JOINTS[LABELLED])
    assert (truth.noun, truth.skeleton.limbs) == ("fly", FLY.limbs)
    assert truth.skeleton.mirror.tolist() == [0, 2, 1, 3]
    assert np.array_equal(read_listed_image(truth, 1), PIXELS[5])


@pytest.mark.parametrize(
    "stored", ["D:\\lab\\{}\\cam.mp4", "/gone/{}/cam.mp4", "//nas/lab/{}/cam.mp4", "{}/cam.mp4"]
)
def test_videos_from_another_computer_are_found_near_the_file(tmp_path, stored):
    for day in "mon", "tue":
        film(tmp_path / day / "cam.mp4")
    videos = [closed(stored.format(day)) for day in ("mon", "tue")]
    truth = read_annotations(save(project(*videos), tmp_path / "labels" / "a.slp"))
    assert truth.images.names[[0, -1]].tolist() == ["mon/cam.mp4#2", "tue/cam.mp4#11"]
    frames = list(read_frames(tmp_path / "tue/cam.mp4"))
    assert np.array_equal(read_listed_image(truth, 4), frames[7].image)


def test_one_video_does_not_stand_for_two(tmp_path):
    film(tmp_path / "cam.mp4")
    path = save(
        project(closed("/gone/mon/cam.mp4"), closed("/gone/tue/cam.mp4")), tmp_path / "a.slp"
    )
    with pytest.raises(InputError, match="could be either"):
        read_annotations(path)


def test_a_url_is_only_a_name(tmp_path, monkeypatch):
    path = save(project(closed("gone.mp4")), tmp_path / "a.slp")
    with h5py.File(path, "r+") as file:
        file["videos_json"][0] = json.dumps({"backend": {"filename": "https://lab.invalid/a.mp4"}})
    monkeypatch.setattr("socket.socket", lambda *_, **__: pytest.fail("a socket was opened"))
    monkeypatch.setattr("socket.getaddrinfo", lambda *_, **__: pytest.fail("a host was sought"))
    assert "a.mp4: there is no such video" in check(path).splits["a.slp"].problems[0]
    film(tmp_path / "a.mp4")
    assert not check(path).num_problems


@pytest.mark.parametrize("plugin", ["opencv", "imageio"])
def test_a_package_has_its_projects_names_and_pixels(tmp_path, plugin):
    film(tmp_path / "data/walk.mp4")
    labels = project(sio.Video(str(tmp_path / "data/walk.mp4")), pictures(tmp_path / "data/stills"))
    linked = read_annotations(save(labels, tmp_path / "a.slp"))
    path = save(labels, tmp_path / "a.pkg.slp", embed="user", plugin=plugin)
    expected = [frame.image for frame in sio.load_slp(str(path))]
    shutil.rmtree(tmp_path / "data")
    truth = read_annotations(path.rename(tmp_path / "renamed.pkg.slp"))
    assert truth.images.names.tolist() == linked.images.names.tolist()
    assert np.array_equal([read_listed_image(truth, row) for row in range(6)], expected)
    assert np.array_equal(expected[3:], PIXELS[LABELLED])
    convert(tmp_path / "renamed.pkg.slp", tmp_path / "coco", "coco")
    assert np.array_equal(Image.open(next(tmp_path.glob("coco/**/p7.png"))), PIXELS[7])


def test_early_files_count_from_a_pixels_corner_and_swap_red_and_blue(tmp_path):
    path = save(project(pictures(tmp_path / "images")), tmp_path / "a.pkg.slp", embed="user")
    with h5py.File(path, "r+") as file:
        file["metadata"].attrs["format_id"] = 1.0
        del file["video0/video"].attrs["channel_order"]
        own = {"filename": ".", "dataset": "video0/video"}
        file["videos_json"][0] = json.dumps({"backend": own})
    truth = read_annotations(path)
    assert_joints(truth.people.labelled_joints, JOINTS[LABELLED] - 0.5)
    assert truth.images.names[0] == "p2.png"
    assert np.array_equal(read_listed_image(truth, 0), PIXELS[2, ..., ::-1])


def test_skeletons_are_categories(tmp_path):
    labels, order = project(closed("a.mp4")), [3, 0, 1, 2]
    reordered = fly("wasp", [NODES[n] for n in order])
    labels[0].instances[1] = sio.Instance.from_numpy(JOINTS[2, 1, order], reordered)
    labels.skeletons += [reordered, sio.Skeleton(["unused"])]
    truth = read_annotations(save(labels, tmp_path / "a.slp"))
    assert [each.name for each in truth.categories] == ["fly", "wasp"]
    assert_joints(
        np.sort(truth.people.labelled_joints, 0), np.sort(JOINTS[LABELLED].reshape(-1, 4, 2), 0)
    )
    convert(tmp_path / "a.slp", tmp_path / "again.slp")
    again = read_annotations(tmp_path / "again.slp")
    assert np.array_equal(again.people.category, truth.people.category)
    assert again.skeleton == truth.skeleton

    labels.skeletons.append(worm := sio.Skeleton(["front", "back"], name="worm"))
    labels[1].instances.append(sio.Instance.from_numpy(JOINTS[0, 1, :2], worm))
    with pytest.raises(InputError, match=r"'fly' and 'worm'.*--category"):
        read_annotations(path := save(labels, tmp_path / "b.slp"))
    assert read_annotations(path, "worm").people.joints.shape == (1, 2, 2)


def test_folders_of_splits_and_of_one_project(tmp_path):
    video, everything = closed("a.mp4"), list(range(12))
    save(project(video, frames=everything), tmp_path / "one/labels.v001.slp")
    save(project(video, predicted=True), tmp_path / "one/a.predictions.slp")
    save(project(video, frames=everything), tmp_path / "lone/train.slp")
    for name in "one", "lone":
        shares = [read_split(tmp_path / name, split).images.frames for split in ("train", "val")]
        assert sorted(np.concatenate(shares)) == everything and len(shares[1]) == 2
    for name in "skeleton.json", "training_config.json":
        (tmp_path / "lone" / name).write_text('{"nodes": []}')
    save(project(video, frames=[3]), tmp_path / "lone/val.pkg.slp")
    assert [len(read_split(tmp_path / "lone", split)) for split in ("train", "val")] == [12, 1]
    save(project(video), tmp_path / "one/labels.v002.slp")
    with pytest.raises(InputError, match=r"v001\.slp and labels\.v002\.slp both hold labels"):
        read_split(tmp_path / "one", "train")


def test_a_coco_dataset_is_not_displaced_by_a_project_in_its_folder(tmp_path, every_format):
    folder = shutil.copytree(every_format / "coco", tmp_path / "coco")
    save(project(closed("a.mp4")), folder / "labels.slp")
    assert read_split(folder, "val").format == "coco"


@pytest.mark.parametrize("name", ["r.slp", "r.h5", "labels.v001.000_walk.analysis.csv"])
def test_predictions_on_a_whole_video_are_scored_on_its_labelled_frames(tmp_path, name):
    truth = read_annotations(save(project(closed("C:/a/walk.mp4")), tmp_path / "a.slp"))
    found = project(closed("/b/walk.mp4"), frames=range(12), predicted=True, tracked=True)
    sio.save_file(
        found, str(path := tmp_path / name), **({"format": "analysis_h5"} if ".h5" in name else {})
    )
    poses = assert_perfect(path, truth)
    assert poses.track_ids.tolist() == [0, 1] * 3 and set(poses.scores) == {0.5}
    assert set(poses.joint_scores[poses.present]) == {0.75}


def test_predictions_on_one_of_a_packages_videos(tmp_path):
    labels = project(pictures(tmp_path / "mon"), pictures(tmp_path / "tue"))
    truth = read_annotations(path := save(labels, tmp_path / "a.pkg.slp", embed="user"))
    found = project(sio.load_slp(str(path)).videos[1], predicted=True)
    results = save(found, tmp_path / "out/r.slp", restore_original_videos=False)
    assert list(map(len, read_results(results, truth))) == [0, 0, 0, 2, 2, 2]
    assert_perfect(tmp_path / "a.pkg.slp", truth)


def test_files_that_hold_no_labels_say_why(tmp_path):
    path = save(project(closed("a.mp4"), predicted=True), tmp_path / "a.slp")
    with pytest.raises(InputError, match="no labels, only 6 predicted"):
        read_annotations(path)
    content = save(project(closed("a.mp4")), path).read_bytes()
    for broken in b"", b"text", content[: len(content) // 2]:
        path.write_bytes(broken)
        with pytest.raises(InputError, match=r"a\.slp: cannot be read as a SLEAP file"):
            read_annotations(path)
    path.write_bytes(content)
    with h5py.File(path, "r+") as file:
        dtype = file.pop("points").dtype
        file.create_dataset("points", (10**12,), dtype, chunks=(1000,))
    with pytest.raises(InputError, match="past the limit"):
        read_annotations(path)


def test_a_missing_extra_gives_the_command(tmp_path, monkeypatch):
    path = save(project(closed("a.mp4")), tmp_path / "a.slp")
    monkeypatch.setitem(sys.modules, "sleap_io.io.slp", None)
    with pytest.raises(InputError, match=r"pip install 'posearena\[sleap\]'"):
        read_annotations(path)


def test_a_converted_dataset_keeps_all_that_training_and_scoring_read(cli, every_format, tmp_path):
    cli("data", "convert", every_format / "coco", tmp_path / "out", "--format", "sleap")
    folder = (tmp_path / "out").rename(tmp_path / "moved")
    before, after = read_split(every_format / "coco", "val"), read_split(folder, "val")
    people = before.people[before.people.posed]
    np.testing.assert_array_equal(after.people.labelled_joints, people.labelled_joints)
    np.testing.assert_allclose(after.people.boxes, people.boxes)
    assert after.skeleton == before.skeleton
    opened = sio.load_slp(str(folder / "val.pkg.slp"))
    for side in np.inf, 40:
        assert np.array_equal(*(read_listed_reduced(each, 3, side)[0] for each in (before, after)))
    assert abs(opened[3].image - read_listed_image(before, 3).astype(int)).max() <= 2
    assert len(opened.skeleton.symmetries) == 8
    assert not check(folder).num_problems


@pytest.mark.parametrize("name", ["b.slp", "b.pkg.slp"])
def test_frames_tracks_and_background_come_back(tmp_path, name):
    labels = project(video := film(tmp_path / "walk.mp4"), frames=[4, 5, 6], tracked=True)
    labels.append(sio.LabeledFrame(video, 7, is_negative=True))
    before = read_annotations(save(labels, tmp_path / "a.slp"))
    convert(tmp_path / "a.slp", tmp_path / name)
    after, opened = read_annotations(tmp_path / name), sio.load_slp(str(tmp_path / name))
    assert after.images.names.tolist() == [f"walk.mp4#{n}" for n in (4, 5, 6, 7)]
    assert after.people.track_ids.tolist() == [0, 1] * 3 and after.images.sequences is not None
    assert np.array_equal(read_listed_image(after, 2), read_listed_image(before, 2))
    assert [frame.frame_idx for frame in opened] == [4, 5, 6, 7] and opened[3].is_negative
    assert abs(opened[2].image - read_listed_image(before, 2).astype(int)).mean() < 8


def test_a_models_labels_are_suggested_and_nothing_is_marked_negative(tmp_path):
    film(video := tmp_path / "walk.mp4")
    found = [(Place(n, video, (64, 48), n), posed(n)[:count]) for n, count in [(3, 2), (9, 0)]]
    Sleap().write_dataset(
        tmp_path / "out", {"train": model_labels(Origin(FLY, video, True), found)}
    )
    opened = sio.load_slp(str(path := tmp_path / "out/labels.pkg.slp"))
    assert [each.frame_idx for each in opened.suggestions] == [3, 9]
    assert opened.video.source_video.filename == str(video)
    assert opened.video[9].shape == (48, 64, 3)
    truth = read_annotations(path)
    assert truth.images.names.tolist() == ["walk.mp4#3"] and is_model_labelled(truth)


def write(path, origin, pictures):
    output = PoseOutput(path, Sleap(), origin)
    claim(output.files)
    with output.writer() as take:
        for place, poses in pictures:
            take(place, poses)


def posed(frame, tracks=None):
    present = ~np.isnan(JOINTS[frame, ..., 0])
    return Poses(JOINTS[frame], 0.75 * present, np.array([0.5, 0.25]), None, tracks)


def test_a_videos_poses_open_in_sleap_io_and_are_not_replaced_once_proofread(tmp_path):
    film(video := tmp_path / "walk.mp4")
    origin, path = Origin(FLY, video, True, tracked=True), tmp_path / "out.slp"
    frames = [(Place(n, video, (64, 48), n), posed(n, np.array([7, n]))) for n in (0, 1, 3)]
    frames.append((Place(4, video, (64, 48), 4), Poses.empty(4)))
    write(path, origin, frames[:1])
    write(path, origin, frames)
    opened = sio.load_slp(str(path))
    assert [(frame.frame_idx, len(frame)) for frame in opened] == [(0, 2), (1, 2), (3, 2), (4, 0)]
    assert [each.track.name for each in opened[2]] == ["track_7", "track_3"]
    assert_joints([each.numpy() for each in opened[2]], JOINTS[3])
    assert [each.score for each in opened[2]] == [0.5, 0.25]
    assert opened[2].image.shape[:2] == (48, 64)
    save(opened, path)
    with pytest.raises(InputError, match="would be overwritten"):
        write(path, origin, frames)


@pytest.mark.parametrize("embed", [False, "user"])
def test_poses_for_a_dataset_are_its_results(tmp_path, embed):
    film(tmp_path / "walk.mp4")
    labels = project(sio.Video(str(tmp_path / "walk.mp4")), pictures(tmp_path / "stills"))
    truth = read_annotations(path := save(labels, tmp_path / "a.slp", embed=embed))
    output = PoseOutput(tmp_path / "out/r.slp", Sleap(), Origin(FLY, path, False))
    ListedOutput(output, truth).write([truth.people_in(n).as_poses() for n in range(6)])
    assert_perfect(output.path, truth)
    assert np.array_equal(sio.load_slp(str(output.path))[4].image, PIXELS[7])


def test_sleap_counts_the_stored_pixels_of_a_stretched_video(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    film(video := tmp_path / "wide.mp4", prepare=widen)
    truth = read_annotations(path := save(project(sio.Video(str(video))), tmp_path / "a.slp"))
    assert_joints(truth.people.labelled_joints, JOINTS[LABELLED] * [2, 1] + [0.5, 0])
    assert read_listed_image(truth, 0).shape == (48, 128, 3)
    output = PoseOutput(tmp_path / "r.slp", Sleap(), Origin(FLY, path, False))
    ListedOutput(output, truth).write([truth.people_in(n).as_poses() for n in range(3)])
    assert_joints([each.numpy() for each in sio.load_slp(str(output.path))[0]], JOINTS[2])
    assert_perfect(output.path, truth)
