import numpy as np
import pytest

from posearena.formats.images import write_image
from posearena.formats.sources import Source
from posearena.formats.video import VideoWriter, read_frames


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv", "clip.avi", "frames"])
def test_a_spread_is_every_nth_frame(tmp_path, name):
    path, shades = tmp_path / name, [np.full((32, 48, 3), 5 * n, np.uint8) for n in range(40)]
    if path.suffix:
        with VideoWriter(path, 10) as video:
            for image in shades:
                video.write(image)
    for number, image in enumerate([] if path.suffix else shades):
        write_image(path / f"{number}.png", image)
    pictures, count = Source(path).spread(6)
    wanted = list(read_frames(path))[::6]
    assert count == 7
    for picture, frame in zip(pictures, wanted, strict=True):
        assert picture.place.number == frame.index
        np.testing.assert_array_equal(picture.load(np.inf).pixels, frame.image)
