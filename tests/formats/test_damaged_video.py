"""Every frame shows its own number, so a reader's numbering can be checked against the pixels."""

import re
from fractions import Fraction

import av
import numpy as np
import pytest

from posearena.errors import InputError
from posearena.formats.video import read_frames
from posearena.prefetch import prefetched
from tests.formats.video_files import encode

COUNT = 100
NOISE = np.random.default_rng(0).integers(90, 160, (COUNT, 16, 28, 1), np.uint8)
PICTURES = NOISE.repeat(4, 1).repeat(4, 2).repeat(3, 3)
PICTURES[:, :16] = 255 * (np.arange(COUNT)[:, None] >> np.arange(112) // 16 & 1)[:, None, :, None]
QUALITY = {"g": "10", "qmax": "4", "sc_threshold": "1000000000"}
H264 = {"codec": "libx264", "g": "10", "sc_threshold": "0", "b_strategy": "0"}
VP9 = {"codec": "libvpx-vp9", "g": "10", "cpu-used": "8", "deadline": "realtime", "b": "500k"}
KINDS = {
    "a.mp4": {**H264, "muxer": {"movflags": "faststart"}},
    "a.m4v": {**H264, "muxer": {"movflags": "faststart"}},
    "a.mov": {"codec": "mpeg4", **QUALITY, "muxer": {"movflags": "faststart"}},
    "a.avi": {"codec": "mpeg4", **QUALITY},
    "reordered.avi": H264,
    "a.mkv": {**H264, "muxer": {"cluster_time_limit": "200"}},
    "a.webm": {**VP9, "muxer": {"cluster_time_limit": "200"}},
    "no_duration.webm": {**VP9, "muxer": {"live": "1", "cluster_time_limit": "200"}},
    "a.mpg": {"codec": "mpeg2video", "bf": "2", **QUALITY},
    "a.mpeg": {"codec": "mpeg1video", **QUALITY},
    "a.wmv": {"codec": "wmv2", **QUALITY},
    "a.mts": H264,
    "interlaced.mts": {**H264, "flags": "+ildct+ilme"},
}


def shown(frame):
    """The number in the picture, or None if the picture is spoiled."""
    number = int((frame.image[8, 8::16, 1] > 128) @ (1 << np.arange(7)))
    return number if np.abs(PICTURES[number % COUNT] - frame.image.astype(int)).mean() < 8 else None


def positions(path):
    with av.open(path) as container:
        return [packet.pos for packet in container.demux(video=0) if packet.pos is not None]


def overwrite(path, start, new):
    content = path.read_bytes()
    path.write_bytes(content[:start] + new + content[start + len(new) :])


def named(lost, fate):
    spans = re.findall(rf"frames? (\d+)(?: to (\d+))? \([^)]*\) \w+ {fate}", " ".join(lost))
    return {n for first, last in spans for n in range(int(first), int(last or first) + 1)}


def read(path):
    """The frames and the messages. Every unspoiled frame must have its true number and time."""
    frames = list(prefetched(read_frames(path, lost := [])))
    good = [(frame, number) for frame in frames if (number := shown(frame)) is not None]
    # A decoder conceals damage with an earlier picture.
    good = [(frame, number) for frame, number in good if frame.index not in named(lost, "damaged")]
    assert [frame.index for frame, _ in good] == [number for _, number in good]
    assert [frame.seconds for frame, _ in good] == pytest.approx([n / 25 for _, n in good])
    assert (np.diff([frame.index for frame in frames]) > 0).all()
    assert all(message.startswith(f"{path}: ") for message in lost)
    return frames, lost


@pytest.fixture(scope="module", params=KINDS)
def original(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / request.param
    return encode(path, PICTURES, **KINDS[request.param])


@pytest.fixture
def video(original, tmp_path, capfd):
    (path := tmp_path / original.name).write_bytes(original.read_bytes())
    yield path
    assert capfd.readouterr() == ("", "")


def test_a_healthy_video_is_whole(video):
    frames, lost = read(video)
    assert ([shown(frame) for frame in frames], lost) == (list(range(COUNT)), [])


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("where", [0.12, 0.5])
def test_frames_after_a_hole_keep_their_numbers(video, where, noisy):
    size = video.stat().st_size
    rubbish = np.random.default_rng(0).bytes(size // 10) if noisy else bytes(size // 10)
    overwrite(video, positions(video)[0] + int(size * where), rubbish)
    frames, lost = read(video)
    assert shown(frames[-1]) == COUNT - 1 and len(frames) >= 70
    missing = set(range(COUNT)) - {frame.index for frame in frames}
    assert lost and missing <= named(lost, "lost") and len(named(lost, "lost")) <= len(missing) + 10


@pytest.mark.parametrize("padded", [False, True])
def test_a_cut_off_end_is_named(video, padded):
    content = video.read_bytes()
    kept = content[: len(content) * 6 // 10 | 1]
    video.write_bytes(kept.ljust(len(content), b"\0") if padded else kept)
    frames, lost = read(video)
    assert 50 < len(frames) < 70
    assert re.search(f"cut short after frame {frames[-1].index} |to 99 .* lost", lost[-1])


@pytest.mark.parametrize("name", ["a.mkv", "a.mpg", "a.mts", "a.wmv", "a.avi"])
def test_a_lost_end_is_named_though_the_sound_goes_on(tmp_path, name):
    path = encode(tmp_path / name, PICTURES, sound=12, **KINDS[name])
    places = positions(path)
    start = places[len(places) * 8 // 10] - 20
    overwrite(path, start, bytes(places[-1] + 4000 - start))
    frames = list(read_frames(path, lost := []))
    assert len(frames) < 90 and "cut short" in lost[-1]


def test_a_damaged_start_is_named(video):
    start, *_ = places = positions(video)
    start -= 8 * (video.suffix == ".avi")  # With the chunk's header.
    overwrite(video, start, bytes(places[len(places) // 20] - start))
    if video.suffix in (".mts", ".mpg", ".mpeg"):  # Nothing says when these began.
        assert len(list(read_frames(video, lost := []))) >= 85
        assert re.search("start is damaged|frames 0 to", lost[0])
    else:
        frames, lost = read(video)
        assert shown(frames[-1]) == COUNT - 1 and "frames 0 to" in lost[0]


def test_without_a_list_the_damage_is_raised_after_the_last_frame(tmp_path):
    path = encode(tmp_path / "a.mkv", PICTURES, **KINDS["a.mkv"])
    overwrite(path, positions(path)[40], bytes(3000))
    frames, lost = read(path)
    indices = []
    with pytest.raises(InputError) as raised:
        indices.extend(frame.index for frame in read_frames(path))
    assert (indices, str(raised.value)) == ([frame.index for frame in frames], "\n".join(lost))


def test_a_video_with_no_frame_is_refused_at_once(tmp_path):
    path = encode(tmp_path / "a.mp4", PICTURES[:5], **KINDS["a.mp4"])
    overwrite(path, start := positions(path)[0], bytes(path.stat().st_size - start))
    with pytest.raises(InputError, match="no frame of the video can be decoded"):
        next(read_frames(path, []))


def test_a_concealed_frame_is_delivered_and_named(tmp_path):
    path = encode(tmp_path / "a.avi", PICTURES, **KINDS["a.avi"])
    overwrite(path, positions(path)[43] + 200, bytes(100))
    frames, lost = read(path)
    assert len(frames) == COUNT
    assert lost == [f"{path}: frames 43 to 49 (1.72 to 1.96 s) are damaged and may look wrong"]


def test_a_cut_between_the_fragments_of_an_mp4_is_named(tmp_path):
    path = encode(tmp_path / "a.mp4", PICTURES, **H264, muxer={"movflags": "frag_keyframe"})
    assert read(path)[1] == []
    path.write_bytes(path.read_bytes().rpartition(b"moof")[0])
    assert "cut short after frame 89" in read(path)[1][0]


@pytest.mark.parametrize("wrong", [b"\xff\xff", b"\0\1"])
def test_a_wild_timestamp_gives_no_wild_number(tmp_path, wrong):
    path = encode(tmp_path / "a.webm", PICTURES, **KINDS["a.webm"])
    content = path.read_bytes()
    cluster = content.index(b"\x1f\x43\xb6\x75", len(content) // 2)
    overwrite(path, content.index(b"\xe7\x82", cluster) + 2, wrong)
    assert len(read(path)[0]) == COUNT


@pytest.mark.parametrize("name", KINDS)
def test_pauses_and_longer_sound_are_no_damage(tmp_path, name):
    times = np.cumsum([0, *np.random.default_rng(0).choice([1, 1, 1, 2, 3, 40], 29)]).tolist()
    path = encode(tmp_path / name, PICTURES[:30], times=times, sound=15, **KINDS[name])
    frames = list(read_frames(path))
    assert [frame.index for frame in frames] == list(map(shown, frames)) == list(range(30))
    if path.suffix not in (".avi", ".mpg", ".mpeg"):  # These cannot store every frame's time.
        assert [25 * frame.seconds for frame in frames] == pytest.approx(times)


def test_a_pause_is_not_counted_among_the_frames_lost_elsewhere(tmp_path):
    times = [number + 500 * (number > 70) for number in range(COUNT)]
    path = encode(tmp_path / "a.mkv", PICTURES, times=times, **KINDS["a.mkv"])
    overwrite(path, positions(path)[30], bytes(3000))
    *_, last = read_frames(path, lost := [])
    assert (last.index, last.seconds, len(lost)) == (99, pytest.approx(599 / 25), 1)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_a_trim_without_re_encoding_is_no_damage(tmp_path, suffix):
    """An MP4 hides the frames before the cut, and an open group's first frames cannot be shown."""
    source = encode(tmp_path / "a.mp4", PICTURES, **H264, **{"x264-params": "open-gop=1"})
    with av.open(source) as old, av.open(path := tmp_path / f"trim{suffix}", "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        packets = [packet for packet in old.demux() if packet.size]
        for packet in packets[[n for n, p in enumerate(packets) if p.is_keyframe][2] :]:
            cut = int(Fraction(24, 25) / packet.time_base)
            packet.pts, packet.dts, packet.stream = packet.pts - cut, packet.dts - cut, stream
            new.mux(packet)
    first = 24 if suffix == ".mp4" else 20
    frames = [(frame.index, shown(frame)) for frame in read_frames(path)]
    assert frames == list(enumerate(range(first, COUNT)))
