"""`track` on videos, MOTChallenge sequences and live sources."""

import json
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import av
import numpy as np
import pytest

import posearena
from posearena.errors import InputError
from posearena.formats import read_split
from posearena.formats.images import read_image, write_image
from posearena.formats.video import VideoWriter, read_frames
from posearena.inference import Detection, Estimator
from posearena.inference.batching import Batching
from posearena.inference.tracked import track
from posearena.structures import Poses, Skeleton
from posearena.tracking import Doubt, Tracker, Tracks

COUNT, SIZE = 12, np.array([20, 40])
SHAPE = np.array([[0.5, 0.1], [0.2, 0.5], [0.8, 0.5], [0.5, 0.9]])


def corners(frame):
    """Of a red, a green and a blue walker."""
    return np.array([[10 + 2 * frame, 4], [130 - 2 * frame, 50], [60 + frame, 100]])


def picture(frame):
    image = np.zeros((144, 160, 3), np.uint8)
    for channel, (x, y) in enumerate(corners(frame)):
        image[y : y + SIZE[1], x : x + SIZE[0], channel] = 255
    return image


class Spotter(Estimator):
    """Finds the walkers by their colours, in batches of four. Its poses have no boxes."""

    batching = Batching(4, on_cpu=True)
    run_network = decode = None

    def __init__(self, needs_boxes=False):
        self.skeleton, self.needs_boxes = Skeleton.from_names("abcd"), needs_boxes

    def run(self, requests):
        return self.batching.map(lambda all: (map(self.spot, b) for b in all), requests, len)

    def spot(self, request):
        starts = [np.argwhere(request.image[..., c] > 150).min(axis=0)[::-1] for c in range(3)]
        joints = np.array(starts)[:, None] + SHAPE * SIZE
        return Detection(Poses(joints, np.full((3, 4), 0.9), np.full(3, 0.9)), boxes=request.boxes)


@pytest.fixture
def sequence(tmp_path):
    """As MOTChallenge publishes one, at 7 frames a second."""
    folder = tmp_path / "train" / "walk"
    for frame in range(COUNT):
        write_image(folder / f"img1/{frame + 1:06}.png", picture(frame))
    rows = [(n + 1, id, *at + 1) for n in range(COUNT) for id, at in enumerate(corners(n), 1)]
    for name, line in ("gt", "{},{},{},{},20,40,1,1,1\n"), ("det", "{0},-1,{2},{3},20,40,0.9\n"):
        (folder / name).mkdir()
        (folder / name / f"{name}.txt").write_text("".join(line.format(*row) for row in rows))
    (folder / "seqinfo.ini").write_text(f"[Sequence]\nframeRate=7\nseqLength={COUNT}\n")
    return folder


def test_a_folder_of_sequences_is_tracked_in_its_own_boxes_and_scored(sequence, tmp_path):
    shutil.copytree(sequence, sequence.with_name("again"))
    for _ in range(2):
        track(Spotter(needs_boxes=True), sequence.parent, tmp_path / "out")
    scores = posearena.evaluate(sequence.parent, tmp_path / "out")
    assert list(scores.sequences) == ["again", "walk"]
    assert scores.metrics["idf1"] == 100 and scores.metrics["motp"] > 97
    assert np.loadtxt(tmp_path / "out/walk.txt", delimiter=",")[:, :2].min(axis=0).tolist() == [
        1,
        1,
    ]


def test_the_rate_is_found_and_doubts_are_numbered_as_the_output(sequence, tmp_path, monkeypatch):
    rates = []

    class Noting(Tracker):
        def __call__(self, frames, skeleton, fps):
            rates.append(fps)
            return super().__call__(frames, skeleton, fps)

    doubts = [Doubt(2, (1,), 0.2, "new"), Doubt(7, (0, 2), 0.4, "crossing")]
    monkeypatch.setattr(Tracks, "doubts", doubts)

    with VideoWriter(video := tmp_path / "clip.mp4", 14) as writer:
        for frame in range(COUNT):
            writer.write(picture(frame))
    first, _ = track(Spotter(), sequence / "img1", tmp_path / "a.txt", tracker=Noting())
    assert str(first) == "0:01.00, frame 8: track 1 may have changed places with 3 (40%)"
    first, _ = track(Spotter(), video, tmp_path / "a.json", tracker=Noting())
    assert (first.frame, first.seconds, first.track_ids) == (7, pytest.approx(0.5), (0, 2))
    track(Spotter(), sequence, tmp_path / "a.csv", tracker=Noting(), fps=200)
    assert rates == [7, 14, 200]


def test_mistakes_are_explained_and_the_users_files_survive(sequence, tmp_path):
    truth, boxes, out = sequence / "gt/gt.txt", sequence / "det/det.txt", tmp_path / "out.txt"
    (large := tmp_path / "large.txt").write_text("1,-1,900,500,80,200,1\n")
    before = truth.read_bytes(), boxes.read_bytes()
    for options, complaint in [
        ({"out": truth}, "is not MOTChallenge tracks that posearena wrote"),
        ({"out": boxes, "boxes": boxes}, "is one of the inputs"),
        ({"out": out, "boxes": large}, "lie off frames of 160 by 144"),
        ({"out": out, "boxes": tmp_path}, "walk needs its boxes"),
    ]:
        with pytest.raises(InputError, match=complaint):
            track(Spotter(), sequence, **options)
    (sequence / "img1/000003.png").unlink()
    with pytest.raises(InputError, match=r"000004\.png: would be frame 3"):
        track(Spotter(), sequence, out)
    assert before == (truth.read_bytes(), boxes.read_bytes()) and not out.exists()


def test_online_poses_are_yielded_before_the_next_picture_is_taken():
    taken = []
    camera = (taken.append(frame) or picture(frame) for frame in range(COUNT))
    for frame, poses in enumerate(posearena.track_frames(Spotter(), camera, online=True, count=2)):
        assert taken[-1] == frame
        assert frame < 5 or sorted(poses.track_ids) == [0, 1]
    assert len(taken) == COUNT


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
@pytest.mark.parametrize("ending", [".txt", ".csv", ".json"])
def test_a_live_sources_results_are_in_the_file_while_it_runs(tmp_path, ending):
    """The camera sends its last frames only once the one before has its result."""
    os.mkfifo(pipe := tmp_path / "camera")
    out = tmp_path / f"tracks{ending}"

    def last_frame():
        with suppress(OSError, IndexError, ValueError):  # There is none yet.
            if ending == ".json":
                return json.loads(out.read_text())[-1]["image_id"]
            return int(out.read_text().splitlines()[-1].split(",")[0]) - (ending == ".txt")

    def camera():
        with pipe.open("wb", 0) as file, av.open(file, "w", "nut", {"flush_packets": "1"}) as sent:
            stream, waited = sent.add_stream("rawvideo", 10), []
            codec = stream.codec_context
            codec.width, codec.height, codec.pix_fmt = 160, 144, "rgb24"
            for frame in range(COUNT):
                sent.mux(stream.encode(av.VideoFrame.from_ndarray(picture(frame), "rgb24")))
                if frame >= 8:
                    deadline = time.monotonic() + 5
                    while time.monotonic() < deadline and last_frame() != frame:
                        time.sleep(0.005)
                    waited.append(last_frame())
        return waited

    with pytest.raises(InputError, match="needs --online"):
        track(Spotter(), pipe, out)
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(camera)
        track(Spotter(), pipe, out, tmp_path / "drawn.mp4", Tracker(online=True))
    assert sending.result() == [8, 9, 10, 11]
    assert len(list(read_frames(tmp_path / "drawn.mp4"))) == COUNT


def test_a_live_source_replaces_no_earlier_tracks(sequence, tmp_path):
    with VideoWriter(video := tmp_path / "clip.mkv", 10) as writer:
        writer.write(picture(0))
    track(Spotter(), sequence, out := tmp_path / "tracks.csv")
    before = out.read_bytes()
    with pytest.raises(InputError, match="cannot be played again"):
        track(Spotter(), video.as_uri(), out, tracker=Tracker(online=True))
    assert out.read_bytes() == before


def test_a_camera_may_use_one_array_for_every_picture():
    buffer = picture(0)
    camera = (np.add(picture(frame), 0, out=buffer) for frame in range(COUNT))
    for frame, poses in enumerate(posearena.track_frames(Spotter(), camera)):
        assert poses.joints[..., 0].min() == pytest.approx(14 + 2 * frame, abs=1)


@pytest.mark.parametrize(("model", "options"), [("gpn", []), ("mask-rcnn", ["--online"])])
def test_real_models_track_a_detectors_boxes(cli, compared, scenes, tmp_path, model, options):
    labels = read_split(scenes, "val")
    with VideoWriter(tmp_path / "clip.mp4", 10) as writer:
        for _ in range(8):
            writer.write(read_image(labels.path(0)))
    x0, y0, x1, y1 = labels.people_in(0).boxes[0]
    lines = (f"{frame},1,{x0 + 1},{y0 + 1},{x1 - x0},{y1 - y0},1\n" for frame in range(1, 9))
    (boxes := tmp_path / "det.txt").write_text("".join(lines))
    out = tmp_path / "tracks.txt"
    given = "--boxes", boxes, "--count", 1, "--out", out, *options
    cli("track", compared / model, tmp_path / "clip.mp4", *given)
    metrics = posearena.evaluate(boxes, out).metrics
    assert metrics["recall"] > 70 and metrics["precision"] == 100 and metrics["motp"] > 99
