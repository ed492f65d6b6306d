import os
import re
import struct
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from posearena.errors import InputError
from posearena.formats.images import write_image
from posearena.formats.video import (
    VIDEO_SUFFIXES,
    VideoWriter,
    count_frames,
    frame_rate,
    is_video,
    read_frames,
)
from tests.formats.video_files import encode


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
    encode(path, map(picture, range(5)), "mpeg4", rate=1000, times=milliseconds)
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


@pytest.mark.parametrize("aspect", [Fraction(1), Fraction(2), Fraction(3, 4)])
@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_frames_are_stretched_turned_and_mirrored_for_display(tmp_path, turns, mirrored, aspect):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = aspect
        stream.set_display_rotation(90 * turns, hflip=mirrored)

    path = encode(tmp_path / "phone.mp4", [picture(0)] * 3, prepare=prepare)
    expected = np.rot90(cv2.resize(picture(0), (int(64 * aspect), 48)), turns)
    expected = expected[:, ::-1] if mirrored else expected
    for frame in read_frames(path):
        assert frame.image.shape == expected.shape
        assert np.abs(frame.image.astype(int) - expected).mean() < 5


def test_the_containers_pixel_shape_overrules_the_codecs(tmp_path):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    path = encode(tmp_path / "wide.mp4", [picture(0)], prepare=prepare)
    box = b"pasp" + struct.pack(">II", 2, 1)
    path.write_bytes(path.read_bytes().replace(box, b"pasp" + struct.pack(">II", 3, 2)))
    assert next(read_frames(path)).image.shape == (48, 96, 3)


def test_an_orientation_given_with_the_first_frame_holds_for_the_rest(tmp_path):
    source, path = encode(tmp_path / "a.mkv", [picture(0)] * 4), tmp_path / "b.mkv"
    with av.open(source) as old, av.open(path, "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        insert = "h264_metadata=display_orientation=insert:flip=horizontal"
        marker = av.BitStreamFilterContext(insert, old.streams.video[0], stream)
        for packet in old.demux():
            for marked in marker.filter(packet if packet.size else None):
                marked.stream = stream
                new.mux(marked)
    assert [frame.image[8, -8, 0] > 200 for frame in read_frames(path)] == [True] * 4


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize(("matrix", "red", "blue"), [(1, 0.2126, 0.0722), (6, 0.299, 0.114)])
def test_colours_follow_the_stated_matrix_and_range(tmp_path, matrix, red, blue, full):
    def prepare(stream):
        stream.codec_context.colorspace, stream.codec_context.color_range = matrix, 1 + full

    rgb = np.array([200, 120, 40])
    luma = rgb @ [red, 1 - red - blue, blue]
    yuv = np.array([luma, (rgb[2] - luma) / (2 - 2 * blue), (rgb[0] - luma) / (2 - 2 * red)])
    yuv = yuv + np.array([0, 128, 128]) if full else yuv * [219, 224, 224] / 255 + [16, 128, 128]
    planes = np.tile(yuv.round().astype(np.uint8)[:, None, None], (1, 48, 64))
    path = encode(tmp_path / "a.mkv", [planes], "ffv1", pixels="yuv444p", prepare=prepare)
    assert next(read_frames(path)).image[0, 0] == pytest.approx(rgb, abs=2)


@pytest.mark.parametrize("suffix", VIDEO_SUFFIXES)
def test_written_colours_come_back(tmp_path, suffix):
    colours = np.random.default_rng(0).integers(0, 256, (9, 16, 3), np.uint8)
    with VideoWriter(path := tmp_path / f"a{suffix}", 25) as writer:
        writer.write(colours.repeat(80, 0).repeat(80, 1))
    assert np.abs(next(read_frames(path)).image[40::80, 40::80] - colours.astype(int)).max() <= 8


@pytest.mark.parametrize(("pixels", "shape"), [("gray16le", ()), ("rgb48le", (3,))])
@pytest.mark.parametrize("depth", [10, 12, 16])
def test_16_bit_frames_share_the_scale_of_the_depth_in_use(tmp_path, depth, pixels, shape):
    frames = np.random.default_rng(0).integers(0, 2**depth, (30, 48, 64, *shape), np.uint16)
    frames[:10] >>= 4  # The light is off.
    path = encode(tmp_path / "camera.mkv", frames, "ffv1", pixels=pixels)
    read = np.array([frame.image for frame in read_frames(path)])
    assert (read == (frames >> depth - 8).reshape(30, 48, 64, -1)).all()


def test_names_and_titles_need_not_be_utf_8(tmp_path):
    def prepare(stream):
        stream.container.metadata["title"] = stream.metadata["title"] = "caf#"

    path = tmp_path / os.fsdecode(b"caf\xe9.avi")
    content = encode(tmp_path / "a.avi", [picture(0)], "mpeg4", prepare=prepare).read_bytes()
    path.write_bytes(content.replace(b"caf#", b"caf\xe9"))
    assert b"caf#" in content and numbers(read_frames(path)) == [0]
    assert numbers(read_frames(write_video(path, 2))) == [0, 1]


def test_a_folder_numbers_stacks_and_unreadable_pictures(tmp_path):
    pictures = [Image.fromarray(picture(number)) for number in range(6)]
    pictures[0].save(tmp_path / "a.png")
    (tmp_path / "b.png").write_text("no picture")
    pictures[2].save(tmp_path / "c.tif", save_all=True, append_images=pictures[3:5])
    pictures[5].save(tmp_path / "d.png")
    frames = list(read_frames(tmp_path, lost := []))
    assert numbers(frames) == [frame.index for frame in frames] == [0, 2, 3, 4, 5]
    assert count_frames(tmp_path) == 6
    assert [message.partition(": ")[0] for message in lost] == [str(tmp_path / "b.png")]
    assert [is_video(path) for path in sorted(tmp_path.iterdir())] == [False, False, True, False]
    assert is_video(tmp_path / "a.MTS") and not is_video(tmp_path)


def test_a_folder_of_16_bit_frames_shares_one_scale(tmp_path):
    for number, value in enumerate([800, 4000]):
        Image.fromarray(np.full((8, 8), value, np.uint16)).save(tmp_path / f"{number}.png")
    assert [frame.image.max() for frame in read_frames(tmp_path)] == [50, 250]


@pytest.mark.parametrize("suffix", [".tif", ".png"])
def test_a_stack_cut_short_gives_its_first_pages(tmp_path, capfd, suffix):
    first, *rest = (Image.fromarray(picture(number)) for number in range(12))
    path = tmp_path / f"stack{suffix}"
    first.save(path, save_all=True, append_images=rest, compression="tiff_lzw")
    assert (count_frames(path), frame_rate(path)) == (12, 30)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 5 // 8])
    read = numbers(read_frames(path, lost := []))
    assert read == list(range(7)) and capfd.readouterr().err == ""
    assert len(lost) == 1 and re.match(f"{path}: .*pages? 7 .*lost", lost[0])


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


def test_every_real_clip_is_whole(samples):
    for path in filter(is_video, (samples / "video").iterdir()):
        assert [frame.index for frame in read_frames(path)] == list(range(count_frames(path)))
