import struct
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from posearena.errors import InputError
from posearena.formats.images import write_image
from posearena.formats.video import (
    VIDEO_SUFFIXES,
    VideoWriter,
    count_frames,
    frame_rate,
    read_frames,
)


def picture(number, size=(48, 64)):
    """Its brightness tells its number, and a red corner which way is up."""
    image = np.full((*size, 3), 20 + 10 * number, np.uint8)
    image[:16, :16] = 255, 0, 0
    return image


def numbers(frames):
    return [round((frame.image[30:, 30:].mean() - 20) / 10) for frame in frames]


def write_video(path, count, size=(48, 64)):
    with VideoWriter(path, 25) as writer:
        for number in range(count):
            writer.write(picture(number, size))
    return path


@pytest.mark.parametrize("suffix", VIDEO_SUFFIXES)
def test_frames_of_odd_size_come_back_in_order_and_on_time(tmp_path, capsys, suffix):
    path = write_video(tmp_path / f"take 12:30{suffix}", 8, size=(47, 63))
    frames = list(read_frames(path))
    assert numbers(frames) == [frame.index for frame in frames] == list(range(8))
    assert [frame.seconds for frame in frames] == pytest.approx(np.arange(8) / 25)
    assert frames[0].image[8, 8].tolist() == pytest.approx([255, 0, 0], abs=20)
    assert (frame_rate(path), capsys.readouterr().err) == (25, "")


def test_a_variable_rate_keeps_its_timestamps(tmp_path):
    path, milliseconds = tmp_path / "screen.mkv", [0, 40, 500, 520, 1700]
    with av.open(path, "w") as container:
        stream = container.add_stream("mpeg4", 1000, width=64, height=48)
        for number, time in enumerate(milliseconds):
            frame = av.VideoFrame.from_ndarray(picture(number), format="rgb24")
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    assert [1000 * frame.seconds for frame in read_frames(path)] == pytest.approx(milliseconds)


@pytest.mark.parametrize(("cos", "sin"), [(0, 1), (-1, 0), (0, -1)])
def test_phone_video_is_turned_upright_as_opencv_turns_it(tmp_path, cos, sin):
    def matrix(a, b):
        return struct.pack(">9i", a << 16, b << 16, 0, -b << 16, a << 16, 0, 0, 0, 1 << 30)

    path = write_video(tmp_path / "phone.mp4", 2)
    start, box, track = path.read_bytes().partition(b"tkhd")
    path.write_bytes(start + box + track.replace(matrix(1, 0), matrix(cos, sin), 1))
    image = next(read_frames(path)).image
    expected = cv2.VideoCapture(str(path)).read()[1][..., ::-1]
    assert image.shape == expected.shape == ((64, 48, 3) if sin else (48, 64, 3))
    assert np.abs(image.astype(int) - expected).mean() < 3
    assert image[8, 8, 0] < 100


def test_a_video_cut_short_gives_its_first_frames_and_says_so(tmp_path, capsys):
    path = write_video(tmp_path / "cut.avi", 20)
    with av.open(path) as container:
        middle = [packet.pos for packet in container.demux()][12]
    path.write_bytes(path.read_bytes()[:middle])
    assert numbers(read_frames(path)) == list(range(12))
    assert "cut.avi: read 12 frames" in capsys.readouterr().err


def test_a_video_damaged_half_way_gives_its_first_frames_and_says_so(tmp_path, capsys):
    path = write_video(tmp_path / "damaged.mp4", 20)
    with av.open(path) as container:
        packet = list(container.demux())[12]
    with path.open("r+b") as file:
        file.seek(packet.pos)
        file.write(b"\xff" * packet.size)
    read = numbers(read_frames(path))
    assert read[:8] == list(range(8))
    assert f"damaged.mp4: read {len(read)} frames; the rest is damaged" in capsys.readouterr().err


def test_a_folder_of_frames(tmp_path):
    with pytest.raises(InputError, match="holds no pictures"):
        next(read_frames(tmp_path))
    for number in range(12):
        write_image(tmp_path / f"{number}.png", picture(number))
    frames = list(read_frames(tmp_path))
    assert numbers(frames) == list(range(count_frames(tmp_path)))
    assert frames[-1].seconds == 11 / frame_rate(tmp_path)


def test_what_is_no_video_is_refused(tmp_path):
    (tmp_path / "page.mp4").write_text("<html>Not found</html>")
    for name in "page.mp4", "gone.mp4":
        with pytest.raises(InputError, match=f"{name}: cannot open it as a video"):
            next(read_frames(tmp_path / name))


def test_an_interrupted_write_leaves_the_old_video(tmp_path):
    path = write_video(tmp_path / "out.mp4", 3)
    with pytest.raises(KeyboardInterrupt), VideoWriter(path, 25) as writer:
        writer.write(picture(9))
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert numbers(read_frames(path)) == [0, 1, 2]


@pytest.mark.parametrize(
    ("name", "count", "fps"), [("mmpose_demo.mp4", 5, 5), ("opencv_vtest.avi", 300, 10)]
)
def test_real_clips(samples, capsys, name, count, fps):
    path = samples / "video" / name
    seconds = [frame.seconds for frame in read_frames(path)]
    assert seconds == pytest.approx(np.arange(count) / fps)
    assert (count_frames(path), frame_rate(path), capsys.readouterr().err) == (count, fps, "")
