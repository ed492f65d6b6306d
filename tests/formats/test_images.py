import struct
import zlib
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from posearena.errors import InputError
from posearena.formats import coco
from posearena.formats.images import (
    list_images,
    listed_size,
    read_image,
    read_listed_image,
    read_reduced,
    write_image,
)
from tests.formats.coco_files import HEIGHT, WIDTH, random_truth, save

# Blocks of colour, which survive JPEG.
RGB = np.random.default_rng(0).integers(0, 256, (2, 3, 3), np.uint8).repeat(16, 0).repeat(16, 1)
GREY = RGB[..., :1].repeat(3, axis=2)
ORIENTATION = 0x0112


@pytest.mark.parametrize(
    ("name", "image", "expected"),
    [
        ("grey.jpg", Image.fromarray(GREY[..., 0]), GREY),
        ("grey16.png", Image.fromarray(GREY[..., 0].astype(np.uint16) * 257), GREY),
        ("grey16.tif", Image.fromarray(GREY[..., 0].astype(">u2") * 257), GREY),
        ("grey_alpha.png", Image.fromarray(GREY).convert("LA"), GREY),
        ("cmyk.jpg", Image.fromarray(RGB).convert("CMYK"), RGB),
        ("alpha.png", Image.fromarray(RGB).convert("RGBA"), RGB),
        ("palette.png", Image.fromarray(RGB).quantize(), RGB),
    ],
)
def test_every_pixel_format_becomes_8_bit_rgb(tmp_path, name, image, expected):
    image.save(tmp_path / name)
    read = read_image(tmp_path / name)
    assert (read.dtype, read.shape, read.flags.writeable) == (np.uint8, RGB.shape, True)
    assert np.abs(read.astype(int) - expected).max() <= 2


@pytest.mark.parametrize("name", ["deep.png", "deep.tif"])
def test_16_bit_colour(tmp_path, name):
    cv2.imwrite(tmp_path / name, RGB[..., ::-1].astype(np.uint16) * 257)
    assert np.array_equal(read_image(tmp_path / name), RGB)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_agrees_with_opencv(tmp_path, orientation):
    exif, path = Image.Exif(), tmp_path / "phone.jpg"
    exif[ORIENTATION] = orientation
    Image.fromarray(RGB).save(path, exif=exif)
    read = read_image(path)
    assert read.shape[:2] == ((48, 32) if orientation > 4 else (32, 48))
    assert np.abs(read.astype(int) - cv2.imread(path, cv2.IMREAD_COLOR_RGB)).max() <= 2


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_agrees_with_pillow(tmp_path, orientation, suffix):
    exif, path = Image.Exif(), tmp_path / f"phone{suffix}"
    exif[ORIENTATION] = orientation
    Image.fromarray(RGB).save(path, exif=exif)
    with path.open("rb") as file:
        assert np.array_equal(read_image(path), ImageOps.exif_transpose(Image.open(file)))
    unsized = SimpleNamespace(images=SimpleNamespace(sizes=np.zeros((1, 2))), path=lambda _: path)
    assert tuple(listed_size(unsized, 0)) == read_image(path).shape[1::-1]


@pytest.mark.parametrize(
    ("name", "width", "side", "factor"),
    [("a.jpg", 48, 6, 8), ("a.jpg", 48, 13, 2), ("a.jpg", 48, 25, 1), ("a.jpg", 44, 1, 4),
     ("a.jpg", 47, 1, 1), ("a.png", 48, 1, 1)],
)  # fmt: skip
def test_a_reduced_picture_is_the_mean_of_the_full_ones_pixels(tmp_path, name, width, side, factor):
    exif = Image.Exif()
    exif[ORIENTATION] = 6
    Image.fromarray(RGB[:, :width]).save(tmp_path / name, exif=exif, subsampling=0)
    reduced, full = read_reduced(tmp_path / name, side), read_image(tmp_path / name)
    means = full.reshape(width // factor, factor, -1, factor, 3).mean(axis=(1, 3))
    assert reduced.factor == factor and np.abs(reduced.pixels - means).max() <= 2


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".tif", ".webp"])
def test_a_written_picture_reads_back_and_a_truncated_one_is_refused(tmp_path, suffix):
    path = tmp_path / "new" / f"picture{suffix}"
    write_image(path, RGB)
    assert np.abs(cv2.imread(path, cv2.IMREAD_COLOR_RGB).astype(int) - RGB).mean() < 6
    assert list(path.parent.iterdir()) == [path]
    path.write_bytes(path.read_bytes()[:-60])
    with pytest.raises(InputError, match=path.name):
        read_image(path)


def test_what_is_no_picture_is_refused(tmp_path):
    (tmp_path / "page.jpg").write_text("<html>Not found</html>")
    Image.fromarray(GREY[..., 0].astype(np.float32)).save(tmp_path / "depth.tif")
    causes = {"page.jpg": "not a picture", "gone.jpg": "no such image", "depth.tif": "32-bit"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            read_image(tmp_path / name)


@pytest.mark.parametrize("side", [9_000, 60_000])
def test_an_enormous_picture_is_refused_by_its_header(tmp_path, side):
    path = tmp_path / "vast.png"
    write_image(path, RGB)
    content = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    path.write_bytes(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
    with pytest.raises(InputError, match="limited to 80,000,000 pixels"):
        read_image(path)


def test_a_picture_of_another_size_than_annotated_is_named(tmp_path):
    truth = coco.read_annotations(save(tmp_path / "truth.json", random_truth()))
    for row, shape in enumerate([(HEIGHT, WIDTH), (WIDTH, HEIGHT), (36, 48)]):
        write_image(truth.path(row), np.zeros((*shape, 3), np.uint8))
    assert read_listed_image(truth, 0).shape == (HEIGHT, WIDTH, 3)
    with pytest.raises(InputError, match=f"{truth.path(1).name} is 360x480 .* 480x360.*EXIF"):
        read_listed_image(truth, 1)
    with pytest.raises(InputError, match=f"{truth.path(2).name} is 48x36 .*resized"):
        read_listed_image(truth, 2)


def test_pictures_are_listed_in_natural_order(tmp_path):
    pictures = ["9.png", "frame2.JPG", "Frame10.jpg", "frame10b.jpeg"]
    for name in [*pictures, "._frame2.jpg", "notes.txt"]:
        (tmp_path / name).touch()
    assert [path.name for path in list_images(tmp_path)] == pictures
