"""Labels on frames: any frame, in any order, is the one that decoding from the start gives."""

import multiprocessing
from dataclasses import replace
from fractions import Fraction
from functools import partial
from multiprocessing.pool import ThreadPool

import av
import numpy as np
import pytest
from PIL import Image

from posearena.datasets.check import _conflicts
from posearena.errors import InputError
from posearena.formats.listed import listed_size, prepare_videos, read_listed_image
from posearena.formats.records import Records, listed_images
from posearena.formats.video import read_frames, spool
from posearena.structures import Skeleton
from tests.formats.video_files import encode

COUNT = 50
PICTURES = [
    np.roll(np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8), n, 1)
    .repeat(4, 0)
    .repeat(4, 1)
    // 2
    + 2 * n
    for n in range(COUNT)
]
IRREGULAR = np.random.default_rng(0).integers(10, 200, COUNT).cumsum().tolist()
REORDERED = {"g": "12", "bf": "3"}
X264 = {"x264-params": "keyint=12:bframes=3:b-adapt=0:scenecut=0"}


def turned_and_stretched(stream):
    stream.codec_context.sample_aspect_ratio = Fraction(3, 2)
    stream.set_display_rotation(90)


def as_jpeg(stream):
    stream.codec_context.pix_fmt = "yuvj420p"


SEEKABLE = {
    "b-frames.mp4": X264,
    "b-frames.mkv": X264,
    "b-frames.avi": X264,
    "b-frames.mts": X264,
    "fragments.mp4": X264 | {"muxer": {"movflags": "frag_keyframe+empty_moov"}},
    "open-gop.mp4": {"x264-params": X264["x264-params"] + ":open-gop=1"},
    "variable.mp4": X264 | {"rate": 1000, "times": IRREGULAR},
    "variable.mkv": X264 | {"rate": 1000, "times": IRREGULAR},
    "trimmed.mp4": X264 | {"times": list(range(-5, COUNT - 5))},
    "phone.mov": X264 | {"prepare": turned_and_stretched, "sound": 2},
    "hevc.mp4": {"codec": "libx265", "x265-params": "keyint=12:log-level=none:pools=none"},
    "mpeg4.mp4": {"codec": "mpeg4", **REORDERED},
    "mpeg4.avi": {"codec": "mpeg4", "g": "12"},
    "dropped.avi": {"codec": "mjpeg", "prepare": as_jpeg, "times": list(range(0, 2 * COUNT, 2))},
    "vp9.webm": {"codec": "libvpx-vp9", "g": "12", "deadline": "realtime"},
    "ffv1.mkv": {"codec": "ffv1"},
}
OTHERS = {
    "program.mpg": {"codec": "mpeg2video", **REORDERED},
    "reordered.avi": {"codec": "mpeg4", **REORDERED},
    "refresh.mp4": {"x264-params": "keyint=12:intra-refresh=1:bframes=0"},
    "interlaced.mp4": {"x264-params": "keyint=12:interlaced=1"},
    "windows.wmv": {"codec": "wmv2", "g": "12"},
}


def on_frames(path, numbers):
    images = listed_images([path.name] * len(numbers), frames=np.array(numbers))
    records = Records.of(range(len(numbers)), np.tile([[5.0, 5], [30, 20]], (len(numbers), 1, 1)))
    return records.as_labels(Skeleton.from_names(["head", "tail"]), images, path.parent)


@pytest.fixture
def passes(monkeypatch):
    """A list that grows whenever a video is decoded from its start."""
    begun = []
    monkeypatch.setattr(spool, "read_frames", lambda *given: begun.append(1) or read_frames(*given))
    return begun


@pytest.mark.parametrize("name", SEEKABLE | OTHERS)
def test_frames_in_random_order_are_those_of_one_pass(tmp_path, passes, name):
    path = encode(tmp_path / name, PICTURES, **(SEEKABLE | OTHERS)[name])
    expected = {frame.index: frame.image for frame in read_frames(path)}
    labels = on_frames(path, list(expected))
    for row in np.random.default_rng(0).permutation(2 * len(labels)) // 2:
        assert np.array_equal(read_listed_image(labels, row), expected[row]), row
    assert tuple(listed_size(labels, 3)) == expected[3].shape[1::-1]
    assert len(passes) <= (0 if name in SEEKABLE else 3)


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")  # FFmpeg's own threads.
@pytest.mark.parametrize("name", ["b-frames.mp4", "program.mpg"])
def test_threads_and_forked_workers_get_the_same_frames(tmp_path, passes, name):
    path = encode(tmp_path / name, PICTURES, **(SEEKABLE | OTHERS)[name])
    expected = np.array([frame.image for frame in read_frames(path)])
    labels, rows = on_frames(path, range(COUNT)), np.random.default_rng(0).permutation(COUNT)
    read = partial(read_listed_image, labels)
    with ThreadPool(4) as threads:
        assert np.array_equal(list(threads.imap(read, range(COUNT))), expected)
    assert len(passes) <= 1
    prepare_videos(labels)
    with multiprocessing.get_context("fork").Pool(2) as workers:
        assert np.array_equal(workers.map_async(read, rows, 1).get(30), expected[rows])
    assert np.array_equal(list(map(read, rows)), expected[rows])
    assert len(passes) <= 2


@pytest.mark.parametrize("name", ["b-frames.mp4", "b-frames.mkv", "mpeg4.avi"])
def test_frames_after_a_hole_keep_their_numbers(tmp_path, name):
    path = encode(tmp_path / name, PICTURES, **SEEKABLE[name])
    with av.open(path) as container:
        start, *_, stop = [packet.pos for packet in container.demux()][26:32]
    content = path.read_bytes()
    path.write_bytes(content[:start] + bytes(stop - start) + content[stop:])
    expected = {frame.index: frame.image for frame in read_frames(path, [])}
    assert len(expected) < COUNT
    labels = on_frames(path, range(COUNT))
    for row in np.random.default_rng(0).permutation(COUNT):
        if row in expected:
            assert np.array_equal(read_listed_image(labels, row), expected[row])
        else:
            with pytest.raises(InputError, match=f"{name}: .*frame {row}"):
                read_listed_image(labels, row)


def test_what_is_not_there_is_named(tmp_path):
    path = encode(tmp_path / "a.mp4", PICTURES[:5])
    with pytest.raises(InputError, match=r"a\.mp4: there is no frame 5: the last is frame 4"):
        read_listed_image(on_frames(path, [5]), 0)
    with pytest.raises(InputError, match=r"b\.mp4: there is no such video"):
        read_listed_image(on_frames(tmp_path / "b.mp4", [0]), 0)


def test_pages_of_a_stack_are_frames(tmp_path):
    first, *others = map(Image.fromarray, PICTURES[:6])
    first.save(path := tmp_path / "stack.tif", save_all=True, append_images=others)
    labels = on_frames(path, [0, 4])
    assert np.array_equal(read_listed_image(labels, 1), PICTURES[4])
    assert listed_size(labels, 1).tolist() == [64, 48]


def test_frames_of_one_video_are_different_pictures(tmp_path, monkeypatch):
    from posearena.training import fingerprints

    path = encode(tmp_path / "a.mp4", PICTURES[:9])
    train, val = on_frames(path, [0, 1, 2]), on_frames(path, [3, 4, 5])
    assert not list(_conflicts(train, val))
    [conflict] = _conflicts(train, replace(val, images=on_frames(path, [2, 3, 4]).images))
    assert conflict.startswith("1 picture is in both") and conflict.endswith("a.mp4#2.")
    assert fingerprints.labels_hash(train) != fingerprints.labels_hash(val)
    read = []
    monkeypatch.setattr(fingerprints, "_of_file", lambda path: read.append(path) or b"")
    fingerprints.Fingerprint.of(train)
    assert read == [path]
